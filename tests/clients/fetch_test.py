"""fetch runs libcurl's transfers side by side."""

import contextlib
import resource
import signal
import socket
import unittest
from collections.abc import Iterator

import harness
import peers


@contextlib.contextmanager
def site() -> Iterator[tuple[socket.socket, str]]:
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        listener.settimeout(harness.PATIENCE)
        yield listener, f"http://127.0.0.1:{listener.getsockname()[1]}"


def next_request(listener: socket.socket) -> tuple[socket.socket, str]:
    """Returns a connection and the path that it asks for."""
    connection = listener.accept()[0]
    connection.settimeout(harness.PATIENCE)
    with connection.makefile("rb") as lines:
        head = list(iter(lambda: lines.readline().strip(), b""))
    return connection, head[0].split()[1].decode()


def reply(connection: socket.socket, promised: int, sent: int) -> None:
    with connection:
        head = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % promised
        connection.sendall(head + bytes(sent))


class Fetch(unittest.TestCase):
    def test_a_thousand_transfers_are_open_at_once(self) -> None:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
        with site() as (listener, root):
            urls = [f"{root}/{size}" for size in range(1000)]
            with peers.running(harness.command("fetch", *urls)) as fetch:
                requests = [next_request(listener) for _ in urls]  # before any is answered
                for connection, path in requests:
                    reply(connection, int(path[1:]), int(path[1:]))
                output, errors = fetch.communicate()
        self.assertEqual((fetch.returncode, errors), (0, b""))
        expected = [f"200 {size} {url}" for size, url in enumerate(urls)]
        self.assertEqual(sorted(output.decode().splitlines()), sorted(expected))

    def test_a_large_body_arrives_whole_and_a_short_one_fails(self) -> None:
        size = 20 << 20
        with site() as (listener, root):
            with peers.running(harness.command("fetch", f"{root}/whole", f"{root}/short")) as fetch:
                for _ in range(2):
                    connection, path = next_request(listener)
                    reply(connection, size, size if path == "/whole" else 10)
                output, errors = fetch.communicate()
        self.assertEqual((fetch.returncode, output.decode()), (1, f"200 {size} {root}/whole\n"))
        self.assertRegex(errors.decode(), r"\Afetch: \S+/short: .*partial.*\n\Z")

    def test_a_refusal_leaves_the_other_transfers_alone(self) -> None:
        with harness.server("http", "127.0.0.1:0") as http, peers.refusing_port() as port:
            good, bad = f"http://127.0.0.1:{http.port}/", f"http://127.0.0.1:{port}/"
            result = harness.run("fetch", bad, good)
        self.assertEqual((result.returncode, result.stdout), (1, f"200 14 {good}\n"))
        self.assertRegex(result.stderr, rf"\Afetch: {bad}: .*connect.*\n\Z")

    def test_an_interrupt_ends_a_transfer_that_waits(self) -> None:
        with site() as (listener, root), peers.running(harness.command("fetch", root)) as fetch:
            with next_request(listener)[0]:
                fetch.send_signal(signal.SIGINT)
                errors = fetch.communicate()[1]
        self.assertEqual(fetch.returncode, 1)
        self.assertRegex(errors.decode(), rf"\Afetch: {root}: .*cancel.*\nfetch: .*cancel.*\n\Z")


harness.main()
