"""render draws frames between tasks, and none inside a blocking loop."""

import re
import unittest

import harness


class Render(unittest.TestCase):
    def test_only_tasks_let_frames_through(self) -> None:
        counts = re.fullmatch(
            r"blocking loop: (\d+) frames drawn, (\d+) missed\n"
            r"one task an item: (\d+) frames drawn, \d+ missed\n",
            harness.output("render"),
        )
        assert counts
        blocked_drawn, blocked_missed, drawn = map(int, counts.groups())
        # The job spans 24 frames at least, and a slow machine only adds to that.
        self.assertLessEqual(blocked_drawn, 2)
        self.assertGreaterEqual(blocked_missed, 22)
        self.assertGreaterEqual(drawn, 15)


harness.main()
