"""Keeps every contender's figures in figures.csv, beside the runner."""

import csv
from statistics import median

from . import report
from .build import BENCH
from .measure import Results
from .rows import Case, Row

PATH = BENCH / "figures.csv"
HEADINGS = ["row", "metric", "contender", "median", "lower_quartile", "upper_quartile", "runs"]


def records(rows: list[Row], results: Results) -> list[list[str]]:
    return [
        [row.case.name, row.metric, contender]
        + [f"{value:.6g}" for value in (median(samples), *report.quartiles(samples))]
        + [str(len(samples))]
        for row in rows
        for contender, samples in sorted(results.samples(row).items())
    ]


def save(lines: list[list[str]]) -> None:
    with PATH.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([HEADINGS, *lines])


def replace(rows: list[Row], results: Results) -> None:
    """Drops everything that the file held, since that may be from older code."""
    save(records(rows, results))


def add(rows: list[Row], results: Results, failed: list[Case]) -> None:
    new = records(rows, results)
    renewed = {name for name, *_ in new} | {case.name for case in failed}
    _, *old = csv.reader(PATH.read_text().splitlines())
    save([line for line in old if line[0] not in renewed] + new)
