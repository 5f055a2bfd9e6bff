"""Runs the examples for their tests, which get the examples' directory as their argument."""

import contextlib
import os
import re
import select
import shlex
import socket
import subprocess
import sys
import time
import unittest
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

PATIENCE = 50  # seconds; only a hang takes this long
SLOW = os.environ.get("LOOP_TEST_SLOW", "") not in ("", "0")


def await_sleep(pid: int) -> None:
    """Waits briefly for a process to block."""
    deadline = time.monotonic() + 0.5
    with contextlib.suppress(OSError):
        while time.monotonic() < deadline:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "RD":
                return
            time.sleep(0.001)


# ThreadSanitizer puts handlers off, and may never run one whose signal comes just before a wait.
if "TSAN_OPTIONS" in os.environ:
    send_at_once = subprocess.Popen.send_signal

    def send_when_asleep(process: subprocess.Popen[bytes], signo: int) -> None:
        await_sleep(process.pid)
        send_at_once(process, signo)

    subprocess.Popen.send_signal = send_when_asleep


def path(name: str) -> Path:
    return Path(sys.argv[1]) / name


def command(name: str, *args: str) -> list[str]:
    return [*shlex.split(os.environ.get("LOOP_TEST_EMULATOR", "")), str(path(name)), *args]


def run(name: str, *args: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
    """Runs an example to its end."""
    return subprocess.run(
        command(name, *args), input=stdin, capture_output=True, text=True, timeout=PATIENCE
    )


def output(name: str, *args: str, stdin: str = "") -> str:
    """Returns the output of an example that must succeed."""
    result = run(name, *args, stdin=stdin)
    assert result.returncode == 0, f"{name} gave {result.returncode}: {result.stderr}"
    return result.stdout


def complaint(name: str, *args: str) -> str:
    """Returns the message of an example that must exit with a failure."""
    result = run(name, *args)
    assert result.returncode > 0, f"{name} gave {result.returncode}: {result.stderr}"
    return result.stderr


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    host: str
    port: int

    def connect(self) -> socket.socket:
        return socket.create_connection((self.host, self.port), timeout=PATIENCE)


@contextlib.contextmanager
def server(name: str, *args: str) -> Iterator[Server]:
    """Starts an example and reads its `listening on HOST:PORT`. Afterwards sends it SIGTERM."""
    with subprocess.Popen(command(name, *args), stdout=subprocess.PIPE, bufsize=0) as process:
        try:
            assert process.stdout
            assert select.select([process.stdout], [], [], PATIENCE)[0], f"{name} printed nothing"
            line = process.stdout.readline().decode()
            address = re.fullmatch(r"listening on \[?(.+?)\]?:(\d+)\n", line)
            assert address, f"{name} began with {line!r}"
            yield Server(process, address[1], int(address[2]))
            process.terminate()
            status = process.wait(PATIENCE)
            assert status in (0, -15), f"{name} gave {status}"
        finally:
            process.kill()


def read_to_end(connection: socket.socket) -> bytes:
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


def main() -> None:
    """Runs the unittest cases of the calling script, and prints the reason for each skip."""
    unittest.main(argv=[sys.argv[0], *sys.argv[2:]], verbosity=2)
