"""echo_fd returns every byte, whatever its clients do."""

import contextlib
import random
import resource
import socket
import struct
import unittest
from concurrent.futures import ThreadPoolExecutor

import harness


def send_and_finish(client: socket.socket, data: bytes) -> None:
    client.sendall(data)
    client.shutdown(socket.SHUT_WR)


def flood(client: socket.socket) -> int:
    """Sends without reading until the server takes no more, and returns the number of bytes."""
    client.settimeout(0.1)
    sent = 0
    with contextlib.suppress(socket.timeout):
        while sent < 1 << 28:
            sent += client.send(bytes(1 << 16))
    client.settimeout(harness.PATIENCE)
    return sent


class EchoFd(unittest.TestCase):
    def assert_echoes(self, client: socket.socket, data: bytes = b"ping") -> None:
        with client, ThreadPoolExecutor(1) as sender:
            sending = sender.submit(send_and_finish, client, data)
            self.assertTrue(harness.read_to_end(client) == data)
            sending.result()

    def test_megabytes_come_back_whole_after_a_half_close(self) -> None:
        with harness.server("echo_fd", "0") as server:
            self.assert_echoes(server.connect(), random.Random(1).randbytes(4 << 20))

    def test_clients_are_kept_apart(self) -> None:
        with harness.server("echo_fd", "0") as server:
            clients = [server.connect() for _ in range(50)]
            for number, client in reversed(list(enumerate(clients))):
                self.assert_echoes(client, b"client %d" % number)

    def test_a_client_that_does_not_read_is_held_back_and_loses_nothing(self) -> None:
        with harness.server("echo_fd", "0") as server, server.connect() as stalled:
            sent = flood(stalled)
            self.assertLess(sent, 1 << 28)
            self.assert_echoes(server.connect())
            stalled.shutdown(socket.SHUT_WR)
            self.assertEqual(len(harness.read_to_end(stalled)), sent)

    def test_a_reset_ends_only_its_own_connection(self) -> None:
        with harness.server("echo_fd", "0") as server:
            with server.connect() as rude:
                flood(rude)
                rude.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.assert_echoes(server.connect())

    @unittest.skipUnless(hasattr(resource, "prlimit") and not harness.SLOW, "needs prlimit")
    def test_accepting_resumes_after_the_descriptors_ran_out(self) -> None:
        with harness.server("echo_fd", "0") as server:
            resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (24, 24))
            for client in [server.connect() for _ in range(30)]:
                self.assert_echoes(client)

    def test_sigterm_ends_it_cleanly_with_a_client_connected(self) -> None:
        with harness.server("echo_fd", "0") as server, server.connect() as client:
            client.sendall(b"x")
            self.assertEqual(client.recv(1), b"x")
            server.process.terminate()
            self.assertEqual(server.process.wait(harness.PATIENCE), 0)

    def test_a_bad_argument_is_named(self) -> None:
        self.assertIn("usage: echo_fd PORT", harness.complaint("echo_fd"))
        for port in ("", "http", "80x", "-1", "65536"):
            self.assertIn(f'0 to 65535, not "{port}"', harness.complaint("echo_fd", port))

    def test_a_port_that_is_taken_is_named(self) -> None:
        with harness.server("echo_fd", "0") as server:
            self.assertIn("in use", harness.complaint("echo_fd", str(server.port)))


harness.main()
