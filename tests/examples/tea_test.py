"""tea does two chores at once and then a third, and stops them all at its timeout."""

import unittest

import harness

BEGINNING = ["start boiling the water", "start fetching the cups"]


class Tea(unittest.TestCase):
    def test_brewing_waits_for_both_chores(self) -> None:
        lines = harness.output("tea").splitlines()
        self.assertEqual(lines[:2], BEGINNING)
        self.assertCountEqual(lines[2:4], ["finish fetching the cups", "finish boiling the water"])
        self.assertEqual(lines[4:], ["start brewing", "finish brewing", "tea is served"])

    def test_the_timeout_stops_every_chore_that_had_started(self) -> None:
        result = harness.run("tea", "50")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, "^no tea: .*timed out\n$")
        lines = result.stdout.splitlines()
        self.assertEqual(lines[:2], BEGINNING)
        self.assertRegex(lines[-1], "^stop ")
        self.assertEqual(len(lines), 2 * sum(line.startswith("start") for line in lines))

    def test_a_bad_argument_prints_the_usage(self) -> None:
        for patience in ("", "soon", "5s", "-1", "3600001"):
            self.assertIn("usage: tea", harness.complaint("tea", patience))


harness.main()
