"""game spreads its loading over frames, within the budget of each."""

import re
import unittest

import harness


class Game(unittest.TestCase):
    def test_each_frame_loads_only_what_fits_its_budget(self) -> None:
        frames = re.findall(r"frame \d+: (\d+) of 100 assets, (\d+) enemies", harness.output("game"))
        loaded = [int(assets) for assets, _ in frames]
        self.assertEqual(loaded[-1], 100)
        for before, after in zip([0, *loaded], loaded):
            self.assertLessEqual(after - before, 4)  # 2 ms, at 0.5 ms or more each


harness.main()
