"""follow prints what is appended to a file, through truncation and rotation."""

import contextlib
import os
import select
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

import harness


def append(path, data):
    with open(path, "ab") as file:
        file.write(data)


class Follow(unittest.TestCase):
    def setUp(self):
        self.stack = contextlib.ExitStack()
        self.addCleanup(self.stack.close)
        self.directory = Path(self.stack.enter_context(tempfile.TemporaryDirectory()))
        self.log = self.directory / "my log.txt"

    def start(self, first_word):
        self.process = self.stack.enter_context(
            subprocess.Popen(
                harness.command("follow", str(self.log)),
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
            )
        )
        self.stack.callback(self.process.kill)
        self.assertTrue(self.process.stderr.readline().startswith(first_word))

    def expect(self, expected):
        got = b""
        while len(got) < len(expected):
            self.assertTrue(select.select([self.process.stdout], [], [], harness.PATIENCE)[0], got)
            piece = os.read(self.process.stdout.fileno(), 1 << 20)
            self.assertTrue(piece, "it ended")
            got += piece
        self.assertEqual(got, expected)

    def test_prints_only_what_is_appended(self):
        self.log.write_bytes(b"old\n")
        self.start(b"following")
        for data in b"one\n", b"\xff\0 no newline", os.urandom(1 << 20):
            append(self.log, data)
            self.expect(data)

    def test_waits_for_a_file_that_is_missing(self):
        self.start(b"waiting")
        self.log.write_bytes(b"first\n")
        self.expect(b"first\n")

    def test_starts_again_after_truncation(self):
        self.log.write_bytes(b"a long old line\n")
        self.start(b"following")
        self.log.write_bytes(b"new\n")
        self.expect(b"new\n")

    def test_finishes_the_old_file_and_follows_the_new(self):
        self.log.touch()
        self.start(b"following")
        self.log.rename(self.directory / "rotated")
        append(self.directory / "rotated", b"last\n")
        self.log.write_bytes(b"first\n")
        self.expect(b"last\nfirst\n")
        append(self.log, b"second\n")
        self.expect(b"second\n")

    def test_outlives_its_directory(self):
        self.log = self.directory / "logs" / "log"
        self.log.parent.mkdir()
        self.log.touch()
        self.start(b"following")
        with open(self.log, "ab", buffering=0) as file:
            # It looks for the name before it prints, so by "last" it has found none.
            self.process.send_signal(signal.SIGSTOP)
            os.waitpid(self.process.pid, os.WUNTRACED)
            self.log.unlink()
            file.write(b"last\n")
        self.process.send_signal(signal.SIGCONT)
        self.expect(b"last\n")
        self.log.parent.rmdir()
        self.log.parent.mkdir()
        self.log.write_bytes(b"first\n")
        self.expect(b"first\n")

    def test_refuses_a_pipe_at_once(self):
        os.mkfifo(self.log)
        self.assertIn("Not a regular file", harness.complaint("follow", str(self.log)))

    def test_ends_quietly_when_its_reader_goes(self):
        self.log.touch()
        self.start(b"following")
        self.process.stdout.close()
        append(self.log, b"unheard\n")
        self.assertEqual(self.process.wait(harness.PATIENCE), 0)

    def test_names_the_cause_of_a_bad_argument(self):
        self.assertIn("usage", harness.complaint("follow"))
        self.assertIn("directory", harness.complaint("follow", str(self.directory)))
        self.assertIn("No such file", harness.complaint("follow", str(self.log / "a" / "b")))


if __name__ == "__main__":
    harness.main()
