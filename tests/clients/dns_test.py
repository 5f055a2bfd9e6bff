"""dns asks a real dnsmasq, which has no upstream server."""

import socket
import unittest

import harness
import peers

MANY = [(f"host{n}.test", f"127.1.{n // 250}.{n % 250 + 1}") for n in range(1000)]
CROWDED = [("crowded.test", f"127.2.0.{n + 1}") for n in range(200)]
BOTH = [("both.test", "127.3.0.1"), ("both.test", "::1")]


class Dns(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        hosts = cls.enterClassContext(peers.directory()) / "hosts"
        hosts.write_text("".join(f"{address} {name}\n" for name, address in MANY + CROWDED + BOTH))
        command = [peers.program("dnsmasq"), "--no-daemon", "--conf-file=/dev/null", "--no-resolv"]
        command += ["--no-hosts", f"--addn-hosts={hosts}", "--local=/test/", "--log-facility=-"]
        command += ["--bind-interfaces", "--listen-address=127.0.0.1"]
        server = peers.server(lambda port: [*command, f"--port={port}"], b"read " + bytes(hosts))
        cls.address = f"127.0.0.1:{cls.enterClassContext(server)}"

    def assert_finds(self, records: list[tuple[str, str]]) -> None:
        output = harness.output("dns", self.address, *dict(records))
        self.assertEqual(sorted(output.splitlines()), sorted(map(" ".join, records)))

    def test_a_thousand_names_each_get_their_own_address(self) -> None:
        self.assert_finds(MANY)

    def test_both_families_are_found(self) -> None:
        self.assert_finds(BOTH)

    def test_an_answer_too_large_for_a_datagram_comes_over_tcp(self) -> None:
        self.assert_finds(CROWDED)

    def test_an_unknown_name_leaves_the_others_alone(self) -> None:
        result = harness.run("dns", self.address, "none.test", "host0.test")
        self.assertEqual((result.returncode, result.stdout), (1, "host0.test 127.1.0.1\n"))
        self.assertRegex(result.stderr, r"\Adns: none.test: .*not found\n\Z")

    def test_lost_questions_are_asked_again(self) -> None:
        with socket.socket(type=socket.SOCK_DGRAM) as lossy:
            lossy.bind(("127.0.0.1", 0))
            lossy.settimeout(harness.PATIENCE)
            command = harness.command("dns", f"127.0.0.1:{lossy.getsockname()[1]}", "lost.test")
            with peers.running(command) as dns:
                for _ in ("A", "AAAA"):
                    lossy.recv(512)
                for _ in ("A", "AAAA"):
                    question, sender = lossy.recvfrom(512)
                    lossy.sendto(question[:2] + b"\x81\x83" + question[4:], sender)  # no such name
                self.assertRegex(dns.communicate()[1], rb"\Adns: lost.test: .*not found\n\Z")

    def test_a_bad_server_is_named(self) -> None:
        self.assertRegex(harness.complaint("dns", "127.0.0.1.1", "a.test"), r"\Adns: 127.0.0.1.1: ")


harness.main()
