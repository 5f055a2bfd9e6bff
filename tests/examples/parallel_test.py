"""parallel runs every line once, as it was meant, and leaves nothing running."""

import os
import signal
import subprocess
import tempfile
import unittest

import harness

LONG_ENOUGH = str(harness.PATIENCE)
OUTLAST_THE_TEST = f"sleep {2 * harness.PATIENCE}"


def report(lines: str, jobs: str = "1", seconds: str = LONG_ENOUGH) -> list[str]:
    """The output ends only when all that holds it has gone, so this fails if anything is left."""
    return harness.output("parallel", jobs, seconds, stdin=lines).splitlines()


class Parallel(unittest.TestCase):
    def test_each_line_gets_its_status(self) -> None:
        self.assertEqual(
            report("echo %s\nexit 3\nkill -9 $$\n"),
            ["%s", "exit 0: echo %s", "exit 3: exit 3", "exit 137: kill -9 $$"],
        )

    def test_a_line_that_looks_like_an_option_is_a_command(self) -> None:
        self.assertEqual(report("-x\n"), ["exit 127: -x"])

    def test_a_job_cannot_read_the_other_lines(self) -> None:
        rest = "true" + " " * 60_000
        self.assertEqual(report(f"cat\n{rest}\n"), ["exit 0: cat", f"exit 0: {rest}"])

    def test_jobs_run_together(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            os.mkfifo(f"{folder}/meet")
            lines = [f"cat {folder}/meet", f": > {folder}/meet"]
            self.assertCountEqual(report("\n".join(lines), "2"), [f"exit 0: {x}" for x in lines])

    def test_no_more_than_jobs_run_together(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            line = f"mkdir {folder}/lock && rmdir {folder}/lock"
            self.assertEqual(report(f"{line}\n" * 8), [f"exit 0: {line}"] * 8)

    def test_a_time_limit_ends_the_whole_group(self) -> None:
        line = f"(trap '' TERM; {OUTLAST_THE_TEST}) & {OUTLAST_THE_TEST}"
        self.assertEqual(report(line, seconds="0.05"), [f"timeout: {line}"])

    def test_line_endings_a_byte_order_mark_and_blank_lines_change_nothing(self) -> None:
        self.assertEqual(
            report("\ufeffexit 1\r\n\r\n \t\n\nexit 2"), ["exit 1: exit 1", "exit 2: exit 2"]
        )
        self.assertEqual(report(""), [])

    def test_a_line_with_a_nul_is_not_run_in_part(self) -> None:
        self.assertEqual(report("echo a\0b\ntrue\n"), ["error: echo a\0b", "exit 0: true"])

    def test_lines_that_end_in_a_carriage_return_alone_are_not_run_as_one(self) -> None:
        result = harness.run("parallel", "1", LONG_ENOUGH, stdin="echo a\recho b\r")
        self.assertEqual(result.stdout.splitlines(), ["error: echo a", "echo b"])
        self.assertIn("carriage return", result.stderr)

    @unittest.skipIf(harness.SLOW, "valgrind and qemu cannot report a failed exec")
    def test_a_line_that_is_too_long_is_an_error_and_the_rest_run(self) -> None:
        line = ": " + "x" * 3_000_000
        self.assertTrue(report(f"{line}\ntrue\n") == [f"error: {line}", "exit 0: true"])

    def test_ctrl_c_ends_the_jobs(self) -> None:
        self.check_ends_the_jobs(signal.SIGINT)

    def test_ctrl_backslash_ends_the_jobs(self) -> None:
        self.check_ends_the_jobs(signal.SIGQUIT)

    def test_under_nohup_a_hang_up_ends_nothing(self) -> None:
        command = ["nohup", *harness.command("parallel", "1", LONG_ENOUGH)]
        lines = ["kill -HUP $PPID", "true"]
        result = subprocess.run(
            command,
            input="\n".join(lines),
            capture_output=True,
            text=True,
            timeout=harness.PATIENCE,
        )
        self.assertEqual(result.stdout.splitlines(), [f"exit 0: {line}" for line in lines])

    def check_ends_the_jobs(self, signo: int) -> None:
        line = f"echo started; exec {OUTLAST_THE_TEST}"
        command = harness.command("parallel", "2", LONG_ENOUGH)
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True) as run:
            assert run.stdin and run.stdout
            print(line, file=run.stdin, flush=True)
            self.assertEqual(run.stdout.readline(), "started\n")
            run.send_signal(signo)
            self.assertEqual(run.communicate(timeout=harness.PATIENCE)[0], f"error: {line}\n")
            self.assertEqual(run.returncode, 1)

    def test_bad_arguments_get_the_usage(self) -> None:
        for args in ((), ("0", "1"), ("1.5", "1"), ("1", "-1"), ("1", "1s"), ("1", "nan")):
            self.assertIn("usage", harness.complaint("parallel", *args))


harness.main()
