"""redis pipelines commands to a real server, and listens to its channels."""

import socket
import unittest

import harness
import peers


def client(port: int) -> list[str]:
    return harness.command("redis", "127.0.0.1", str(port))


class Redis(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        home = cls.enterClassContext(peers.directory())
        command = [peers.program("redis-server"), "--bind", "127.0.0.1", "--save", ""]
        command += ["--dir", str(home)]
        server = peers.server(lambda port: [*command, "--port", str(port)], b"Ready to accept")
        cls.port = cls.enterClassContext(server)

    def replies(self, commands: str, status: int = 0) -> list[str]:
        result = harness.run("redis", "127.0.0.1", str(self.port), stdin=commands)
        self.assertEqual((result.returncode, result.stderr), (status, ""))
        return result.stdout.splitlines()

    def test_each_kind_of_reply_is_one_line(self) -> None:
        commands = "SET a 100%s\n\n GET  a\nGET none\nRPUSH list x y\nLRANGE list 0 -1"
        self.assertEqual(self.replies(commands), ["OK", "100%s", "(nil)", "2", "x y"])

    def test_no_input_is_no_error(self) -> None:
        self.assertEqual(self.replies(""), [])

    def test_an_error_fails_the_run_but_not_the_next_command(self) -> None:
        error, pong = self.replies("NONSENSE\nPING\n", status=1)
        self.assertRegex(error, "^ERR unknown command")
        self.assertEqual(pong, "PONG")

    def test_many_windows_of_commands_are_answered_in_order(self) -> None:
        self.assertEqual(self.replies("INCR n\n" * 20000), [str(n + 1) for n in range(20000)])

    def test_values_that_fill_the_socket_go_both_ways(self) -> None:
        value = "v" * 900_000
        self.assertTrue(self.replies(f"ECHO {value}\n" * 12) == [value] * 12)

    def test_commands_are_sent_before_any_reply(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as silent:
            silent.settimeout(harness.PATIENCE)
            with peers.running(client(silent.getsockname()[1])) as redis:
                redis.stdin.write(b"PING\n" * 1000)
                with silent.accept()[0] as connection, connection.makefile("rb") as sent:
                    expected = b"*1\r\n$4\r\nPING\r\n" * 1000
                    self.assertEqual(sent.read(len(expected)), expected)
                self.assertEqual(redis.wait(), 1)

    def test_a_subscriber_receives_each_message_until_the_server_drops_it(self) -> None:
        with peers.running(client(self.port)) as subscriber:
            subscriber.stdin.write(b"PING\nSUBSCRIBE news\n")
            self.assertEqual(subscriber.stdout.readline(), b"PONG\n")
            self.assertEqual(subscriber.stdout.readline(), b"subscribe news 1\n")
            commands = "".join(f"PUBLISH news {n}\n" for n in range(500))
            self.assertEqual(self.replies(commands), ["1"] * 500)
            for n in range(500):
                self.assertEqual(subscriber.stdout.readline(), b"message news %d\n" % n)
            self.assertEqual(self.replies("CLIENT KILL TYPE pubsub"), ["1"])
            self.assertEqual(subscriber.wait(), 1)
            self.assertRegex(subscriber.stderr.read(), rb"\Aredis: the server: .*closed.*\n\Z")

    def test_a_refusal_is_reported(self) -> None:
        with peers.refusing_port() as port:
            result = harness.run("redis", "127.0.0.1", str(port), stdin="PING\n")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, r"\Aredis: the server: .*refused\n\Z")


harness.main()
