"""http answers each request once and in order, and refuses what it cannot frame."""

import socket
import subprocess
import tempfile
from pathlib import Path

import harness
import servers
from http_cases import GET, GOODBYE, HELLO, OK, Shutdown


def post(fields: bytes, body: bytes = b"") -> bytes:
    return b"POST / HTTP/1.1\r\n" + fields + b"\r\n\r\n" + body


class Http(Shutdown, servers.AnyServer):
    name = "http"

    def assert_serves(self, client: socket.socket) -> None:
        client.sendall(GET)
        self.assertEqual(client.recv(1000), HELLO)

    def test_curl_makes_two_requests_on_one_connection(self) -> None:
        output = servers.curl(self.server, "--write-out", "%{num_connects}\n", count=2)
        self.assertEqual(output, "Hello, world!\n1\nHello, world!\n0\n")

    def test_netcat_may_end_its_lines_with_newlines_alone(self) -> None:
        self.assertEqual(servers.netcat(self.server, b"\nGET / HTTP/1.0\n\n"), GOODBYE)

    def test_pipelined_requests_are_answered_in_order(self) -> None:
        body = GET * 10_000
        requests = GET + b"HEAD / HTTP/1.1\r\n\r\n" + post(b"content-LENGTH: %d " % len(body), body)
        replies = servers.converse(self.server.connect(), requests + GET * 1000)
        self.assertEqual(replies, HELLO + OK + b"\r\n" + HELLO * 1001)

    def test_a_request_may_be_cut_anywhere(self) -> None:
        request = post(b"Content-Length: 2", b"hi")
        with self.server.connect() as client:
            for cut in range(len(request)):
                client.sendall(GET + request[:cut])
                self.assertEqual(client.recv(1000), HELLO)
                client.sendall(request[cut:])
                self.assertEqual(client.recv(1000), HELLO)

    def test_a_client_that_expects_100_continue_receives_it_once(self) -> None:
        head = post(b"Expect: 100-Continue\r\nContent-Length: 2")
        with self.server.connect() as client:
            client.sendall(head)
            self.assertEqual(client.recv(1000), b"HTTP/1.1 100 Continue\r\n\r\n")
            client.sendall(b"h")
            self.assertEqual(servers.converse(client, b"i"), HELLO)
        self.assertEqual(servers.converse(self.server.connect(), head.replace(b"1.1", b"1.0")), b"")

    def test_the_last_reply_arrives_though_requests_follow_it(self) -> None:
        with self.server.connect() as client:
            client.sendall(GET + post(b"Connection: TE, Close") + GET * 10_000)
            self.assertEqual(harness.read_to_end(client), HELLO + GOODBYE)

    def test_a_client_that_does_not_read_is_held_back_and_loses_nothing(self) -> None:
        request = b"GET /" + b"x" * 100 + b" HTTP/1.1\r\n\r\n"
        with self.server.connect() as client:
            sent = servers.flood(client, request)
            self.assertLess(sent, servers.ENDLESS)
            self.assertTrue(servers.converse(client, b"") == HELLO * (sent // len(request)))

    def test_a_bad_request_gets_its_status_and_ends_the_connection(self) -> None:
        cases = [
            (400, b"hello\r\n"),
            (400, b"GET / HTTP/2.0\r\n\r\n"),
            (400, post(b"no colon")),
            (400, post(b"Content-Length : 1")),
            (400, post(b"Content-Length: -1")),
            (400, post(b"Content-Length:")),
            (400, post(b"Content-Length: 0\r\nContent-Length: 1")),
            (413, post(b"Content-Length: " + b"9" * 30)),
            (431, post(b"Cookie: " + b"x" * 10_000)),
            (501, post(b"Transfer-Encoding: chunked")),
        ]
        for status, request in cases:
            with self.subTest(request=request[:60]), self.server.connect() as client:
                client.sendall(request + GET)
                reply = harness.read_to_end(client)
                self.assertTrue(reply.startswith(b"HTTP/1.1 %d " % status), reply)
                self.assertEqual(reply.count(b"HTTP/1.1"), 1)

    def test_threads_share_one_port_and_all_end_on_a_signal(self) -> None:
        with harness.server("http", servers.ANY_PORT, "3") as server:
            for _ in range(30):
                self.assertEqual(servers.converse(server.connect(), GET), HELLO)
            server.process.terminate()
            self.assertEqual(server.process.wait(harness.PATIENCE), 0)

    @servers.starts_often
    def test_a_signal_that_comes_before_all_threads_are_ready_is_a_clean_exit(self) -> None:
        for _ in range(10):
            with harness.server("http", servers.ANY_PORT, "8") as server:
                server.process.terminate()
                self.assertEqual(server.process.wait(harness.PATIENCE), 0)

    @servers.starts_often
    def test_a_bad_number_of_threads_is_named(self) -> None:
        for count in ("", "0", "257", "2x"):
            complaint = harness.complaint("http", servers.ANY_PORT, count)
            self.assertIn(f'from 1 to 256, not "{count}"', complaint)

    def test_threads_share_a_unix_socket_which_is_removed_at_the_end(self) -> None:
        path = Path(self.enterContext(tempfile.TemporaryDirectory())) / "socket"
        process = self.start_on(f"unix:{path}", f"unix:{path}")
        for _ in range(6):
            client = socket.socket(socket.AF_UNIX)
            client.settimeout(harness.PATIENCE)
            client.connect(str(path))
            self.assertEqual(servers.converse(client, GET), HELLO)
        process.terminate()
        self.assertEqual(process.wait(harness.PATIENCE), 0)
        self.assertFalse(path.exists())

    def test_an_inherited_socket_is_served_with_the_client_that_was_waiting(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            client = socket.create_connection(listener.getsockname(), harness.PATIENCE)
            name = f"127.0.0.1:{listener.getsockname()[1]}"
            self.start_on(f"fd:{listener.fileno()}", name, listener.fileno())
        self.assertEqual(servers.converse(client, GET), HELLO)

    def start_on(self, address: str, name: str, *fds: int) -> subprocess.Popen[str]:
        """Starts three threads on an address that the harness cannot, and checks their name."""
        command = harness.command("http", address, "3")
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, pass_fds=fds)
        self.enterContext(process)
        self.addCleanup(process.terminate)
        self.assertEqual(process.stdout.readline(), f"listening on {name}\n")
        return process

    @servers.starts_often
    def test_tls_that_cannot_start_is_never_plain_http(self) -> None:
        self.assertIn("usage: ", harness.complaint("http", "--tls", servers.ANY_PORT))
        complaint = harness.complaint("http", "--tls", "missing", "missing", servers.ANY_PORT)
        self.assertRegex(complaint, "No such file|without OpenSSL")


harness.main()
