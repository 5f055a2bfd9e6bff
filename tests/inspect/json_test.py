"""A trace's JSON is strictly valid, and its events fit together as Chrome's format asks."""

import json
import re
import shutil
import subprocess
import sys
import unittest
from collections import Counter
from decimal import Decimal
from typing import Any

import traces

Event = dict[str, Any]


def load(scenario: str) -> Any:
    text = traces.record(scenario, "json").read_text(encoding="utf-8")
    return json.loads(text, parse_float=Decimal)


def events(scenario: str, phase: str) -> list[Event]:
    return [event for event in load(scenario)["traceEvents"] if event["ph"] == phase]


def causes(scenario: str) -> list[tuple[str, str]]:
    """Follows each flow from the slice in which it starts to the one in which it ends."""
    slices = events(scenario, "X")

    def at(event: Event) -> str:
        return str([each for each in slices if each["ts"] <= event["ts"]][-1]["name"])

    starts = {event["id"]: event for event in events(scenario, "s")}
    return [(at(starts[end["id"]]), at(end)) for end in events(scenario, "f")]


class Json(unittest.TestCase):
    def test_slices_follow_one_another(self) -> None:
        slices = events("known", "X")
        self.assertEqual(slices[0]["ts"], 0)
        for before, after in zip(slices, slices[1:]):
            self.assertLessEqual(before["ts"] + before["dur"], after["ts"])
        self.assertGreaterEqual(slices[-1]["ts"], 2_000_000)

    def test_flows_lead_from_each_cause_to_its_callback(self) -> None:
        self.assertEqual(
            causes("known"),
            [
                ("outside", "task_a"),
                ("task_a", "micro_b"),
                ("task_a", "micro_a"),
                ("micro_b", "micro_a"),
                ("outside", "worker"),
                ("task_a", "task_b"),
                ("outside", "draw"),
                ("worker", "sleep"),
                ("sleep", "worker"),
                ("wait", "job"),
                ("job", "worker"),
                ("worker", "done"),
                ("outside", "ring"),
                ("outside", "on_input"),
            ],
        )

    def test_perfetto_can_read_every_flow(self) -> None:
        """It reads a string id as hexadecimal, and attaches a flow to the slice that is open."""
        slices = events("pipeline", "X")
        starts = events("pipeline", "s")
        self.assertEqual(len({flow["id"] for flow in starts}), len(starts))
        for flow in starts + events("pipeline", "f"):
            self.assertIsInstance(flow["id"], int)
            self.assertLess(flow["id"], 2**53)

        latest = slices[0]
        for event in load("pipeline")["traceEvents"]:
            latest = event if event["ph"] == "X" else latest
            if event["ph"] in "sf":
                self.assertTrue(latest["ts"] <= event["ts"] <= latest["ts"] + latest["dur"])

    def test_each_change_of_a_deadline_is_recorded(self) -> None:
        moves = [(event["name"], event["args"]["due"]) for event in events("pipeline", "n")]
        self.assertEqual(moves, [("heartbeat", 70_000 * tick) for tick in (2, 3, 4)])

    def test_the_counter_follows_the_queues(self) -> None:
        depths = [tuple(event["args"].values()) for event in events("known", "C")]
        self.assertEqual(depths[:6], [(2, 0), (2, 2), (2, 1), (2, 0), (1, 0), (0, 0)])

    def test_every_span_and_flow_has_both_ends_even_after_an_overflow(self) -> None:
        self.assertEqual(load("known")["otherData"]["dropped"], 0)
        self.assertGreater(load("overflowed")["otherData"]["dropped"], 0)
        for scenario in ("known", "overflowed"):
            for phases in ("be", "sf"):
                starts, ends = (
                    Counter((event["id"], event["name"]) for event in events(scenario, phase))
                    for phase in phases
                )
                self.assertEqual(starts, ends)
                self.assertEqual(set(starts.values()), {1})

    def test_labels_stay_text(self) -> None:
        names = [event["name"] for event in events("hostile", "X") if event["cat"] == "timer"]
        self.assertEqual(names[:-1], traces.HOSTILE_LABELS)
        self.assertNotIn(b"<", traces.record("hostile", "json").read_bytes())

    @unittest.skipUnless(sys.platform == "linux" and shutil.which("addr2line"), "needs addr2line")
    def test_addr2line_takes_the_name_of_an_unlabelled_function(self) -> None:
        name = re.fullmatch(r"(?:inspect_record\+)?(0x\w+)", events("hostile", "X")[-1]["name"])
        assert name
        command = ["addr2line", "-f", "-e", sys.argv[1], name[1]]
        self.assertEqual(subprocess.check_output(command, text=True).split()[0], "unlabelled")

    def test_an_empty_trace_is_valid(self) -> None:
        self.assertEqual([event["ph"] for event in load("empty")["traceEvents"]], ["M"])


traces.main()
