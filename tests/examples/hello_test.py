"""hello counts down and ends by itself."""

import unittest

import harness


class Hello(unittest.TestCase):
    def test_counts_down_and_greets(self) -> None:
        self.assertEqual(harness.output("hello"), "3...\n2...\n1...\nHello, loop!\n")


harness.main()
