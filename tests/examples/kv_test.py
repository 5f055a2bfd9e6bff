"""kv speaks the Redis protocol: to a raw socket, to redis-cli and to redis-benchmark."""

import random
import socket
import time

import harness
import servers

OK = b"+OK\r\n"
NULL = b"$-1\r\n"


def string(data: bytes) -> bytes:
    return b"$%d\r\n%b\r\n" % (len(data), data)


def array(*words: bytes) -> bytes:
    return b"*%d\r\n" % len(words) + b"".join(map(string, words))


def confirmation(kind: bytes, channel: bytes, count: int) -> bytes:
    return b"*3\r\n" + string(kind) + string(channel) + b":%d\r\n" % count


def receive(client: socket.socket, size: int) -> bytes:
    data = bytearray()
    while len(data) < size and (more := client.recv(min(size - len(data), 1 << 20))):
        data += more
    return bytes(data)


class Kv(servers.AnyServer):
    name = "kv"

    def setUp(self) -> None:
        self.client = self.enterContext(self.server.connect())

    def assert_receives(self, client: socket.socket, expected: bytes) -> None:
        received = receive(client, len(expected))
        self.assertTrue(received == expected, f"{received[:200]!r} is not {expected[:200]!r}")

    def check(self, request: bytes, reply: bytes, client: socket.socket | None = None) -> None:
        (client or self.client).sendall(request if request.endswith(b"\n") else request + b"\r\n")
        self.assert_receives(client or self.client, reply)

    def ask(self, line: bytes) -> bytes:
        return servers.converse(self.server.connect(), line + b"\r\n")

    def assert_serves(self, client: socket.socket) -> None:
        self.check(b"PING", b"+PONG\r\n", client)

    def subscriber(self, channel: bytes) -> socket.socket:
        client = self.enterContext(self.server.connect())
        self.check(array(b"SUBSCRIBE", channel), confirmation(b"subscribe", channel, 1), client)
        return client

    def test_keys_are_set_read_counted_and_deleted(self) -> None:
        self.check(b"GET a", NULL)
        self.check(b"SET a 1 XX", NULL)
        self.check(b"set a 2 nx", OK)
        self.check(b"SET a 3 NX", NULL)
        self.check(b"GET a", string(b"2"))
        self.check(b"SET a 4 XX", OK)
        self.check(b"MSET b 5 c 6", OK)
        self.check(b"GET a\nGET c", string(b"4") + string(b"6"))
        self.check(b"EXISTS a b b d", b":3\r\n")
        self.check(b"DEL a b b d", b":2\r\n")
        self.check(b"EXISTS a b c", b":1\r\n")

    def test_incr_counts_within_64_bits(self) -> None:
        self.check(b"INCR count\nINCR count\nGET count", b":1\r\n:2\r\n" + string(b"2"))
        for number in (-(2**63), -1, 2**63 - 2):
            self.check(b"SET count %d\nINCR count" % number, OK + b":%d\r\n" % (number + 1))
        for value in (b"%d" % (2**63 - 1), b"%d" % 2**63, b"9" * 30, b"", b"-", b" 1", b"1x"):
            self.check(array(b"SET", b"count", value), OK)
            self.check(b"INCR count", b"-ERR value is not an integer or out of range\r\n")
            self.check(b"GET count", string(value))

    def test_keys_expire(self) -> None:
        self.check(b"TTL life\nEXPIRE life 5", b":-2\r\n:0\r\n")
        self.check(b"SET life 1 EX 1000\nINCR life\nTTL life", OK + b":2\r\n:1000\r\n")
        self.check(b"EXPIRE life 70\nTTL life", b":1\r\n:70\r\n")
        self.check(b"EXPIRE life -1\nGET life", b":1\r\n" + NULL)
        self.check(b"SET kept 1 PX 1\nSET kept 2\nTTL kept", OK * 2 + b":-1\r\n")
        self.check(b"SET brief 1 PX 2", OK)
        time.sleep(0.02)
        self.check(b"GET brief\nGET kept", NULL + string(b"2"))

    def test_any_bytes_are_kept_however_they_arrive(self) -> None:
        key, value = b"k\0\r\n%s", bytes(range(256))
        self.client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with self.server.connect() as other:
            for byte in array(b"SET", key, value):
                self.client.sendall(bytes([byte]))
                self.assert_serves(other)  # so that the server reads each byte by itself
        self.check(array(b"GET", key) + array(b"GET", b"k"), OK + string(value) + NULL)
        self.check(array(b"SET", b"", b"") + array(b"GET", b""), OK + string(b""))

    def test_typed_lines_may_have_quotes_and_spare_spaces(self) -> None:
        self.check(b"\r\n \t echo  \"it's here\" ", string(b"it's here"))
        self.check(b"PING 'a \\ b'", string(b"a \\ b"))

    def test_a_long_pipeline_is_answered_in_order(self) -> None:
        replies = servers.converse(self.server.connect(), array(b"INCR", b"piped") * 20_000)
        self.assertTrue(replies == b"".join(b":%d\r\n" % (i + 1) for i in range(20_000)))

    def test_a_large_value_that_is_being_sent_survives_its_key(self) -> None:
        value = random.Random(1).randbytes(8 << 20)
        self.check(array(b"SET", b"large", value), OK)
        with self.server.connect() as slow:
            self.check(b"GET large", b"$", slow)
            self.check(array(b"SET", b"large", bytes(len(value))) + b"DEL large\n", OK + b":1\r\n")
            self.assert_receives(slow, string(value)[1:])

    def test_a_wrong_command_is_explained_and_the_connection_goes_on(self) -> None:
        for request, message in {
            b"FLUSHALL": b"unknown command 'FLUSHALL'",
            array(b"a\r\n+OK%n"): b"unknown command 'a??+OK%n'",
            b"GET": b"wrong number of arguments for 'get'",
            b"ECHO a b": b"wrong number of arguments for 'echo'",
            b"MSET wrong 1 b": b"wrong number of arguments for 'mset'",
            b"SET wrong 1 NX XX": b"syntax error",
            b"SET wrong 1 EX": b"syntax error",
            b"SET wrong 1 EX 1 PX 1": b"syntax error",
            b"SET wrong 1 EX 0": b"invalid expire time",
            b"SET wrong 1 EX 9223372036854775807": b"invalid expire time",
            b"EXPIRE wrong soon": b"invalid expire time",
        }.items():
            error, rest = self.ask(request + b"\nEXISTS wrong").split(b"\r\n", 1)
            self.assertTrue(error.startswith(b"-ERR " + message), error)
            self.assertEqual(rest, b":0\r\n")

    def test_malformed_or_oversized_input_is_explained_and_ends_the_connection(self) -> None:
        for request, message in {
            b"*x": b"invalid length",
            b"*1\r\n$-1": b"invalid length",
            b"*1\r\n:1": b"expected '$'",
            b"*1\r\n$1\r\nabc": b"a string does not end where its length says",
            b"*1025": b"too many arguments",
            b"a " * 1025: b"too many arguments",
            b"*1\r\n$33554432": b"the request is too large",
            b"*1\r\n$9223372036854775807": b"the request is too large",
            b"*" + b"1" * 40: b"a line is too long",
            b"a" * 70_000: b"a line is too long",
            b"ECHO 'a": b"unbalanced quotes",
            b"ECHO 'a'b": b"unbalanced quotes",
            b'ECHO "a\\n"': b"escapes in double quotes are not supported",
        }.items():
            reply = self.ask(request + b"\r\nPING")
            self.assertEqual(reply, b"-ERR Protocol error: %b\r\n" % message)

    def test_nothing_runs_after_quit_or_an_http_request(self) -> None:
        for first in (b"QUIT", b"POST / HTTP/1.1"):
            self.assertEqual(self.ask(first + b"\r\nSET late 1"), OK)
        self.check(b"EXISTS late", b":0\r\n")

    def test_messages_reach_subscribers_until_they_leave(self) -> None:
        first, second, third = (self.subscriber(b"news") for _ in range(3))
        self.check(b"SUBSCRIBE news", confirmation(b"subscribe", b"news", 1), first)
        self.check(b"SUBSCRIBE sport", confirmation(b"subscribe", b"sport", 2), first)
        self.check(b"PUBLISH news hello\nPUBLISH weather rain", b":3\r\n:0\r\n")
        for client in (first, second, third):
            self.assert_receives(client, array(b"message", b"news", b"hello"))
        self.check(b"PING", array(b"pong", b""), second)
        self.assertRegex(servers.converse(second, b"GET a\n"), b"^-ERR only SUBSCRIBE")
        self.check(b"UNSUBSCRIBE news", confirmation(b"unsubscribe", b"news", 1), first)
        self.check(b"PUBLISH news again", b":1\r\n")
        self.check(b"UNSUBSCRIBE", confirmation(b"unsubscribe", b"sport", 0), first)
        self.check(b"UNSUBSCRIBE", b"*3\r\n" + string(b"unsubscribe") + NULL + b":0\r\n", first)
        self.check(b"PUBLISH sport goal", b":0\r\n", first)

    def test_a_subscriber_that_does_not_read_is_dropped_and_stalls_nobody(self) -> None:
        reader, sleeper = self.subscriber(b"bulk"), self.subscriber(b"bulk")
        message = random.Random(2).randbytes(4 << 20)
        for _ in range(servers.ENDLESS // len(message)):
            self.client.sendall(array(b"PUBLISH", b"bulk", message))
            self.assert_receives(reader, array(b"message", b"bulk", message))
            if receive(self.client, 4) == b":1\r\n":
                break
        self.assertRaises(ConnectionResetError, harness.read_to_end, sleeper)

    def test_a_signal_ends_idle_connections_and_lets_a_request_finish(self) -> None:
        with self.start() as server:
            with server.connect() as idle, server.connect() as busy:
                self.check(b"SET a 1 EX 1000", OK, idle)
                self.check(b"PING\r\n*2\r\n$3\r\nGET\r\n", b"+PONG\r\n", busy)
                server.process.terminate()
                self.assertEqual(harness.read_to_end(idle), b"")
                busy.sendall(string(b"a"))
                self.assertEqual(harness.read_to_end(busy), string(b"1"))
            self.assertEqual(server.process.wait(harness.PATIENCE), 0)

    def redis(self, program: str, *args: str, stdin: bytes = b"") -> bytes:
        address = ("-h", self.server.host, "-p", str(self.server.port))
        return servers.tool(program, *address, *args, stdin=stdin)

    def test_redis_cli_sets_gets_and_publishes(self) -> None:
        self.assertEqual(self.redis("redis-cli", "-x", "SET", "cli", stdin=b"a\0b"), b"OK\n")
        subscriber = self.subscriber(b"cli")
        typed = b'GET cli\nEXPIRE cli 100\nPUBLISH cli "good day"\nNONSENSE\n'
        self.assertRegex(self.redis("redis-cli", stdin=typed), b"^a\0b\n1\n1\nERR unknown command")
        self.assert_receives(subscriber, array(b"message", b"cli", b"good day"))
        piped = self.redis("redis-cli", "--pipe", stdin=array(b"INCR", b"cli count") * 100)
        self.assertIn(b"errors: 0, replies: 100", piped)

    def test_redis_benchmark_runs_with_pipelining(self) -> None:
        options = "--csv -n 800 -c 5 -P 16 -t ping,set,get,incr,mset"
        self.assertEqual(len(self.redis("redis-benchmark", *options.split()).splitlines()), 1 + 6)
        self.assertGreaterEqual(int(self.ask(b"INCR counter:__rand_int__")[1:]), 801)


harness.main()
