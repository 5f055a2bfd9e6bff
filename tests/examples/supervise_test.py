"""supervise restarts a failing command, relays all of its output, and leaves nothing running."""

import os
import select
import signal
import subprocess
import sys
import tempfile
import time
import unittest

import harness

OUTLAST_THE_TEST = f"sleep {2 * harness.PATIENCE}"


def start(*args: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        harness.command("supervise", *args), stdout=subprocess.PIPE, stderr=subprocess.PIPE
    )


class Supervise(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = folder.name

    def test_output_and_errors_are_relayed_as_they_are(self) -> None:
        script = "echo %s; printf unended >&2"
        self.assertEqual(harness.output("supervise", "--", "sh", "-c", script), "%s\nunended")

    def test_a_failure_is_restarted_after_a_growing_pause(self) -> None:
        script = f"cd {self.folder}; echo run; mkdir a && exit 3; mkdir b && kill -9 $$; :"
        result = harness.run("supervise", "sh", "-c", f"exec 2>&-; {script}")
        self.assertEqual((result.returncode, result.stdout), (0, "run\n" * 3))
        self.assertEqual(
            result.stderr.splitlines(),
            [
                "supervise: exit code 3; restarting in 0.1 s",
                "supervise: signal 9; restarting in 0.2 s",
            ],
        )

    def test_no_worker_outlives_a_crash_or_a_success(self) -> None:
        fifo = f"{self.folder}/held"
        os.mkfifo(fifo)
        for options in ([], ["--pty"]):
            reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
            self.addCleanup(os.close, reader)
            script = (
                f"trap '' HUP; exec 3>{fifo}; {OUTLAST_THE_TEST} & "
                f"! mkdir {self.folder}/ran{len(options)}"
            )
            harness.output("supervise", *options, "sh", "-c", script)
            self.assertEqual(os.read(reader, 1), b"")

    def test_a_process_that_left_the_group_cannot_keep_the_relay_going(self) -> None:
        leave = "import os, sys; os.setsid(); os.execvp(sys.argv[1], sys.argv[1:])"
        for writer in ("while echo tick; do sleep 0.05; done", "yes"):
            with self.subTest(writer):
                fifo = f"{self.folder}/left{len(writer)}"
                os.mkfifo(fifo)
                script = (
                    f"{sys.executable} -c '{leave}' sh -c 'echo >{fifo}; {writer}' & "
                    f"read line <{fifo}"
                )
                self.assertEqual(harness.run("supervise", "sh", "-c", script).returncode, 0)

    def test_a_second_signal_ends_it_though_nobody_reads(self) -> None:
        with start("yes") as process:
            assert process.stdout
            self.addCleanup(process.kill)
            self.assertTrue(select.select([process.stdout], [], [], harness.PATIENCE)[0])
            harness.await_sleep(process.pid)
            for _ in range(10 * harness.PATIENCE):
                process.send_signal(signal.SIGTERM)
                time.sleep(0.1)
                if process.poll() is not None:
                    break
            self.assertEqual(process.returncode, 128 + signal.SIGTERM)

    def test_a_slow_reader_gets_everything(self) -> None:
        with start("head", "-c", "180000", "/dev/zero") as process:
            time.sleep(0.7)
            self.assertEqual(len(process.communicate(timeout=harness.PATIENCE)[0]), 180000)

    def test_a_signal_ends_the_command_and_its_last_output_is_relayed(self) -> None:
        script = f"trap 'echo bye; exit' TERM; (echo up; exec {OUTLAST_THE_TEST}) & wait"
        with start("sh", "-c", script) as process:
            assert process.stdout
            self.assertTrue(select.select([process.stdout], [], [], harness.PATIENCE)[0])
            process.send_signal(signal.SIGTERM)
            self.assertEqual(process.communicate(timeout=harness.PATIENCE), (b"up\nbye\n", b""))
            self.assertEqual(process.returncode, 128 + signal.SIGTERM)

    def test_a_reader_that_leaves_ends_the_command(self) -> None:
        with start("yes") as process:
            assert process.stdout and process.stderr
            process.stdout.close()
            self.assertEqual(process.wait(harness.PATIENCE), 1)
            self.assertIn(b"Broken pipe", process.stderr.read())

    def test_the_command_can_have_a_terminal(self) -> None:
        script = "test -t 0 && test -t 1 && echo yes >/dev/tty; :"
        self.assertEqual(harness.output("supervise", "--pty", "sh", "-c", script), "yes\n")

    @unittest.skipUnless(os.geteuid() == 0, "changing the user needs root")
    def test_the_command_can_have_another_user(self) -> None:
        arguments = ["--user", "70001:70002", "sh", "-c", "id -u; id -G"]
        self.assertEqual(harness.output("supervise", *arguments), "70001\n70002\n")

    def test_a_command_that_cannot_start_is_not_retried(self) -> None:
        self.assertIn("/missing: No such file", harness.complaint("supervise", "/missing"))

    def test_bad_arguments_get_the_usage(self) -> None:
        bad_ids = ["1", "1:", ":1", "-1:1", "a:b", "1:2:3", "4294967296:1"]
        cases = [[], ["--pty"], ["--user"], ["--other", "true"]]
        for arguments in cases + [["--user", ids, "true"] for ids in bad_ids]:
            self.assertIn("usage", harness.complaint("supervise", *arguments))


if __name__ == "__main__":
    harness.main()
