"""Reads summary.toml, and compares libloop with the best peer in each of the rows that it names."""

import tomllib
from dataclasses import dataclass
from statistics import median

from . import report
from .build import BENCH, Failure
from .measure import Results
from .rows import Case, Row

LEVEL = 1.05  # two medians that are closer than this count as equal


@dataclass(frozen=True)
class Entry:
    """A row of the page."""

    table: str
    label: str
    row: Row
    peers_row: Row
    contender: str
    readme: bool


@dataclass(frozen=True)
class Comparison:
    """An entry's samples: libloop's, the best peer's, and any of the bare system calls."""

    entry: Entry
    ours: list[float]
    peer: str
    theirs: list[float]
    bare: list[float]

    @property
    def ratio(self) -> float:
        return median(self.theirs) / median(self.ours)

    @property
    def outcome(self) -> str:
        if 1 / LEVEL < self.ratio < LEVEL:
            return "level"
        our_low, our_high = report.quartiles(self.ours)
        their_low, their_high = report.quartiles(self.theirs)
        if our_low <= their_high and their_low <= our_high:
            return "within noise"
        return "ahead" if self.ratio > 1 else "behind"


def find_row(rows: list[Row], name: str, metric: str) -> Row:
    for row in rows:
        if (row.case.name, row.metric) == (name, metric):
            return row
    raise Failure(f"summary.toml names {name} with the metric {metric}, which is not a row")


def make_entry(
    rows: list[Row],
    table: str,
    *,
    label: str,
    row: str,
    metric: str = "ns",
    contender: str = "libloop",
    peers_from: str | None = None,
    readme: bool = False,
) -> Entry:
    """The keys of a declaration are the keyword arguments."""
    ours, peers = find_row(rows, row, metric), find_row(rows, peers_from or row, metric)
    return Entry(table, label, ours, peers, contender, readme)


def load(rows: list[Row]) -> list[Entry]:
    return [
        make_entry(rows, table, **declaration)
        for table, declarations in tomllib.loads((BENCH / "summary.toml").read_text()).items()
        for declaration in declarations
    ]


def rows_of(entries: list[Entry]) -> list[Row]:
    return list(dict.fromkeys(row for each in entries for row in (each.row, each.peers_row)))


def needs(entries: list[Entry], case: Case, contender: str) -> bool:
    """Whether the page uses the contender's figure for the case."""
    if not contender.startswith("libloop"):
        return True
    return any(each.row.case == case and each.contender == contender for each in entries)


def compare(entry: Entry, results: Results) -> Comparison | None:
    """Returns None unless both libloop and a peer have been measured."""
    ours = results.samples(entry.row).get(entry.contender)
    others = results.samples(entry.peers_row)
    peer = report.best_peer(others)
    if not ours or not peer:
        return None
    return Comparison(entry, ours, peer, others[peer], others.get("bare", []))
