"""pipeline finishes every number that was sent before Ctrl-C."""

import re
import signal
import subprocess
import threading
import unittest

import harness

FIRST_PRIMES = [10**12 + offset for offset in (39, 61, 63)]


class Pipeline(unittest.TestCase):
    def test_ctrl_c_ends_it_with_nothing_lost(self) -> None:
        with subprocess.Popen(harness.command("pipeline"), stdout=subprocess.PIPE, text=True) as run:
            watchdog = threading.Timer(harness.PATIENCE, run.kill)
            watchdog.start()
            self.addCleanup(watchdog.cancel)
            assert run.stdout
            lines = [run.stdout.readline() for _ in FIRST_PRIMES]
            run.send_signal(signal.SIGINT)
            *found, summary = lines + run.stdout.readlines()
            self.assertEqual(run.wait(), 0)

        primes = sorted(int(line.removesuffix(" is prime\n")) for line in found)
        self.assertEqual(primes[:3], FIRST_PRIMES)
        self.assertEqual(len(primes), len(set(primes)))
        counts = re.fullmatch(r"(\d+) sent, (\d+) tested\n", summary)
        assert counts, summary
        self.assertEqual(counts[1], counts[2])
        self.assertGreater(int(counts[1]), primes[-1] - 10**12)


harness.main()
