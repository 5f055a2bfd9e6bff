"""Draws libloop's ratios to the best peer as bars, in colours that suit light and dark pages."""

from dataclasses import dataclass
from html import escape
from math import log

from .report import times

INK = "#767d86"
COLOURS = {"ahead": "#2f81f7", "behind": "#db6d28"}
WIDTH, LABEL_WIDTH, BARS_WIDTH, TOP, PITCH, THICKNESS = 880, 400, 370, 50, 22, 14
TITLE = "The best peer's cost divided by libloop's, on a logarithmic scale"


@dataclass(frozen=True)
class Bar:
    label: str
    peer: str
    ratio: float
    outcome: str


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def draw(bars: list[Bar]) -> str:
    ratios = [bar.ratio for bar in bars]
    least, most = log(min(0.5, *ratios)), log(max(2, *ratios))
    scale = BARS_WIDTH / (most - least)
    level, bottom = LABEL_WIDTH - least * scale, TOP + PITCH * len(bars)
    shapes = [text(WIDTH / 2, 18, TITLE, "middle"), text(level, TOP - 10, "1x", "middle")]
    for index, bar in enumerate(bars):
        top = TOP + PITCH * index
        left, right = sorted([level, level + log(bar.ratio) * scale])
        baseline = top + THICKNESS - 2
        shapes += [
            text(LABEL_WIDTH - 8, baseline, bar.label, "end"),
            f'<rect x="{left:.0f}" y="{top}" width="{right - left:.0f}" height="{THICKNESS}" '
            f'fill="{COLOURS.get(bar.outcome, INK)}"/>',
            text(right + 6, baseline, f"{times(bar.ratio)} {bar.peer}"),
        ]
    shapes.append(f'<path d="M{level:.0f} {TOP - 6}V{bottom}" stroke="{INK}"/>')
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {bottom}" '
        f'font-family="sans-serif" font-size="13" fill="{INK}">'
    )
    return "\n".join([opening, f"<title>{TITLE}</title>", *shapes, "</svg>\n"])
