"""cat copies every byte between any kinds of descriptor, and leaves them as it found them."""

import os
import pty
import random
import socket
import subprocess
import tempfile
import unittest
from typing import Any

import harness

DATA = random.Random(1).randbytes(3 << 20)


def cat(**streams: Any) -> subprocess.CompletedProcess[bytes]:
    settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
    return subprocess.run(harness.command("cat"), timeout=harness.PATIENCE, **settings)


class Cat(unittest.TestCase):
    def copy(self, **streams: Any) -> bytes:
        result = cat(**streams)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def assert_fails(self, message: bytes, **streams: Any) -> None:
        result = cat(**streams)
        self.assertEqual(result.returncode, 1)
        self.assertIn(message, result.stderr)

    def test_pipes(self) -> None:
        self.assertTrue(self.copy(input=DATA) == DATA)

    def test_files(self) -> None:
        with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as target:
            self.copy(input=DATA, stdout=source)
            source.seek(0)
            self.copy(stdin=source, stdout=target)
            target.seek(0)
            self.assertTrue(target.read() == DATA)

    def test_the_null_device(self) -> None:
        self.assertEqual(self.copy(stdin=subprocess.DEVNULL), b"")
        self.copy(input=DATA, stdout=subprocess.DEVNULL)

    def test_a_socket_stays_blocking_and_open_for_the_next_writer(self) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            ours.sendall(b"first")
            ours.shutdown(socket.SHUT_WR)
            self.copy(stdin=theirs, stdout=theirs)
            self.assertTrue(os.get_blocking(theirs.fileno()))
            theirs.sendall(b" second")
            self.assertEqual(ours.recv(100), b"first second")

    def test_a_terminal(self) -> None:
        keyboard, terminal = pty.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        self.copy(input=b"shown", stdout=terminal)
        self.assertEqual(os.read(keyboard, 100), b"shown")
        os.write(keyboard, b"typed\n\x04")
        self.assertEqual(self.copy(stdin=terminal), b"typed\n")
        self.assertTrue(os.get_blocking(terminal))

    def test_a_reader_that_has_gone_is_an_error_and_no_signal(self) -> None:
        reading, writing = os.pipe()
        self.addCleanup(os.close, writing)
        os.close(reading)
        self.assert_fails(b"cat: Broken pipe", input=b"x", stdout=writing)

    @unittest.skipUnless(os.path.exists("/dev/full"), "needs /dev/full")
    def test_a_full_disk_is_an_error(self) -> None:
        with open("/dev/full", "wb") as full:
            self.assert_fails(b"cat: No space left", input=b"x", stdout=full)

    def test_input_that_cannot_be_read_is_an_error(self) -> None:
        with open(os.devnull, "wb") as unreadable:
            self.assert_fails(b"cat: Bad file", stdin=unreadable)

    def test_an_argument_is_named(self) -> None:
        self.assertIn('unexpected "file"', harness.complaint("cat", "file"))


harness.main()
