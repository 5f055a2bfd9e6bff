"""Reads the README and the manual: their code blocks, headings and links.

Run as `pages.py DIRECTORY`, it writes the fragments there, for tools that read the tests.
"""

import re
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

FENCED = re.compile(r"^( *)```(\S*)[^\n]*\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
HEADING = re.compile(r"^#+ +(.*)$", re.MULTILINE)
CODE_SPAN = re.compile(r"`[^`]*`")
LINK = re.compile(r"(?:\]\(|^\[[^\]]+\]: *)([^)\s]+)", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    """A block of C. It is named PAGE/HEADING, with -2 and so on for later ones there."""

    name: str
    path: Path
    line: int  # of its first line of code
    code: str
    output: str | None  # the next block, if that is text and under the same heading

    @property
    def is_program(self) -> bool:
        return re.search(r"^int main\(void\)", self.code, re.MULTILINE) is not None

    def write(self, directory: Path) -> Path:
        """Writes it so that the compiler's messages point into the page."""
        file = directory / (self.name + (".c" if self.is_program else ".inc"))
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f'#line {self.line} "{self.path}"\n{self.code}')
        return file


def anchor_of(heading: str) -> str:
    return re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")


def blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\n]", " ", match[0])


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.text = path.read_text()
        self.prose = FENCED.sub(blank, self.text)  # offsets are the same in both

    def line_at(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1

    def anchors(self) -> set[str]:
        counts = Counter(map(anchor_of, HEADING.findall(self.prose)))
        return {f"{name}-{n}" if n else name for name in counts for n in range(counts[name])}

    def links(self) -> list[re.Match[str]]:
        return list(LINK.finditer(CODE_SPAN.sub(blank, self.prose)))

    def blocks(self) -> list[Block]:
        fences = list(FENCED.finditer(self.text))
        headings = [["top", *HEADING.findall(self.prose, 0, f.start())][-1] for f in fences]
        seen: Counter[str] = Counter()
        blocks = []
        for i, fence in enumerate(fences):
            if fence[2] != "c":
                continue
            name = f"{self.path.stem}/{anchor_of(headings[i])}"
            seen[name] += 1
            if seen[name] > 1:
                name += f"-{seen[name]}"
            has_output = headings[i + 1 : i + 2] == [headings[i]] and fences[i + 1][2] == "text"
            output = fences[i + 1][3] if has_output else None
            blocks.append(Block(name, self.path, self.line_at(fence.start(3)), fence[3], output))
        return blocks


def read_pages(root: Path) -> list[Page]:
    return [Page(path) for path in [root / "README.md", *sorted(root.glob("docs/*.md"))]]


if __name__ == "__main__":
    for page in read_pages(ROOT):
        for block in page.blocks():
            block.write(Path(sys.argv[1]))
