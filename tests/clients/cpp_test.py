"""cpp awaits futures from C++20 coroutines, and destroys what its lambdas and coroutines hold."""

import unittest

import harness


class Cpp(unittest.TestCase):
    def test_each_part_runs_and_is_destroyed_before_the_next(self) -> None:
        expected = ["Hello, C++", "tick 1", "tick 2", "tick 3", "the lambda is destroyed"]
        expected += ["the slow job is destroyed", "the slow job timed out"]
        self.assertEqual(harness.output("cpp").splitlines(), expected)


harness.main()
