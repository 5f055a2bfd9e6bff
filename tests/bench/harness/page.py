"""Puts the saved figures on the benchmarks' page: the tables, the shortfalls and the chart."""

import re
import tomllib
from collections import defaultdict
from pathlib import Path

from . import chart, report
from .build import BENCH, Failure, progress
from .measure import Results
from .rows import Row

LEVEL = 0.97  # of the best peer's speed: any closer is within the noise

SUMMARY = tomllib.loads((BENCH / "summary.toml").read_text())


def cause_of(row: Row, contender: str) -> str:
    name = f"{row.case.name}:{row.metric}:{contender}"
    for pattern, cause in SUMMARY["causes"].items():
        if re.match(pattern, name):
            return cause
    progress(f"summary.toml gives no cause for {name}")
    return "Not known"


def describe(row: Row, standing: report.Standing) -> str:
    ratios = []
    if lead := standing.lead():
        bold = "**" if is_behind(standing) else ""
        ratios.append(f"{bold}{lead[1]:.2f}x {lead[0]}{bold}")
    if "bare" in standing.others and any(goal.against == "bare" for goal in row.goals):
        ratios.append(f"{standing.others['bare'] / standing.static:.2f}x bare")
    name = standing.title + ("" if row.unit == "ns" else f", {row.unit}")
    return f"{name}: {', '.join(ratios) or report.number(standing.static)}"


def is_behind(standing: report.Standing) -> bool:
    lead = standing.lead()
    return lead is not None and lead[1] < LEVEL


def shortfalls(title: str, rows: list[Row], results: Results) -> str:
    """A line for each cause that puts some of a table's rows behind a peer or short of a goal."""
    by_cause = defaultdict(list)
    for row in rows:
        for each in report.standings(row, results):
            if is_behind(each) or each.verdict == report.MISSED:
                by_cause[cause_of(row, each.contender)].append(describe(row, each))
            elif each.verdict == report.STATIC_ONLY:
                by_cause[SUMMARY["shared"]].append(describe(row, each))
    lines = ([title, "<br>".join(texts), cause] for cause, texts in by_cause.items())
    return "".join(map(report.markdown, lines))


def draw_chart(path: Path, rows: list[Row], results: Results) -> None:
    bars = []
    for name, label in SUMMARY["chart"].items():
        row = next((row for row in rows if row.case.name == name), None)
        if not row:
            raise Failure(f"summary.toml charts {name}, which is no row")
        found = report.standings(row, results)
        if not found or not (lead := found[0].lead()):
            progress(f"{name} is not measured, so the chart is left as it was")
            return
        bars.append(chart.Bar(label, *lead))
    path.write_text(chart.draw(bars))


def split(text: str, part: str) -> tuple[str, str, str]:
    """What comes before, between and after a part's two markers, which are not between."""
    begin, end = (f"<!-- tests/bench/run --write: {edge} {part} -->" for edge in ("begin", "end"))
    before, _, rest = text.partition(begin)
    between, found, after = rest.partition(end)
    if not found:
        raise Failure(f"the page has no place marked for the {part}")
    return before + begin, between, end + after


def write(page: Path, rows: list[Row], results: Results, setup: str) -> None:
    """Renews what the page says of each table whose rows have all been measured."""
    text = page.read_text()
    old_tables, old_shortfalls = split(text, "tables")[1], split(text, "shortfalls")[1]
    kept = {each[1]: each[0] for each in re.finditer(r"### (.*)\n\n(\|.*\n)+\n", old_tables)}
    parts = {"tables": f"{setup}\n\n", "shortfalls": report.heading(["Table", "Rows", "Cause"])}
    for title, members in report.by_table(rows).items():
        if all(results.samples(row) for row in members):
            parts["tables"] += report.table(title, members, results)
            parts["shortfalls"] += shortfalls(title, members, results)
        else:
            progress(f"not all measured, so left as it was: {title}")
            parts["tables"] += kept.get(title, "")
            lines = old_shortfalls.splitlines(keepends=True)
            parts["shortfalls"] += "".join(it for it in lines if it.startswith(f"| {title} |"))
    for part, new in parts.items():
        before, _, after = split(text, part)
        text = f"{before}\n\n{new.rstrip()}\n\n{after}"
    page.write_text(text)
    draw_chart(page.with_suffix(".svg"), rows, results)
