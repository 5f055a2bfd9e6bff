"""http --tls serves OpenSSL's client, curl and Python, and shuts down as it does without TLS."""

import socket
import ssl
import unittest

import harness
import peers
import servers
from http_cases import GET, GOODBYE, HELLO, Shutdown


class Https(Shutdown, unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        cls.home = cls.enterClassContext(peers.directory())
        cls.certificate, cls.key = servers.certify(cls.home, "server")
        cls.options = ("--tls", cls.certificate, cls.key)
        cls.server = cls.enterClassContext(harness.server("http", *cls.options, servers.ANY_PORT))

    def connect(
        self, server: harness.Server, version: ssl.TLSVersion = ssl.TLSVersion.TLSv1_3
    ) -> ssl.SSLSocket:
        """Reading from it raises an exception at an end without close_notify."""
        context = ssl.create_default_context(cafile=self.certificate)
        context.options &= ~getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)
        context.minimum_version = context.maximum_version = version
        return context.wrap_socket(
            server.connect(), server_hostname="localhost", suppress_ragged_eofs=False
        )

    def test_s_client_verifies_it_and_receives_close_notify(self) -> None:
        command = ["openssl", "s_client", "-quiet", "-verify_return_error", "-verify_quiet"]
        command += ["-CAfile", self.certificate, "-verify_hostname", "localhost"]
        command += ["-servername", "localhost", "-connect", f"127.0.0.1:{self.server.port}"]
        for version in ("-tls1_2", "-tls1_3"):
            output = servers.tool(*command, version, stdin=GET + b"GET / HTTP/1.0\r\n\r\n")
            self.assertEqual(output, HELLO + GOODBYE)

    def test_curl_makes_two_requests_on_one_connection(self) -> None:
        command = ["curl", "-q", "-sS", "--cacert", self.certificate, "-w", "%{num_connects}\n"]
        urls = [f"https://127.0.0.1:{self.server.port}/"] * 2
        for version in ("1.2", "1.3"):
            output = servers.tool(*command, f"--tlsv{version}", "--tls-max", version, *urls)
            self.assertEqual(output, b"Hello, world!\n1\nHello, world!\n0\n")

    def test_pipelined_replies_share_a_record(self) -> None:
        for version in servers.TLS_VERSIONS:
            with self.connect(self.server, version) as client:
                client.sendall(GET * 50)
                self.assertEqual(client.recv(1 << 16), HELLO * 50)  # it reads one record at most
                client.unwrap()

    def test_a_client_that_speaks_no_tls_is_dropped_and_the_next_is_served(self) -> None:
        with self.server.connect() as plain:
            plain.sendall(GET)
            self.assertRaises(ConnectionResetError, harness.read_to_end, plain)
        with self.connect(self.server) as client:
            client.sendall(GET)
            self.assertEqual(client.recv(1000), HELLO)

    def test_handshakes_that_stall_do_not_hold_up_the_exit(self) -> None:
        with harness.server("http", *self.options, servers.ANY_PORT) as server:
            silent: socket.socket = self.enterContext(server.connect())
            self.enterContext(self.connect(server))
            server.process.terminate()
            self.assertRaises(ConnectionResetError, silent.recv, 1)

    def test_unusable_files_are_named_with_the_cause(self) -> None:
        other_key = servers.certify(self.home, "stranger")[1]
        for key, cause in (("missing", "No such file"), (other_key, "mismatch")):
            complaint = harness.complaint("http", "--tls", self.certificate, key, servers.ANY_PORT)
            self.assertRegex(complaint, f"{key}: .*{cause}")


harness.main()
