"""static serves the files under its directory, and nothing outside it."""

import contextlib
import os
import tempfile
import unittest
from pathlib import Path

import harness


class Static(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        stack = contextlib.ExitStack()
        cls.addClassCleanup(stack.close)
        cls.outside = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        root = cls.outside / "site"
        (root / "sub dir").mkdir(parents=True)
        (cls.outside / "secret").write_text("secret")
        (root / "index.html").write_text("<p>home")
        (root / "empty").touch()
        (root / "PHOTO.JPG").touch()
        (root / "odd" / "index.html").mkdir(parents=True)
        (root / "sub dir" / "café.txt").write_text("coffee")
        cls.large = os.urandom(6 << 20)
        (root / "large").write_bytes(cls.large)
        (root / "link").symlink_to("../secret")
        (root / "up").symlink_to("..")
        os.mkfifo(root / "fifo")
        cls.server = stack.enter_context(harness.server("static", "127.0.0.1:0", str(root)))

    def ask(self, target, method="GET"):
        with self.server.connect() as connection:
            connection.sendall(f"{method} {target} HTTP/1.1\r\nHost: here\r\n\r\n".encode())
            head, _, body = harness.read_to_end(connection).partition(b"\r\n\r\n")
        self.head = head.decode()
        return int(head.split()[1]), body

    def test_serves_files(self):
        self.assertEqual(self.ask("/"), (200, b"<p>home"))
        self.assertIn("Content-Type: text/html", self.head)
        self.assertEqual(self.ask("/sub%20dir//caf%C3%A9.txt?x=1"), (200, b"coffee"))
        self.assertEqual(self.ask("/empty"), (200, b""))
        self.assertEqual(self.ask("/large"), (200, self.large))

    def test_an_extension_may_be_in_capitals(self):
        self.ask("/PHOTO.JPG")
        self.assertIn("Content-Type: image/jpeg", self.head)

    def test_a_directory_without_its_slash_is_redirected_within_the_site(self):
        for target, location in ("/sub%20dir", "./sub%20dir/"), ("//odd?a=/b", "./odd/?a=/b"):
            self.assertEqual(self.ask(target), (301, b""))
            self.assertIn(f"\r\nLocation: {location}\r\n", self.head)

    def test_answers_a_request_typed_with_bare_newlines(self):
        with self.server.connect() as connection:
            connection.sendall(b"GET / HTTP/1.0\nHost: here\n\n")
            self.assertTrue(harness.read_to_end(connection).endswith(b"\r\n\r\n<p>home"))

    def test_head_returns_the_size_alone(self):
        self.assertEqual(self.ask("/large", "HEAD"), (200, b""))
        self.assertIn(f"Content-Length: {len(self.large)}\r\n", self.head)

    def test_serves_nothing_outside(self):
        for target in (
            "/../secret",
            "/%2e%2e/secret",
            "/sub%20dir/..%2f..%2fsecret",
            "/link",
            "/up/secret",
            f"/{self.outside}/secret",
        ):
            self.assertEqual(self.ask(target), (404, b""), target)

    def test_refuses_what_is_not_a_file(self):
        for target in "/missing", "/fifo", "/odd/", "/sub%20dir/", "/" + "x" * 5000:
            self.assertEqual(self.ask(target)[0], 404, target)

    def test_refuses_bad_requests(self):
        for target in "index.html", "/%", "/%zz", "/index.html%00", "/a b":
            self.assertEqual(self.ask(target)[0], 400, target)
        self.assertEqual(self.ask("/", "DELETE")[0], 501)
        self.assertEqual(self.ask("/" + "x" * 9000)[0], 431)

    def test_outlives_a_client_that_leaves_part_of_the_way(self):
        with self.server.connect() as connection:
            connection.sendall(b"GET /large HTTP/1.1\r\n\r\n")
            self.assertEqual(connection.recv(4), b"HTTP")
        self.assertEqual(self.ask("/")[0], 200)

    def test_names_the_cause_of_a_bad_argument(self):
        self.assertIn("usage", harness.complaint("static"))
        missing = str(self.outside / "missing")
        self.assertIn("No such file", harness.complaint("static", "127.0.0.1:0", missing))


if __name__ == "__main__":
    harness.main()
