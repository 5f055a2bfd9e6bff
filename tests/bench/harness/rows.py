"""Reads the rows, and their goals, that each layer declares in its TOML files."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

UNITS = {"ns": "ns", "cpu_ns": "CPU ns", "system_calls": "system calls"}


@dataclass(frozen=True)
class Case:
    """One way to start a contender. Rows that differ only in their metric share a case."""

    layer: str
    workload: str
    size: int
    cpus: int
    traced: bool

    @property
    def name(self) -> str:
        return f"{self.layer}/{self.workload}/{self.size}" + ("/traced" if self.traced else "")


@dataclass(frozen=True)
class Goal:
    """A bound on libloop's figure. README.md gives the meaning of each field."""

    against: str | None = None
    times: float | None = None
    percent: float | None = None
    within: float | None = None
    overhead: float | None = None
    at_most: float | None = None


@dataclass(frozen=True)
class Row:
    table: str
    title: str
    case: Case
    metric: str
    unit: str
    goals: tuple[Goal, ...]


def expand(
    layer: str,
    table: str,
    *,
    title: str,
    workload: str,
    sizes: tuple[int, ...] = (1,),
    metric: str = "ns",
    unit: str | None = None,
    cpus: int = 1,
    goals: tuple[dict[str, Any], ...] = (),
) -> list[Row]:
    """Makes a row for each size of one declaration, whose keys are the keyword arguments."""
    return [
        Row(
            table,
            title.format(size=f"{size:,}"),
            Case(layer, workload, size, cpus, traced=metric == "system_calls"),
            metric,
            UNITS.get(metric, metric) if unit is None else unit,
            tuple(Goal(**goal) for goal in goals),
        )
        for size in sizes
    ]


def load(bench: Path) -> list[Row]:
    """Every layer's rows, with the core's first."""
    paths = sorted(bench.glob("*/**/*.toml"), key=lambda path: (path.parent.name != "core", path))
    return [
        row
        for path in paths
        for table, declarations in tomllib.loads(path.read_text()).items()
        for declaration in declarations
        for row in expand(str(path.parent.relative_to(bench)), table, **declaration)
    ]
