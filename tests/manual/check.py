"""Checks the README and the manual against the library: `check.py BUILD`.

BUILD is a CMake build directory in which the target test_support has been built. CC and CFLAGS
choose the compiler and add to its flags.

- A block of C with a main(void) is run, and must print the text block that follows it.
- Any other is a fragment. It becomes PAGE/HEADING.inc, which a test in this directory must include.
- A relative link must lead to a file, and to a heading if it names one.
- A loop_ or LOOP_ name must be in a public header, or be a setting of the build or the tests.
- Each of the library's own error codes must have a row in docs/errors.md.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pages import ROOT, Block, Page, read_pages

# Callbacks in the manual leave out the casts to void that would only distract.
WARNINGS = "-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wno-unused-parameter -Werror".split()
TIME_LIMIT = 60

NAME = re.compile(r"\b(?:loop|LOOP)_\w+")
COMMENT = re.compile(r"/\*.*?\*/", re.DOTALL)
SETTING = re.compile(
    r"""(?:option\(|set\((?=\w+\s[^)]*\bCACHE\b)|\$\{(?=\w+:?-)|(?:env|environment|environ\.get)\(["'])"""
    r"(LOOP_\w+)"
)


class Failure(Exception):
    """A command did not succeed."""


def check_links(pages: list[Page]) -> list[str]:
    faults = []
    for page in pages:
        for link in page.links():
            if re.match(r"[a-z]+:", link[1]):
                continue
            file, _, anchor = link[1].partition("#")
            target = page.path.parent / file if file else page.path
            names_heading = anchor and target.suffix == ".md"
            if not target.exists() or (names_heading and anchor not in Page(target).anchors()):
                faults.append(f"{page.path}:{page.line_at(link.start())}: broken link {link[1]}")
    return faults


def known_names() -> set[str]:
    names = {"loop__"}  # the private prefix may be spoken of, but no private name
    for header in ROOT.glob("include/**/*.h"):
        names.update(NAME.findall(COMMENT.sub("", header.read_text())))
    patterns = ("CMakeLists.txt", "src/cmake/*", "examples/**/CMakeLists.txt", "tests/**/*")
    for file in (file for pattern in patterns for file in ROOT.glob(pattern) if file.is_file()):
        names.update(SETTING.findall(file.read_text(errors="replace")))
    return names


def check_names(pages: list[Page]) -> list[str]:
    """A name that ends in an underscore, as in loop_file_*, stands for those that begin with it."""
    known = known_names()
    return [
        f"{page.path}:{page.line_at(name.start())}: no public header declares {name[0]}"
        for page in pages
        for name in NAME.finditer(page.text)
        if name[0] not in known
        and not (name[0].endswith("_") and any(other.startswith(name[0]) for other in known))
    ]


def check_error_codes() -> list[str]:
    codes = re.findall(r"#define (LOOP_E\w+) +2\d{4}\b", (ROOT / "include/loop.h").read_text())
    if not codes:
        return ["include/loop.h: found no error codes"]
    page = ROOT / "docs/errors.md"
    text = page.read_text()
    return [f"{page}: no row for {code}" for code in codes if f"| `-{code}` |" not in text]


def execute(command: list[str | Path]) -> str:
    """Runs a command in an empty directory, and returns its output."""
    with tempfile.TemporaryDirectory() as directory:
        try:
            done = subprocess.run(
                command,
                cwd=directory,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=TIME_LIMIT,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise Failure(f"{command[0]} did not end") from None
    if done.returncode != 0:
        raise Failure(f"{command[0]} gave {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout


class Workshop:
    """Compiles and runs code against one build, with its products in one directory."""

    def __init__(self, build: Path, work: Path) -> None:
        self.build = build
        self.work = work

    def compile(self, program: Path, arguments: list[str | Path]) -> None:
        compiler = shlex.split(f"{os.environ.get('CC', 'cc')} {os.environ.get('CFLAGS', '')}")
        library = [f"-I{ROOT}/include", self.build / "libloop.a", "-pthread", "-ldl"]
        execute([*compiler, "-std=c11", *WARNINGS, "-o", program, *arguments, *library])

    def check_program(self, block: Block) -> list[str]:
        place = f"{block.path}:{block.line}"
        if block.output is None:
            return [f"{place}: no text block follows this program"]
        source = block.write(self.work)
        try:
            self.compile(source.with_suffix(""), [source])
            output = execute([source.with_suffix("")])
        except Failure as failure:
            return [f"{place}: {failure}"]
        return [] if output == block.output else [f"{place}: this program prints\n{output}"]

    def check_test(self, source: Path) -> list[str]:
        program = self.work / f"{source.stem}_test"
        flags = ["-D_GNU_SOURCE", "-MMD", f"-I{self.work}", f"-I{ROOT}/tests"]
        support = [self.build / "tests/libtest_support.a", "-lcmocka"]
        if "adapters/openssl.h" in source.read_text():
            support += ["-lssl", "-lcrypto"]
        try:
            self.compile(program, [*flags, source, *support])
            execute([program])
        except Failure as failure:
            return [f"{source}: {failure}"]
        return []

    def was_included(self, block: Block) -> bool:
        """Asks the compiler's lists of what it read, so an #include that is disabled is none."""
        return any(f"/{block.name}.inc" in file.read_text() for file in self.work.glob("*.d"))


def check_code(pages: list[Page], tests: list[Path], build: Path) -> list[str]:
    blocks = [block for page in pages for block in page.blocks()]
    fragments = [block for block in blocks if not block.is_program]
    with tempfile.TemporaryDirectory() as work, ThreadPoolExecutor(os.cpu_count()) as pool:
        workshop = Workshop(build, Path(work))
        for block in fragments:
            block.write(workshop.work)
        runs = [pool.submit(workshop.check_test, test) for test in tests]
        runs += [pool.submit(workshop.check_program, block) for block in blocks if block.is_program]
        faults = [fault for run in runs for fault in run.result()]
        return faults + [
            f'{block.path}:{block.line}: no test includes "{block.name}.inc"'
            for block in fragments
            if not workshop.was_included(block)
        ]


def check(root: Path, build: Path) -> list[str]:
    """Returns the faults of the pages and the tests under root."""
    pages = read_pages(root)
    tests = sorted(root.glob("tests/manual/*.c"))
    faults = check_links(pages) + check_names(pages) + check_error_codes()
    return faults + check_code(pages, tests, build)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    sys.exit("\n".join(check(ROOT, Path(sys.argv[1]).resolve())) or 0)
