"""js runs each puzzle in the order that Node does."""

import subprocess
import unittest
from pathlib import Path

import harness
import peers

PUZZLES = sorted(Path(__file__).with_name("puzzles").glob("*.js"))


def run_source(source: str) -> subprocess.CompletedProcess[str]:
    with peers.directory() as home:
        (home / "main.js").write_text(source)
        return harness.run("js", str(home / "main.js"))


class Js(unittest.TestCase):
    def test_each_puzzle_prints_and_ends_as_in_node(self) -> None:
        self.assertTrue(PUZZLES)
        for puzzle in PUZZLES:
            with self.subTest(puzzle.name):
                command = [peers.program("node"), "--no-warnings", puzzle]
                node = subprocess.run(
                    command, capture_output=True, text=True, timeout=harness.PATIENCE
                )
                self.assertTrue(node.stdout, node.stderr)
                ours = harness.run("js", str(puzzle))
                self.assertEqual((ours.stdout, ours.returncode), (node.stdout, node.returncode))
                report = r"js: uncaught .*\n( +at .*\n)*" if node.returncode else ""
                self.assertRegex(ours.stderr, rf"\A{report}\Z")

    def test_frames_behave_as_in_a_browser(self) -> None:
        result = run_source("""
            requestAnimationFrame(first => {
                console.log("a");
                Promise.resolve().then(() => console.log("a's promise"));
                cancelAnimationFrame(cancelled);
                requestAnimationFrame(second => console.log("next frame", second > first));
            });
            const cancelled = requestAnimationFrame(() => console.log("cancelled"));
            requestAnimationFrame(() => console.log("b"));
        """)
        self.assertEqual((result.returncode, result.stderr), (0, ""))
        self.assertEqual(result.stdout.splitlines(), ["a", "a's promise", "b", "next frame true"])

    def test_a_syntax_error_and_a_missing_file_are_reported(self) -> None:
        self.assertRegex(run_source("(").stderr, r"SyntaxError.*\n.*main.js:1")
        with peers.directory() as home:
            self.assertRegex(harness.complaint("js", str(home / "none.js")), "No such file")
            self.assertRegex(harness.complaint("js", str(home)), "Is a directory")


harness.main()
