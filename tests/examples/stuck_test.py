"""stuck reports its stall by itself, and on Ctrl-C says why it had not exited."""

import signal
import subprocess
import unittest

import harness


class Stuck(unittest.TestCase):
    def test_the_report_and_the_dump_name_both_mistakes(self) -> None:
        with subprocess.Popen(harness.command("stuck"), stderr=subprocess.PIPE, text=True) as stuck:
            try:
                assert stuck.stderr
                report = next(line for line in stuck.stderr if "load the config" in line)
                self.assertRegex(report, r'^libloop: timer ".*" blocked the loop for [\d.]+ m?s$')
                stuck.send_signal(signal.SIGINT)
                self.assertEqual(stuck.wait(harness.PATIENCE), 0)
                dump = stuck.stderr.read()
            finally:
                stuck.kill()
        self.assertRegex(dump, r'1 thing keeps the loop alive:\n  timer #\d+ "heartbeat", .* 30 s\n')
        self.assertRegex(dump, r'"take orders"\n    awaits future #\d+ "receiving from a channel"')
        self.assertRegex(dump, r'"receiving from a channel"\n    awaits channel #\d+ "orders"')


harness.main()
