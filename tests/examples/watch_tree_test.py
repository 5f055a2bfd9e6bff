"""watch_tree prints a line for each change below a directory."""

import select
import subprocess
import tempfile
import unittest
from pathlib import Path

import harness


class WatchTree(unittest.TestCase):
    def setUp(self):
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.root = Path(directory.name)

    def start(self):
        command = harness.command("watch_tree", str(self.root))
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, bufsize=0)
        self.addCleanup(self.process.communicate)
        self.addCleanup(self.process.kill)
        self.assertEqual(self.line(), "watching")

    def line(self):
        self.assertTrue(select.select([self.process.stdout], [], [], harness.PATIENCE)[0])
        line = self.process.stdout.readline().decode()
        self.assertTrue(line, "it ended")
        return line[:-1]

    def expect(self, wanted):
        while (line := self.line()) != wanted:
            self.assertNotIn(".git", line)

    def test_follows_new_and_moved_directories(self):
        (self.root / ".git").mkdir()
        self.start()
        (self.root / ".git/index").touch()
        (self.root / "a/b").mkdir(parents=True)
        (self.root / "a/b/my file").touch()
        self.expect("created a/b/my file")
        (self.root / "a").rename(self.root / "z")
        self.expect("created z/b/my file")
        (self.root / "z/b/my file").write_text("text")
        self.expect("changed z/b/my file")
        (self.root / "z/b/my file").unlink()
        self.expect("removed z/b/my file")

    def test_a_name_stays_on_one_line(self):
        self.start()
        (self.root / "a\nb").touch()
        self.assertEqual(self.line(), "created a\\nb")

    def test_explains_a_wrong_argument(self):
        (self.root / "file").touch()
        for name, message in (("missing", b"No such file"), ("file", b"Not a directory")):
            command = harness.command("watch_tree", str(self.root / name))
            done = subprocess.run(command, capture_output=True, timeout=harness.PATIENCE)
            self.assertEqual(done.returncode, 1)
            self.assertIn(message, done.stderr)


if __name__ == "__main__":
    harness.main()
