"""What the tests of http share, with and without TLS."""

import contextlib
import socket
import time

import harness
import servers

GET = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"
BODY = b"Hello, world!\n"
OK = b"HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n" % len(BODY)
HELLO = OK + b"\r\n" + BODY
GOODBYE = OK + b"Connection: close\r\n\r\n" + BODY


def await_refusal(server: harness.Server) -> None:
    deadline = time.monotonic() + harness.PATIENCE
    with contextlib.suppress(ConnectionRefusedError, ConnectionResetError):
        while time.monotonic() < deadline:
            server.connect().close()
            time.sleep(0.01)
        raise AssertionError("it still accepts")


class Shutdown:
    """Cases to mix into a unittest.TestCase."""

    options: tuple[str, ...] = ()  # before the address

    def connect(self, server: harness.Server) -> socket.socket:
        return server.connect()

    def served_client(self, server: harness.Server, more: bytes = b"") -> socket.socket:
        """A client that has had a reply, and whose server has also read `more`."""
        client = self.enterContext(self.connect(server))
        client.sendall(GET + more)
        self.assertEqual(client.recv(1000), HELLO)
        return client

    def test_sigterm_ends_idle_clients_cleanly_and_lets_busy_ones_finish(self) -> None:
        with harness.server("http", *self.options, servers.ANY_PORT, "2") as server:
            idle = [self.served_client(server) for _ in range(3)]
            busy = [self.served_client(server, GET[:-5]) for _ in range(3)]
            server.process.terminate()
            for client in idle:
                self.assertEqual(harness.read_to_end(client), b"")
            await_refusal(server)
            for client in busy:
                client.sendall(GET[-5:])
                self.assertEqual(harness.read_to_end(client), HELLO)
            self.assertEqual(server.process.wait(harness.PATIENCE), 0)

    def test_sigterm_ends_it_though_its_clients_neither_finish_nor_read(self) -> None:
        with harness.server("http", *self.options, servers.ANY_PORT, "2") as server:
            unfinished = self.served_client(server, GET[:-5])
            servers.flood(self.served_client(server), GET)
            server.process.terminate()
            self.assertEqual(server.process.wait(harness.PATIENCE), 0)
            self.assertRaises(OSError, harness.read_to_end, unfinished)
