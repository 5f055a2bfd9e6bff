"""chat sends each line to every other guest, and waits for none of them."""

import contextlib
import socket

import harness
import servers


def receive(guest: socket.socket, size: int) -> bytes:
    data = b""
    while len(data) < size and (more := guest.recv(size - len(data))):
        data += more
    return data


class Chat(servers.AnyServer):
    name = "chat"

    def assert_serves(self, client: socket.socket) -> None:
        self.assertRegex(client.recv(100), rb"^Welcome, guest \d+\.\n$")

    def assert_hears(self, guest: socket.socket, text: bytes) -> None:
        self.assertTrue(receive(guest, len(text)) == text)

    def join(self, server: harness.Server) -> socket.socket:
        guest = self.enterContext(server.connect())
        self.assert_serves(guest)
        return guest

    def test_whole_lines_reach_everybody_but_the_speaker(self) -> None:
        with self.start() as server:
            first, second, third = (self.join(server) for _ in range(3))
            first.sendall(b"one\n100%s sure\nunfini")
            for guest in (second, third):
                self.assert_hears(guest, b"guest 1: one\nguest 1: 100%s sure\n")
            second.sendall(b"two\n")
            self.assert_hears(first, b"guest 2: two\n")
            self.assertEqual(servers.converse(first, b"shed"), b"")
            self.assert_hears(third, b"guest 2: two\nguest 1: unfinished\n")

    def test_no_control_character_reaches_another_terminal(self) -> None:
        with self.start() as server:
            speaker, listener = (self.join(server) for _ in range(2))
            speaker.sendall("\x1b[2J\0\x7f\x9b\rguest 9:\t£ś\r\n".encode())
            self.assert_hears(listener, "guest 1: ?[2J????guest 9:\t£ś\n".encode())

    def test_netcat_is_welcomed_and_its_line_is_relayed(self) -> None:
        with self.start() as server:
            listener = self.join(server)
            self.assertEqual(servers.netcat(server, b"hello\n"), b"Welcome, guest 2.\n")
            self.assert_hears(listener, b"guest 2: hello\n")

    def test_a_guest_who_does_not_read_is_dropped_and_stalls_nobody(self) -> None:
        line = b"x" * 50_000 + b"\n"
        with self.start() as server:
            speaker, listener, sleeper = (self.join(server) for _ in range(3))
            for _ in range(400):
                speaker.sendall(line)
                self.assert_hears(listener, b"guest 1: " + line)
            self.assertRaises(ConnectionResetError, harness.read_to_end, sleeper)

    def test_a_line_without_end_drops_its_speaker_alone(self) -> None:
        with self.start() as server:
            rambler, speaker, listener = (self.join(server) for _ in range(3))
            with contextlib.suppress(ConnectionError):
                rambler.sendall(bytes(100_000))
                self.assertEqual(rambler.recv(1), b"")
            speaker.sendall(b"hello\n")
            self.assert_hears(listener, b"guest 2: hello\n")


harness.main()
