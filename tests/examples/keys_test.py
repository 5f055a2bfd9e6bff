"""keys shows keys and resizes on a real pseudo-terminal, and leaves its mode as it was."""

import fcntl
import os
import select
import struct
import subprocess
import termios
import unittest

import harness


def take_terminal() -> None:
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)


class Keys(unittest.TestCase):
    def setUp(self) -> None:
        self.master, slave = os.openpty()
        self.addCleanup(os.close, self.master)
        self.addCleanup(os.close, slave)
        self.resize(80, 24)
        self.before = termios.tcgetattr(self.master)
        self.keys = self.enterContext(
            subprocess.Popen(
                harness.command("keys"),
                stdin=slave,
                stdout=slave,
                start_new_session=True,
                preexec_fn=take_terminal,
            )
        )
        self.addCleanup(self.keys.kill)
        self.expect("size 80x24")
        self.assertNotEqual(termios.tcgetattr(self.master), self.before)

    def resize(self, columns: int, rows: int) -> None:
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def expect(self, *lines: str) -> None:
        wanted = "".join(f"{line}\r\n" for line in lines).encode()
        shown = b""
        while len(shown) < len(wanted):
            self.assertTrue(select.select([self.master], [], [], harness.PATIENCE)[0], shown)
            shown += os.read(self.master, len(wanted) - len(shown))
        self.assertEqual(shown, wanted)

    def expect_clean_exit(self) -> None:
        self.assertEqual(self.keys.wait(harness.PATIENCE), 0)
        self.assertEqual(termios.tcgetattr(self.master), self.before)

    def test_keys_and_resizes_show_at_once_with_no_echo(self) -> None:
        os.write(self.master, b"a")
        self.expect("key a")
        self.resize(132, 50)
        self.expect("size 132x50")
        os.write(self.master, b"\x1b[A\r\x1a\x13%")
        self.expect("key 0x1b", "key [", "key A", "key 0x0d", "key 0x1a", "key 0x13", "key %")
        os.write(self.master, b"q")
        self.expect_clean_exit()

    def test_ctrl_c_is_a_key_that_ends_it(self) -> None:
        os.write(self.master, b"\x03")
        self.expect_clean_exit()

    def test_sigterm_puts_the_mode_back(self) -> None:
        self.keys.terminate()
        self.expect_clean_exit()


class WithoutTerminal(unittest.TestCase):
    def test_it_says_so(self) -> None:
        self.assertIn("not a terminal", harness.complaint("keys"))


harness.main()
