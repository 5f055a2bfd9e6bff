"""visualize records each kind of work, as JSON or as a page."""

import json
import tempfile
import unittest
from pathlib import Path

import harness


def recorded(name: str) -> str:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / name
        harness.output("visualize", str(path))
        return path.read_text(encoding="utf-8")


class Visualize(unittest.TestCase):
    def test_the_json_has_each_kind_of_callback_and_the_one_that_blocks(self) -> None:
        events = json.loads(recorded("trace.json"))["traceEvents"]
        slices = {event["name"]: event for event in events if event["ph"] == "X"}
        kinds = {
            "render_row": "task",
            "update_total": "microtask",
            "on_click": "timer",
            "on_reply": "watcher",
            "draw": "frame",
            "autosave": "coroutine",
            "show_avatar": "then",
        }
        self.assertEqual({name: slices[name]["args"]["kind"] for name in kinds}, kinds)
        self.assertGreaterEqual(slices["parse_on_the_loop"]["dur"], 60_000)

    def test_the_steps_after_the_click_show_each_rule_of_ordering(self) -> None:
        events = json.loads(recorded("trace.json"))["traceEvents"]
        order = ["on_click", "update_total", "render_row", "on_reply", "hide_tooltip", "hide the hint"]
        names = [event["name"] for event in events if event["ph"] == "X" and event["name"] in order]
        self.assertEqual(list(dict.fromkeys(names)), order)

    def test_the_page_holds_the_trace_and_refers_to_no_other_file(self) -> None:
        page = recorded("trace.html")
        self.assertRegex(page, r"(?s)^<!DOCTYPE html>.*parse_on_the_loop.*</html>\n$")
        self.assertNotRegex(page, r'(src|href)="(?!data:)')

    def test_a_bad_name_or_place_is_explained(self) -> None:
        self.assertIn("usage: visualize", harness.complaint("visualize"))
        self.assertIn("must end in", harness.complaint("visualize", "/dev/null/trace.txt"))
        self.assertIn("Not a directory", harness.complaint("visualize", "/dev/null/trace.html"))


harness.main()
