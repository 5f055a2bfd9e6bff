"""threads collects the result of every worker."""

import unittest

import harness


class Threads(unittest.TestCase):
    def test_every_worker_reports_before_the_total(self) -> None:
        *reports, total = harness.output("threads").splitlines()
        self.assertCountEqual(
            reports,
            [
                "2762 primes from 0 to 24999",
                "2371 primes from 25000 to 49999",
                "2260 primes from 50000 to 74999",
                "2199 primes from 75000 to 99999",
            ],
        )
        self.assertEqual(total, "9592 primes in all")


harness.main()
