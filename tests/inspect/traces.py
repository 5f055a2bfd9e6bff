"""Has record.c make traces for the scripts here, which get that program as their argument."""

import os
import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

DIRECTORY = tempfile.TemporaryDirectory()

# What becomes of the labels of the scenario `hostile`. Each bad byte is replaced.
HOSTILE_LABELS = [
    "</script><script>document.title = 'taken'</script><!--",
    "<img src=x onerror=\"document.title = 'taken'\"> &amp; \\\" '",
    "tab\t line\n escape\x1b \x7f \u2028 \U0001f375",
    " ".join("\ufffd" * count for count in (1, 2, 3, 4, 2)),
    "",
]


def record(scenario: str, ending: str) -> Path:
    path = Path(DIRECTORY.name) / f"{scenario}.{ending}"
    emulator = shlex.split(os.environ.get("LOOP_TEST_EMULATOR", ""))
    if not path.exists():
        subprocess.run([*emulator, sys.argv[1], scenario, path], check=True, timeout=50)
    return path


def main() -> None:
    with DIRECTORY:
        unittest.main(argv=[sys.argv[0], *sys.argv[2:]])
