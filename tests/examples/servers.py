"""What the tests of the TCP servers share: clients, and cases that hold for several servers."""

import contextlib
import random
import resource
import shutil
import signal
import socket
import ssl
import struct
import subprocess
import tempfile
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness

ANY_PORT = "127.0.0.1:0"
ENDLESS = 1 << 28  # bytes; more than the kernel's buffers and a server's may hold together
TLS_VERSIONS = (ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3)

starts_often = unittest.skipIf(harness.SLOW, "each start takes a second")


def send_and_finish(client: socket.socket, data: bytes) -> None:
    client.sendall(data)
    client.shutdown(socket.SHUT_WR)


def converse(client: socket.socket, data: bytes) -> bytes:
    """Sends the data and a half-close, and returns all that comes back."""
    with client, ThreadPoolExecutor(1) as sender:
        sending = sender.submit(send_and_finish, client, data)
        reply = harness.read_to_end(client)
        sending.result()
        return reply


def flood(client: socket.socket, unit: bytes = b"\0") -> int:
    """Sends units without reading until no more is taken, and returns the number of bytes."""
    data = memoryview(unit * (1 + (1 << 16) // len(unit)))
    client.settimeout(0.1)
    sent = 0
    with contextlib.suppress(socket.timeout):
        while sent < ENDLESS:
            sent += client.send(data[sent % len(unit) :])
    client.settimeout(harness.PATIENCE)
    return sent


def reset(client: socket.socket) -> None:
    client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    client.close()


def installed(program: str) -> str:
    """Returns the program's name. Skips the test if it is not installed."""
    if not shutil.which(program):
        raise unittest.SkipTest(f"{program} is not installed")
    return program


def tool(*command: str, stdin: bytes = b"") -> bytes:
    """Returns the output of a program that must succeed. Skips the test if it is not installed."""
    installed(command[0])
    return subprocess.run(
        command, input=stdin, stdout=subprocess.PIPE, timeout=harness.PATIENCE, check=True
    ).stdout


def certify(home: Path, name: str) -> tuple[str, str]:
    """Makes a self-signed certificate for this host, and returns its file and its key's."""
    certificate, key = f"{home}/{name}.pem", f"{home}/{name}.key"
    command = [installed("openssl"), "req", "-x509", "-newkey", "ec", "-nodes", "-days", "2"]
    command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN={name}"]
    command += ["-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1"]
    command += ["-out", certificate, "-keyout", key]
    subprocess.run(command, capture_output=True, timeout=harness.PATIENCE, check=True)
    return certificate, key


def netcat(server: harness.Server, data: bytes) -> bytes:
    return tool("nc", "-N", server.host, str(server.port), stdin=data)


def curl(server: harness.Server, *options: str, count: int = 1) -> str:
    urls = [f"http://{server.host}:{server.port}/"] * count
    return tool("curl", "--silent", "--show-error", "--noproxy", "*", *options, *urls).decode()


class AnyServer(unittest.TestCase):
    """A test derives from this, and names the example and the arguments after its address."""

    name = ""
    arguments: tuple[str, ...] = ()
    server: harness.Server  # for the cases that need none of their own

    @classmethod
    def setUpClass(cls) -> None:
        cls.server = cls.enterClassContext(cls.start())

    @classmethod
    def start(cls) -> contextlib.AbstractContextManager[harness.Server]:
        return harness.server(cls.name, ANY_PORT, *cls.arguments)

    def complaint(self, address: str) -> str:
        return harness.complaint(self.name, address, *self.arguments)

    def assert_serves(self, client: socket.socket) -> None:
        """Has one exchange, and leaves the connection open."""
        raise NotImplementedError

    def test_either_signal_ends_it_cleanly_with_a_client_connected(self) -> None:
        for signo in [signal.SIGINT] if harness.SLOW else [signal.SIGINT, signal.SIGTERM]:
            with self.start() as server:
                with server.connect() as client:
                    self.assert_serves(client)
                    server.process.send_signal(signo)
                    with contextlib.suppress(ConnectionResetError):
                        self.assertEqual(client.recv(1), b"")
                self.assertEqual(server.process.wait(harness.PATIENCE), 0)

    def test_a_reset_ends_only_its_own_connection(self) -> None:
        with self.server.connect() as rude:
            self.assert_serves(rude)
            reset(rude)
            with self.server.connect() as polite:
                self.assert_serves(polite)

    @starts_often
    def test_a_bad_address_is_named_with_its_cause(self) -> None:
        self.assertIn(f"usage: {self.name} ", harness.complaint(self.name))
        self.assertRegex(self.complaint("127.0.0.1"), r": 127.0.0.1: .*no port")
        self.assertRegex(self.complaint("127.0.0.1:65536"), r":65536: .*[Pp]ort")
        with socket.create_server(("127.0.0.1", 0)) as taken:
            self.assertIn("in use", self.complaint(f"127.0.0.1:{taken.getsockname()[1]}"))


class Echo(AnyServer):
    """For a server that returns what it is sent."""

    def assert_serves(self, client: socket.socket) -> None:
        client.sendall(b"x")
        self.assertEqual(client.recv(1), b"x")

    def test_megabytes_come_back_whole_after_a_half_close(self) -> None:
        data = random.Random(1).randbytes(4 << 20)
        self.assertTrue(converse(self.server.connect(), data) == data)

    def test_clients_are_kept_apart(self) -> None:
        clients = {b"client %d" % number: self.server.connect() for number in range(50)}
        for data, client in reversed(clients.items()):
            self.assertEqual(converse(client, data), data)

    def test_a_client_that_does_not_read_is_held_back_and_loses_nothing(self) -> None:
        with self.server.connect() as stalled:
            sent = flood(stalled)
            self.assertLess(sent, ENDLESS)
            self.assertEqual(converse(self.server.connect(), b"ping"), b"ping")
            self.assertEqual(len(converse(stalled, b"")), sent)

    def test_netcat_gets_its_lines_back(self) -> None:
        self.assertEqual(netcat(self.server, b"one\ntwo\n"), b"one\ntwo\n")

    def test_a_unix_socket_works_and_is_removed_at_the_end(self) -> None:
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory) / "socket"
            command = harness.command(self.name, f"unix:{path}", *self.arguments)
            with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
                try:
                    assert process.stdout
                    self.assertEqual(process.stdout.readline(), f"listening on unix:{path}\n")
                    self.assertEqual(tool("nc", "-NU", str(path), stdin=b"ping"), b"ping")
                finally:
                    process.terminate()
            self.assertFalse(path.exists())


class DirectEcho(Echo):
    """For one that needs a single descriptor for each client."""

    @unittest.skipUnless(hasattr(resource, "prlimit") and not harness.SLOW, "needs prlimit")
    def test_accepting_resumes_after_the_descriptors_ran_out(self) -> None:
        with self.start() as server:
            resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (24, 24))
            for client in [server.connect() for _ in range(30)]:
                self.assertEqual(converse(client, b"ping"), b"ping")
