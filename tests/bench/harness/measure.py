"""Runs the contenders in turn, each in a fresh and pinned process, and keeps their figures."""

import json
import os
import re
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from .build import Contender, Failure, capture, progress
from .rows import Case, Row

Figures = dict[str, float]  # what one process reported, by metric

TIME_LIMIT = "120"  # seconds, for one process

# For each repeat that was asked for, the seconds that a contender may spend on one case: before it
# settles for a few repeats, and before it stops at any number.
SLOW, VERY_SLOW = 0.07, 0.5
FEW_REPEATS = 3


class Results:
    """The latest figures of each case, by contender. They are saved between runs."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.cases: dict[str, dict[str, list[Figures]]] = (
            json.loads(path.read_text()) if path.exists() else {}
        )

    def record(self, case: Case, figures: dict[str, list[Figures]]) -> None:
        self.cases.setdefault(case.name, {}).update(figures)
        self.path.write_text(json.dumps(self.cases))

    def samples(self, row: Row) -> dict[str, list[float]]:
        return {
            name: [figures[row.metric] for figures in repeats]
            for name, repeats in self.cases.get(row.case.name, {}).items()
            if row.metric in repeats[0]
        }


def count_system_calls(trace: str) -> int:
    """Counts the calls that any thread began between bench_start and bench_stop."""
    spans = re.findall(r'"bench_start".*?\n(.*?)^[^\n]*"bench_stop"', trace, re.S | re.M)
    if not spans:
        raise Failure("the trace has no measured round")
    return sum(len(re.findall(r"^\d+ +\w+\(", span, re.M)) for span in spans)


def run_once(contender: Contender, case: Case) -> Figures:
    cpus = sorted(os.sched_getaffinity(0), reverse=True)
    pinned = ["taskset", "--cpu-list", ",".join(map(str, cpus[: case.cpus]))]
    settings = ["env", f"BENCH_OTHER_CPU={cpus[:2][-1]}", f"BENCH_TRACED={int(case.traced)}"]
    with tempfile.NamedTemporaryFile("r") as trace:
        tracer = ["strace", "-f", "-o", trace.name] if case.traced else []
        command = [*tracer, *contender.command, case.workload, str(case.size)]
        output = capture("timeout", TIME_LIMIT, *pinned, *settings, *command)
        figures = {metric: float(value) for metric, value in map(str.split, output.splitlines())}
        if case.traced:
            figures["system_calls"] = count_system_calls(trace.read()) / figures["operations"]
    return figures


def has_had_enough(done: int, seconds: float, repeats: int) -> bool:
    return seconds > repeats * (SLOW if done >= FEW_REPEATS else VERY_SLOW)


def run(rows: list[Row], contenders: list[Contender], repeats: int, results: Results) -> None:
    workloads = {each: capture(*each.command).split() for each in contenders}
    cases = list(dict.fromkeys(row.case for row in rows))
    for number, case in enumerate(cases, 1):
        progress(f"[{number}/{len(cases)}] {case.name}")
        entrants = [
            each
            for each in contenders
            if each.layer == case.layer and case.workload in workloads[each]
        ]
        figures: dict[str, list[Figures]] = defaultdict(list)
        seconds: dict[str, float] = defaultdict(float)
        for repeat in range(1 if case.traced else repeats):
            for each in entrants:
                if has_had_enough(repeat, seconds[each.name], repeats):
                    continue
                started = time.monotonic()
                figures[each.name].append(run_once(each, case))
                seconds[each.name] += time.monotonic() - started
            entrants = entrants[1:] + entrants[:1]
        results.record(case, figures)
