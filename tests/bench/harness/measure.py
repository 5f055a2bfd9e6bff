"""Runs the contenders in turn, each in a fresh and pinned process, and keeps their figures."""

import json
import os
import re
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from .build import Contender, Failure, capture, progress
from .rows import Case, Row

Figures = dict[str, float]  # what one process reported, by metric

TIME_LIMIT = "120"  # seconds, for one process


@dataclass(frozen=True)
class Effort:
    """Each contender runs a case `most` times, or at least `fewest` if the case uses `seconds`."""

    fewest: int
    most: int
    seconds: float = 0


class Results:
    """The latest figures of each case, by contender. They are saved between runs."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.cases: dict[str, dict[str, list[Figures]]] = (
            json.loads(path.read_text()) if path.exists() else {}
        )

    def record(self, case: Case, figures: dict[str, list[Figures]]) -> None:
        self.cases.setdefault(case.name, {}).update(figures)
        self.save()

    def discard(self, case: Case) -> None:
        self.cases.pop(case.name, None)
        self.save()

    def save(self) -> None:
        self.path.write_text(json.dumps(self.cases))

    def forget(self, rows: list[Row]) -> None:
        for row in rows:
            self.cases.pop(row.case.name, None)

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


@cache
def workloads_of(contender: Contender) -> list[str]:
    return capture(*contender.command).split()


def run(entrants: dict[Case, list[Contender]], effort: Effort, results: Results) -> list[Case]:
    """Returns the cases that failed, whose figures are discarded.

    Each pass runs every case once, so that a slow spell of the machine spoils few of its runs.
    """
    figures: dict[Case, dict[str, list[Figures]]] = {case: defaultdict(list) for case in entrants}
    seconds: dict[Case, float] = defaultdict(float)
    failed: list[Case] = []
    for done in range(effort.most):
        for case, candidates in entrants.items():
            contenders = [each for each in candidates if case.workload in workloads_of(each)]
            has_had_enough = done >= effort.fewest and seconds[case] > effort.seconds
            if has_had_enough or (case.traced and done > 0) or case in failed or not contenders:
                continue
            first = done % len(contenders)
            started = time.monotonic()
            try:
                for each in contenders[first:] + contenders[:first]:
                    figures[case][each.name].append(run_once(each, case))
            except Failure as failure:
                progress(str(failure))
                failed.append(case)
                results.discard(case)
                continue
            seconds[case] += time.monotonic() - started
            progress(f"[pass {done + 1} of {effort.most}] {case.name}: {seconds[case]:.1f} s")
            results.record(case, figures[case])
    return failed
