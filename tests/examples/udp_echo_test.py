"""udp_echo returns each datagram, whole, to whoever sent it."""

import contextlib
import random
import signal
import socket
import unittest

import harness


def client(server: harness.Server) -> socket.socket:
    connection = socket.socket(type=socket.SOCK_DGRAM)
    connection.settimeout(harness.PATIENCE)
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 17)
    connection.connect((server.host, server.port))
    return connection


class UdpEcho(unittest.TestCase):
    def test_datagrams_of_any_size_come_back(self) -> None:
        with harness.server("udp_echo", "localhost:0") as server, client(server) as connection:
            for size in (0, 1, 1472, 2049, 9000):
                data = random.Random(size).randbytes(size)
                connection.send(data)
                self.assertEqual(connection.recv(1 << 16), data)

    def test_each_client_gets_its_own_in_order(self) -> None:
        with harness.server("udp_echo", "127.0.0.1:0") as server, contextlib.ExitStack() as stack:
            clients = [stack.enter_context(client(server)) for _ in range(4)]
            for number in range(60):
                clients[number % 4].send(bytes([number]))
            for number in range(60):
                self.assertEqual(clients[number % 4].recv(8), bytes([number]))

    def test_a_client_that_has_gone_disturbs_nobody(self) -> None:
        with harness.server("udp_echo", "127.0.0.1:0") as server:
            with client(server) as gone:
                gone.send(b"gone")
            with client(server) as connection:
                connection.send(b"here")
                self.assertEqual(connection.recv(8), b"here")

    def test_either_signal_ends_it_cleanly(self) -> None:
        for signo in (signal.SIGINT, signal.SIGTERM):
            with harness.server("udp_echo", "127.0.0.1:0") as server:
                server.process.send_signal(signo)
                self.assertEqual(server.process.wait(harness.PATIENCE), 0)

    def test_a_bad_address_is_explained(self) -> None:
        self.assertIn("no port", harness.complaint("udp_echo", "localhost"))
        self.assertIn("usage", harness.complaint("udp_echo"))


harness.main()
