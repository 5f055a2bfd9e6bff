"""ordering prints its numbered lines in the order of their numbers."""

import unittest

import harness


class Ordering(unittest.TestCase):
    def test_lines_come_in_the_order_that_they_claim(self) -> None:
        numbers = [int(line.split(".")[0]) for line in harness.output("ordering").splitlines()]
        self.assertEqual(numbers, list(range(1, 9)))


harness.main()
