"""Puts the figures into docs/benchmarks.md, its chart and the README."""

from pathlib import Path
from statistics import median

from . import chart, report
from .build import ROOT, Failure, progress
from .measure import Results
from .summary import Comparison, Entry, compare

PAGE = ROOT / "docs" / "benchmarks.md"
MARKER = "<!-- tests/bench/run --page: {} {} -->"
NAMES = {"asio": "Asio", "asio-plain": "Asio", "boost": "Boost.Context", "node": "Node"}
TIMES = [(1e6, "ms"), (1e3, "µs"), (1, "ns")]
SIZES = [(1 << 10, "KB"), (1, "bytes")]


def quantity(samples: list[float], metric: str) -> str:
    """The median, in the unit that suits it."""
    value, units = median(samples), SIZES if metric == "bytes" else TIMES
    scale, unit = next((each for each in units if value >= each[0]), units[-1])
    return f"{report.number(value / scale)} {unit}"


def peer_name(comparison: Comparison) -> str:
    return NAMES.get(comparison.peer, comparison.peer)


def cells(comparison: Comparison, detailed: bool) -> list[str]:
    metric = comparison.entry.row.metric

    def figure(samples: list[float]) -> str:
        if not samples:
            return ""
        return quantity(samples, metric) + (report.spread(samples) if detailed else "")

    result = f"{report.times(comparison.ratio)}, {comparison.outcome}"
    return [
        comparison.entry.label + (" †" if metric == "server_ns" else ""),
        figure(comparison.ours),
        f"{peer_name(comparison)} {figure(comparison.theirs)}",
        f"**{result}**" if comparison.outcome == "behind" else result,
        *([figure(comparison.bare)] if detailed else []),
    ]


def table(comparisons: list[Comparison], detailed: bool) -> str:
    headings = ["Work", "libloop", "Best peer", "Ratio"] + (["Bare"] if detailed else [])
    body = "".join(report.markdown(cells(each, detailed)) for each in comparisons)
    return report.heading(headings) + body


def describe_runs(comparisons: list[Comparison]) -> str:
    counts = [len(each.ours) for each in comparisons]
    span = " to ".join(map(str, sorted({min(counts), max(counts)})))
    return f"- Runs of each contender, for each row: {span}"


def fill(path: Path, parts: dict[str, str]) -> None:
    """Replaces what stands between each part's two markers."""
    text = path.read_text()
    for part, new in parts.items():
        begin, end = (MARKER.format(edge, part) for edge in ("begin", "end"))
        before, _, rest = text.partition(begin)
        _, found, after = rest.partition(end)
        if not found:
            raise Failure(f"{path} has no place marked for {part}")
        text = f"{before}{begin}\n\n{new.rstrip()}\n\n{end}{after}"
    path.write_text(text)


def write(entries: list[Entry], results: Results, setup: str) -> None:
    comparisons = []
    for entry in entries:
        if comparison := compare(entry, results):
            comparisons.append(comparison)
        else:
            progress(f"not measured, so left off the page: {entry.label}")
    if not comparisons:
        raise Failure("none of the page's rows has been measured")

    parts = {
        name: table([each for each in comparisons if each.entry.table == name], detailed=True)
        for name in {entry.table for entry in entries}
    }
    fill(PAGE, parts | {"setup": f"{setup}\n{describe_runs(comparisons)}"})
    headline = [each for each in comparisons if each.entry.readme]
    fill(ROOT / "README.md", {"figures": table(headline, detailed=False)})
    bars = [
        chart.Bar(each.entry.label.replace("`", ""), peer_name(each), each.ratio, each.outcome)
        for each in comparisons
    ]
    PAGE.with_suffix(".svg").write_text(chart.draw(bars))
