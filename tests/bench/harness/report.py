"""Judges the figures against their goals, and lays them out as Markdown."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median, quantiles

from .build import Failure, progress
from .measure import Results
from .rows import Goal, Row

HEADINGS = ["Work", "Unit", "Static", "Shared", "Others", "Ratio", "Goal", "Met"]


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
    pattern = against or r"(?!bare).*"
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
        return "**no**"
    return "yes" if shared <= min(limits) else "**static only**"


def lines(row: Row, samples: dict[str, list[float]]) -> list[list[str]]:
    """A line for each way in which libloop does the row's work."""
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
        made.append(
            [
                row.title + (f" ({variant})" if variant and len(ours) > 1 else ""),
                row.unit,
                figure(static),
                figure(shared),
                ", ".join(f"{other} {figure(samples[other])}" for other in ranked),
                f"{rival / median(static):.2f}x" if rival and comparable else "",
                "; ".join(each.text for each in bounds if each),
                verdict(bounds, median(static), median(shared or static)),
            ]
        )
    return made


def by_table(rows: list[Row]) -> dict[str, list[Row]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.table].append(row)
    return grouped


def table(title: str, rows: list[Row], results: Results) -> str:
    """Gives an empty string if none of the rows has been measured."""
    body = [line for row in rows for line in lines(row, results.samples(row))]
    cells = [HEADINGS, ["---"] * len(HEADINGS), *body]
    text = "".join(f"| {' | '.join(line)} |\n" for line in cells)
    return f"### {title}\n\n{text}\n" if body else ""


def tables(rows: list[Row], results: Results) -> str:
    return "".join(table(title, members, results) for title, members in by_table(rows).items())


def write(page: Path, rows: list[Row], results: Results, setup: str) -> None:
    """Replaces each table between the page's two markers whose rows have all been measured."""
    begin, end = "<!-- tests/bench/run --write: begin -->", "<!-- tests/bench/run --write: end -->"
    before, _, rest = page.read_text().partition(begin)
    old, found, after = rest.partition(end)
    if not found:
        raise Failure(f"{page} has no place marked for the tables")
    kept = {each[1]: each[0] for each in re.finditer(r"### (.*)\n\n(\|.*\n)+\n", old)}
    new = ""
    for title, members in by_table(rows).items():
        if all(results.samples(row) for row in members):
            new += table(title, members, results)
        else:
            progress(f"not all measured, so left as it was: {title}")
            new += kept.get(title, "")
    page.write_text(f"{before}{begin}\n\n{setup}\n\n{new}{end}{after}")
