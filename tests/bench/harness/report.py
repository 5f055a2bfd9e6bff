"""Judges the figures against their goals, and lays them out as Markdown."""

import re
from collections import defaultdict
from dataclasses import dataclass
from statistics import median, quantiles

from .build import Failure
from .measure import Results
from .rows import Goal, Row

HEADINGS = ["Work", "Unit", "Static", "Shared", "Others", "Ratio to the best peer", "Goal", "Met"]
MISSED, STATIC_ONLY = "**no**", "**static only**"
PEERS = r"(?!bare|libloop).*"


@dataclass(frozen=True)
class Bound:
    """A goal, worked out for one row: the most that libloop's figure may be."""

    limit: float
    text: str


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def times(ratio: float) -> str:
    if ratio < 0.1:
        return f"{ratio:.2g}x"
    return f"{ratio:.{2 if ratio < 2 else 1 if ratio < 10 else 0}f}x"


def quartiles(samples: list[float]) -> tuple[float, float]:
    low, _, high = quantiles(samples, method="inclusive") if len(samples) > 1 else samples * 3
    return low, high


def spread(samples: list[float]) -> str:
    """Half the distance between the quartiles, or an empty string if that is under 1%."""
    low, high = quartiles(samples)
    middle = abs(median(samples))
    percent = round(50 * (high - low) / middle) if middle else 0
    return f" ±{percent}%" if percent else ""


def figure(samples: list[float]) -> str:
    return number(median(samples)) + spread(samples) if samples else ""


def best_peer(samples: dict[str, list[float]]) -> str | None:
    """The peer with the lowest median. One that is negative, for an early timer, does not count."""
    peers = [name for name in samples if re.fullmatch(PEERS, name) and median(samples[name]) >= 0]
    return min(peers, key=lambda name: median(samples[name]), default=None)


def best(others: dict[str, float], against: str | None) -> float | None:
    """The lowest figure of those that `against` matches; by default, of the peer libraries."""
    pattern = against or PEERS
    return min((others[name] for name in others if re.fullmatch(pattern, name)), default=None)


def bound(goal: Goal, others: dict[str, float]) -> Bound | None:
    """Returns None if a contender that the goal refers to was not measured."""
    if goal.at_most is not None:
        return Bound(goal.at_most, f"at most {number(goal.at_most)}")
    rival = best(others, goal.against)
    name = (goal.against or "best peer").replace("|", " or ")
    if rival is None:
        return None
    if goal.times is not None:
        return Bound(rival / goal.times, f"{goal.times:g}x {name}")
    if goal.percent is not None:
        return Bound(rival * (1 + goal.percent / 100), f"{name} + {goal.percent:g}%")
    if goal.within is not None:
        return Bound(rival + goal.within, f"{name} + {number(goal.within)}")
    if goal.overhead is None:
        raise Failure(f"{goal} sets no bound")
    if (bare := best(others, "bare")) is None:
        return None
    text = f"{goal.overhead:.0%} of {name}'s cost above bare"
    return Bound(bare + goal.overhead * (rival - bare), text)


def verdict(bounds: list[Bound | None], static: float, shared: float) -> str:
    limits = [each.limit for each in bounds if each]
    if not bounds or len(limits) < len(bounds):
        return ""
    if static > min(limits):
        return MISSED
    return "yes" if shared <= min(limits) else STATIC_ONLY


def lines(row: Row, results: Results) -> list[list[str]]:
    """The cells for each way in which libloop does the row's work."""
    samples = results.samples(row)
    ours = [name for name in sorted(samples) if re.fullmatch(r"libloop[^.]*", name)]
    others = {name: median(samples[name]) for name in samples if not name.startswith("libloop")}
    ranked = sorted(others, key=lambda name: others[name])
    bounds = [bound(goal, others) for goal in row.goals]
    peer = best_peer(samples)
    made = []
    for name in ours:
        static, shared = samples[name], samples.get(f"{name}.shared", [])
        variant = name.partition("-")[2]
        cells = [
            row.title + (f" ({variant})" if variant and len(ours) > 1 else ""),
            row.unit,
            figure(static),
            figure(shared),
            ", ".join(f"{other} {figure(samples[other])}" for other in ranked),
            f"{times(others[peer] / median(static))} {peer}" if peer and median(static) > 0 else "",
            "; ".join(each.text for each in bounds if each),
            verdict(bounds, median(static), median(shared or static)),
        ]
        made.append(cells)
    return made


def markdown(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |\n"


def heading(cells: list[str]) -> str:
    return markdown(cells) + markdown(["---"] * len(cells))


def by_table(rows: list[Row]) -> dict[str, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.table].append(row)
    return grouped


def table(title: str, rows: list[Row], results: Results) -> str:
    """Returns an empty string if none of the rows has been measured."""
    body = "".join(markdown(cells) for row in rows for cells in lines(row, results))
    return f"### {title}\n\n{heading(HEADINGS)}{body}\n" if body else ""


def tables(rows: list[Row], results: Results) -> str:
    return "".join(table(title, members, results) for title, members in by_table(rows).items())
