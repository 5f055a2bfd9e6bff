"""Draws libloop's lead over the best peer as bars, in colours that suit light and dark pages."""

from dataclasses import dataclass
from html import escape

INK, AHEAD, BEHIND = "#767d86", "#2f81f7", "#db6d28"
WIDTH, LABEL_WIDTH, LONGEST_BAR, TOP, PITCH, THICKNESS = 720, 250, 360, 50, 24, 14
TITLE = "How many times faster libloop is than the fastest peer"


@dataclass(frozen=True)
class Bar:
    label: str
    peer: str
    ratio: float


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def draw(bars: list[Bar]) -> str:
    scale = LONGEST_BAR / max(1, *(bar.ratio for bar in bars))
    level, bottom = LABEL_WIDTH + scale, TOP + PITCH * len(bars)
    shapes = [text(WIDTH / 2, 18, TITLE, "middle"), text(level, TOP - 10, "1x", "middle")]
    for index, bar in enumerate(bars):
        top, length = TOP + PITCH * index, bar.ratio * scale
        baseline = top + THICKNESS - 2
        shapes += [
            text(LABEL_WIDTH - 8, baseline, bar.label, "end"),
            f'<rect x="{LABEL_WIDTH}" y="{top}" width="{length:.0f}" height="{THICKNESS}" '
            f'fill="{AHEAD if round(bar.ratio, 1) >= 1 else BEHIND}"/>',
            text(max(LABEL_WIDTH + length, level) + 6, baseline, f"{bar.ratio:.1f}x {bar.peer}"),
        ]
    shapes.append(f'<path d="M{level:.0f} {TOP - 6}V{bottom}" stroke="{INK}"/>')
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {bottom}" '
        f'font-family="sans-serif" font-size="13" font-weight="600" fill="{INK}">'
    )
    return "\n".join([opening, f"<title>{TITLE}</title>", *shapes, "</svg>\n"])
