"""tls talks to OpenSSL's tools, curl and Python, checks certificates, and holds a sender back."""

import contextlib
import os
import socket
import ssl
import subprocess
import unittest
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import harness
import peers
import servers

FLOOD = 256 << 20  # far more than the kernel's buffers hold


def run(*command: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    return subprocess.run(command, input=stdin, capture_output=True, timeout=harness.PATIENCE)


def send_until_stuck(connection: socket.socket) -> int:
    """Returns how many bytes were taken before half a second passed with none."""
    connection.settimeout(0.5)
    sent = 0
    with contextlib.suppress(TimeoutError):
        while sent < FLOOD:
            sent += connection.send(bytes(16384))
    connection.settimeout(harness.PATIENCE)
    return sent


class Tls(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        home = cls.enterClassContext(peers.directory())
        cls.certificate, cls.key = servers.certify(home, "server")
        cls.stranger, cls.strangers_key = servers.certify(home, "stranger")

    @contextlib.contextmanager
    def in_front_of(self, name: str) -> Iterator[str]:
        with harness.server(name, "127.0.0.1:0") as target, self.serving(target.port) as front:
            yield f"127.0.0.1:{front.port}"

    def serving(self, port: int) -> contextlib.AbstractContextManager[harness.Server]:
        identity = (self.certificate, self.key)
        return harness.server("tls", "serve", "127.0.0.1:0", *identity, f"127.0.0.1:{port}")

    @contextlib.contextmanager
    def both_ends(self) -> Iterator[tuple[ssl.SSLSocket, socket.socket]]:
        """A client of the server, and the target's side of the same conversation."""
        context = ssl.create_default_context(cafile=self.certificate)
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.settimeout(harness.PATIENCE)
            with self.serving(listener.getsockname()[1]) as front:
                client = context.wrap_socket(front.connect(), server_hostname="localhost")
                with client, listener.accept()[0] as target:
                    target.settimeout(harness.PATIENCE)
                    yield client, target

    def connect(self, *args: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        return run(*harness.command("tls", "connect", *args), stdin=stdin)

    def test_s_client_verifies_the_server_in_either_version(self) -> None:
        command = ["openssl", "s_client", "-quiet", "-verify_return_error"]
        command += ["-CAfile", self.certificate, "-verify_hostname", "localhost"]
        request = b"GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
        with self.in_front_of("http") as address:
            for version in ("-tls1_2", "-tls1_3"):
                result = run(*command, version, "-connect", address, stdin=request)
                self.assertEqual(result.returncode, 0, result.stderr)
                self.assertTrue(result.stdout.endswith(b"\r\n\r\nHello, world!\n"), result.stdout)

    def test_curl_is_served_after_a_client_that_spoke_no_tls(self) -> None:
        curl = [servers.installed("curl"), "-q", "-sS", "--cacert", self.certificate]
        with self.in_front_of("http") as address:
            self.assertNotEqual(run(*curl, f"http://{address}/").returncode, 0)
            result = run(*curl, f"https://{address}/", f"https://{address}/")
        self.assertEqual((result.stdout, result.stderr), (b"Hello, world!\n" * 2, b""))

    def ask_s_server(self, version: str) -> subprocess.CompletedProcess[bytes]:
        """Only a client that names the host is shown the certificate that it trusts."""
        command = ["openssl", "s_server", "-www", version, "-servername", "localhost"]
        command += ["-cert", self.stranger, "-key", self.strangers_key]
        command += ["-cert2", self.certificate, "-key2", self.key, "-accept"]
        with peers.server(lambda port: [*command, f"127.0.0.1:{port}"], b"ACCEPT") as port:
            request = b"GET / HTTP/1.0\r\n\r\n"
            return self.connect(f"127.0.0.1:{port}", "localhost", self.certificate, stdin=request)

    def test_the_client_names_its_host_to_s_server_in_either_version(self) -> None:
        for version, name in (("-tls1_2", b"TLSv1.2"), ("-tls1_3", b"TLSv1.3")):
            result = self.ask_s_server(version)
            self.assertEqual((result.returncode, result.stderr), (0, b""))
            self.assertRegex(result.stdout, rb"(?s)\AHTTP/1.0 200 .*New, %s.*</HTML>" % name)

    def ask_python(self, version: ssl.TLSVersion, notifies: bool) -> tuple[int, bytes, bytes]:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.key)
        context.minimum_version = context.maximum_version = version
        with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
            listener.settimeout(harness.PATIENCE)
            args = (f"127.0.0.1:{listener.getsockname()[1]}", "localhost", self.certificate)
            asking = pool.submit(self.connect, *args, stdin=b"ping")
            plain = listener.accept()[0]
            plain.settimeout(harness.PATIENCE)
            with context.wrap_socket(plain, server_side=True, suppress_ragged_eofs=False) as client:
                self.assertEqual(harness.read_to_end(client), b"ping")
                client.sendall(b"pong")
                if notifies:
                    client.unwrap()
            result = asking.result()
        return result.returncode, result.stdout, result.stderr

    def test_the_client_needs_close_notify_from_python_in_either_version(self) -> None:
        for version in servers.TLS_VERSIONS:
            self.assertEqual(self.ask_python(version, notifies=True), (0, b"pong", b""))
            status, _, complaint = self.ask_python(version, notifies=False)
            self.assertEqual(status, 1)
            self.assertIn(b"cut short", complaint)

    def test_megabytes_go_both_ways_at_once_and_outlive_a_half_close(self) -> None:
        data = os.urandom(24 << 20)
        with self.in_front_of("echo") as address:
            result = self.connect(address, "127.0.0.1", self.certificate, stdin=data)
        self.assertEqual((result.returncode, result.stderr), (0, b""))
        self.assertTrue(result.stdout == data)

    def test_the_client_refuses_the_wrong_certificate(self) -> None:
        cases = [
            (("localhost", self.stranger), b"self.signed"),
            (("localhost",), b"self.signed"),
            (("other.test", self.certificate), b"(?i)hostname mismatch"),
            (("127.0.0.2", self.certificate), b"address mismatch"),
            (("", self.certificate), b"not a host name"),
        ]
        with self.in_front_of("echo") as address:
            for args, reason in cases:
                with self.subTest(args):
                    result = self.connect(address, *args, stdin=b"secret")
                    self.assertEqual((result.returncode, result.stdout), (1, b""))
                    self.assertRegex(result.stderr, reason)

    def test_a_sender_is_held_back_until_its_receiver_reads(self) -> None:
        for order in (1, -1):
            with self.subTest(order), self.both_ends() as ends:
                sender, receiver = ends[::order]
                sent = send_until_stuck(sender)
                self.assertLess(sent, FLOOD)
                with receiver.makefile("rb") as received:
                    self.assertEqual(len(received.read(sent)), sent)

    def test_a_client_that_is_cut_short_resets_the_target(self) -> None:
        with self.both_ends() as (client, target):
            client.sendall(b"x")
            self.assertEqual(target.recv(1), b"x")
            client.shutdown(socket.SHUT_WR)  # of TCP alone
            self.assertRaises(ConnectionResetError, target.recv, 1)

    def test_a_target_that_refuses_is_not_a_clean_end(self) -> None:
        with peers.refusing_port() as port, self.serving(port) as front:
            result = self.connect(f"127.0.0.1:{front.port}", "localhost", self.certificate)
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, b"reset|Broken pipe")

    def test_a_key_that_does_not_match_is_refused_at_the_start(self) -> None:
        args = ("serve", "127.0.0.1:0", self.certificate, self.strangers_key, "127.0.0.1:0")
        self.assertRegex(harness.complaint("tls", *args), "cannot load")


harness.main()
