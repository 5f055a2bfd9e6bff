"""The gdb script, in real gdb, on deadlock.c: gdb_test.py PROGRAM SCRIPT."""

import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROGRAM, SCRIPT = sys.argv[1:3]

WAITING = """\
coroutine "first waiter"
  awaits future "receiving from a channel"
    awaits channel "orders"
coroutine "waiter"
  awaits future "receiving from a channel"
    awaits channel "orders"
coroutine "impatient"
  awaits future "an operation with a timeout"
    awaits future "loop_race"
      awaits future "waiting for an event"
        awaits event
      awaits future "sleep"
coroutine "reader"
  awaits future "reading"
    awaits stream "supplier"
coroutine "the\\nmanager"
  awaits coroutine "first waiter"
"""


def gdb(*commands: str, core: str | None = None) -> list[str]:
    """Returns what each command prints."""
    words = ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", "-x", SCRIPT, PROGRAM]
    words += [core] if core else []
    for command in commands:
        words += ["-ex", "echo @@\\n", "-ex", command]
    done = subprocess.run(
        words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=50, check=False
    )
    return done.stdout.split("@@\n")[1:]


def without_numbers(text: str) -> str:
    return re.sub(r" #\d+", "", text)


def frames(text: str) -> list[str]:
    """The functions of a backtrace, less those that depend on how the stacks are switched."""
    names = re.findall(r"^#\d+ +(?:0x\w+ in )?(\w+) \(", text, re.MULTILINE)
    return [name for name in names if name in ("next_order", "waiter", "crasher", "end", "main")]


def reason_to_skip() -> str | None:
    if not shutil.which("gdb"):
        return "gdb is not on the PATH"
    if os.environ.get("LOOP_TEST_EMULATOR"):
        return "the tests run under an emulator"
    probe = ["gdb", "-nx", "-batch", "-ex", "python print(6 * 7)", "-ex", "starti", PROGRAM]
    said = subprocess.run(probe, capture_output=True, text=True, timeout=50, check=False)
    if not said.stdout.startswith("42"):
        return "this gdb has no Python"
    return "gdb may not trace a process here" if said.returncode else None


class Gdb(unittest.TestCase):
    def check_stacks(self, before: list[str], core: str | None = None) -> None:
        *_, own, listing, stacks, missing, own_again = gdb(
            *before, "backtrace", "info coroutines", "coroutine all", "coroutine 1", "backtrace",
            core=core,
        )
        self.assertEqual(without_numbers(listing), WAITING + 'coroutine "crasher", queued to run\n')
        first, second = stacks.split("\n\n")[:2]
        for stack, table in ((first, 41), (second, 42)):
            self.assertEqual(frames(stack), ["next_order", "waiter"])
            self.assertIn(f"table={table})", stack)
        self.assertNotRegex(stacks, "Python Exception|corrupt stack")
        self.assertIn("There is no coroutine 1.", missing)
        self.assertEqual(frames(own), ["end", "main"])
        self.assertEqual(own_again, own)

    def test_a_live_process(self) -> None:
        self.check_stacks(["run"])

    def test_a_core_file(self) -> None:
        pattern = Path("/proc/sys/kernel/core_pattern")
        _, most = resource.getrlimit(resource.RLIMIT_CORE)
        if most == 0 or not pattern.exists() or re.search("[|/@]", pattern.read_text()):
            self.skipTest("core files do not go to the current directory")
        with tempfile.TemporaryDirectory() as directory:
            subprocess.run(
                [os.path.abspath(PROGRAM)], cwd=directory, timeout=50, check=False,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (most, most)),
            )
            (core,) = Path(directory).iterdir()
            self.check_stacks([], core=str(core))

    def test_a_file_from_gcore_is_read_or_is_refused_with_the_reason(self) -> None:
        with tempfile.TemporaryDirectory() as directory:
            gdb("run returned", f"generate-core-file {directory}/core")
            _, listing = gdb("frame function main", "info coroutines loop", core=f"{directory}/core")
        if "lacks the coroutines' stacks" not in listing:
            self.assertEqual(without_numbers(listing), WAITING)

    def test_a_running_coroutine_and_a_command_on_a_stack(self) -> None:
        _, listing, stacks, variables = gdb(
            "run coroutine", "info coroutines", "coroutine all", "coroutine all backtrace full"
        )
        self.assertEqual(without_numbers(listing), WAITING + 'coroutine "crasher", running\n')
        self.assertEqual(frames(stacks.split('"crasher", running')[1]), ["crasher"])
        self.assertIn("order = 0", variables)

    def test_a_loop_that_is_not_running_is_found_or_can_be_named(self) -> None:
        first = "gdb.execute('info coroutines loop', to_string=True).split()[1]"
        early, _, too_early, _, found, _, named, stack = gdb(
            "info coroutines", "starti returned", "info coroutines", "continue", "info coroutines",
            "frame function main", "info coroutines loop", f"python gdb.execute('coroutine ' + {first})",
        )
        self.assertIn("There is no process", early)
        self.assertIn("No loop was found", too_early)
        self.assertEqual((without_numbers(found), named), (WAITING, found))
        self.assertEqual(frames(stack), ["next_order", "waiter"])


if reason := reason_to_skip():
    print(f"Skipped: {reason}")
    sys.exit(77)
unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
