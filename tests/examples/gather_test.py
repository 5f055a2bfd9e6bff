"""gather runs its three sleeps at once."""

import time
import unittest

import harness

EXPECTED = """\
Task A started
Task B started
Task C started
Task C finished after 1 seconds
Task A finished after 2 seconds
Task B finished after 3 seconds
All tasks completed!
"""


class Gather(unittest.TestCase):
    def test_all_start_and_then_finish_by_their_delays(self) -> None:
        started = time.monotonic()
        self.assertEqual(harness.output("gather"), EXPECTED)
        self.assertGreaterEqual(time.monotonic() - started, 3)


harness.main()
