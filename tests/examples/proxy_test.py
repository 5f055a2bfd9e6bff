"""proxy carries bytes, half-closes and failures both ways."""

import contextlib
import socket
import unittest
from collections.abc import Iterator

import harness
import servers


class ProxyToEcho(servers.Echo):
    name = "proxy"

    @classmethod
    def setUpClass(cls) -> None:
        echo = cls.enterClassContext(harness.server("echo", servers.ANY_PORT))
        cls.arguments = (f"localhost:{echo.port}",)
        super().setUpClass()


@contextlib.contextmanager
def both_ends() -> Iterator[tuple[socket.socket, socket.socket]]:
    """A client of the proxy, and the target's side of the same conversation."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(harness.PATIENCE)
        target = f"127.0.0.1:{listener.getsockname()[1]}"
        with harness.server("proxy", servers.ANY_PORT, target) as proxy:
            with proxy.connect() as client, listener.accept()[0] as server:
                server.settimeout(harness.PATIENCE)
                yield client, server


class Proxy(unittest.TestCase):
    def test_after_a_half_close_the_other_direction_goes_on(self) -> None:
        for order in (1, -1):
            with both_ends() as ends:
                first, second = ends[::order]
                servers.send_and_finish(first, b"question")
                self.assertEqual(harness.read_to_end(second), b"question")
                servers.send_and_finish(second, b"answer")
                self.assertEqual(harness.read_to_end(first), b"answer")

    def test_a_reset_is_not_passed_on_as_a_clean_end(self) -> None:
        for order in (1, -1):
            with both_ends() as ends:
                first, second = ends[::order]
                first.sendall(b"x")
                self.assertEqual(second.recv(1), b"x")
                servers.reset(first)
                self.assertRaises(ConnectionResetError, second.recv, 1)

    def test_a_target_that_refuses_resets_the_client(self) -> None:
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            target = f"127.0.0.1:{closed.getsockname()[1]}"
            with harness.server("proxy", servers.ANY_PORT, target) as proxy:
                with self.assertRaises(ConnectionResetError), proxy.connect() as client:
                    client.recv(1)

    @servers.starts_often
    def test_curl_reaches_a_server_behind_it(self) -> None:
        with harness.server("http", servers.ANY_PORT) as http:
            with harness.server("proxy", servers.ANY_PORT, f"127.0.0.1:{http.port}") as proxy:
                self.assertEqual(servers.curl(proxy), "Hello, world!\n")

    @servers.starts_often
    def test_a_bad_target_is_named_before_any_client_comes(self) -> None:
        complaint = harness.complaint("proxy", servers.ANY_PORT, "localhost")
        self.assertRegex(complaint, r"proxy: localhost: .*no port")


harness.main()
