"""Judges the figures against their goals, and lays them out as Markdown."""

import re
from collections import defaultdict
from dataclasses import dataclass
from statistics import median, quantiles

from .build import Failure
from .measure import Results
from .rows import Goal, Row

HEADINGS = ["Work", "Unit", "Static", "Shared", "Others", "Ratio", "Goal", "Met"]
MISSED, STATIC_ONLY = "**no**", "**static only**"
PEERS = r"(?!bare).*"


@dataclass(frozen=True)
class Bound:
    """A goal, worked out for one row: the most that libloop's figure may be."""

    limit: float
    text: str


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def figure(samples: list[float]) -> str:
    """The median and, where it is 1% or more, half the distance between the quartiles."""
    if not samples:
        return ""
    middle = median(samples)
    if len(samples) < 2 or middle == 0:
        return number(middle)
    low, _, high = quantiles(samples, method="inclusive")
    spread = round(50 * (high - low) / abs(middle))
    return number(middle) + (f" ±{spread}%" if spread else "")


def best(others: dict[str, float], against: str | None) -> float | None:
    """The lowest figure of those that `against` matches; by default, of the peer libraries."""
    pattern = against or PEERS
    return min((others[name] for name in others if re.fullmatch(pattern, name)), default=None)


def bound(goal: Goal, others: dict[str, float]) -> Bound | None:
    """Gives None if a contender that the goal refers to was not measured."""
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


@dataclass(frozen=True)
class Standing:
    """How one way in which libloop does a row's work compares with the others."""

    contender: str
    title: str
    static: float
    others: dict[str, float]
    verdict: str
    cells: list[str]

    def lead(self) -> tuple[str, float] | None:
        """The best peer library, and its figure over libloop's. A timer that is early is none."""
        peers = [name for name, value in self.others.items() if value >= 0]
        peers = [name for name in peers if re.fullmatch(PEERS, name)]
        if not peers or self.static <= 0:
            return None
        name = min(peers, key=lambda name: self.others[name])
        return name, self.others[name] / self.static


def standings(row: Row, results: Results) -> list[Standing]:
    samples = results.samples(row)
    ours = [name for name in sorted(samples) if re.fullmatch(r"libloop[^.]*", name)]
    others = {name: median(samples[name]) for name in samples if not name.startswith("libloop")}
    ranked = sorted(others, key=lambda name: others[name])
    bounds = [bound(goal, others) for goal in row.goals]
    rival = best(others, row.goals[0].against if row.goals else None)
    made = []
    for name in ours:
        static, shared = samples[name], samples.get(f"{name}.shared", [])
        variant = name.partition("-")[2]
        comparable = rival is not None and rival > 0 and median(static) > 0
        title = row.title + (f" ({variant})" if variant and len(ours) > 1 else "")
        met = verdict(bounds, median(static), median(shared or static))
        cells = [
            title,
            row.unit,
            figure(static),
            figure(shared),
            ", ".join(f"{other} {figure(samples[other])}" for other in ranked),
            f"{rival / median(static):.2f}x" if rival and comparable else "",
            "; ".join(each.text for each in bounds if each),
            met,
        ]
        made.append(Standing(name, title, median(static), others, met, cells))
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
    """Gives an empty string if none of the rows has been measured."""
    body = "".join(markdown(each.cells) for row in rows for each in standings(row, results))
    return f"### {title}\n\n{heading(HEADINGS)}{body}\n" if body else ""


def tables(rows: list[Row], results: Results) -> str:
    return "".join(table(title, members, results) for title, members in by_table(rows).items())
