"""embed_glib runs libloop's callbacks from GLib, which wakes only when there is one to run."""

import sys
import unittest

import harness

if not harness.path("embed_glib").exists():
    sys.exit(77)  # skipped: it is built only where GLib is found


class EmbedGlib(unittest.TestCase):
    def test_callbacks_run_without_polling(self) -> None:
        *lines, last = harness.output("embed_glib").splitlines()
        ticks = [f"libloop: tick {count}" for count in (1, 2, 3)]
        self.assertEqual(lines, ["GLib: adding a task and a timer", "libloop: task", *ticks])
        self.assertRegex(last, r"^GLib: woke [3-8] times for libloop$")


harness.main()
