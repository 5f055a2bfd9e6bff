"""Finds and starts the real programs that the clients are tested against."""

import contextlib
import os
import socket
import subprocess
import tempfile
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import harness

# Nothing may be sent through a proxy that the environment names.
os.environ["no_proxy"] = "*"


def program(name: str) -> str:
    return os.environ.get("LOOP_TEST_" + name.upper().replace("-", "_"), name)


@contextlib.contextmanager
def directory() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@contextlib.contextmanager
def refusing_port() -> Iterator[int]:
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


@contextlib.contextmanager
def running(command: list[str], stderr: int = subprocess.PIPE) -> Iterator[subprocess.Popen[bytes]]:
    """Starts a program on pipes. It is killed afterwards, or sooner if the test hangs."""
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=stderr, bufsize=0) as process:
        watchdog = threading.Timer(harness.PATIENCE, process.kill)
        watchdog.start()
        try:
            yield process
        finally:
            watchdog.cancel()
            process.kill()


@contextlib.contextmanager
def server(command: Callable[[int], list[str]], ready: bytes) -> Iterator[int]:
    """Starts a server that cannot pick its own port, and returns it once `ready` is logged.

    Another program may take the port first, so there are a few attempts.
    """
    log = b""
    for _ in range(3):
        with refusing_port() as port:
            pass
        with running(command(port), subprocess.STDOUT) as process:
            for line in process.stdout:
                log += line
                if ready in line:
                    yield port
                    return
    raise AssertionError(f"the server did not start:\n{log.decode()}")
