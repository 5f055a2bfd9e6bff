"""Commands that show libloop's coroutines in gdb, in a live process or a core file.

    (gdb) source PREFIX/share/libloop/libloop-gdb.py
    (gdb) info coroutines
    (gdb) coroutine all

They only read memory. The types come from the few files of the library that are always compiled
with debug information: see src/cmake/library.cmake.
"""

from __future__ import annotations

import functools
import json
from collections import defaultdict
from contextlib import contextmanager, suppress
from typing import Any, Iterator

import gdb
import gdb.unwinder

MOST_AWAITED_SHOWN = 5

# Where glibc's ucontext_t keeps each register that a call preserves.
UCONTEXT_REGISTERS = {
    "i386:x86-64": dict(r12=4, r13=5, r14=6, r15=7, rbp=10, rbx=11, rsp=15, rip=16),
    "i386": dict(edi=4, esi=5, ebp=6, esp=7, ebx=8, eip=14),
}


# ---- The library's types ----

# In the amalgamation, the name of a file's own struct begins with the path of that file.
AMALGAMATION_PREFIXES = (
    "coroutine_switch_aarch64",
    "coroutine_switch_x86_64",
    "inspect_labels",
    "stream_read",
)


def file_of(function: str) -> gdb.Block:
    """Types are looked up in one file of the library, since the program may use the same names."""
    symbol = gdb.lookup_global_symbol(function)
    if symbol is None or symbol.symtab is None:
        raise gdb.GdbError(
            f"There is no debug information for {function}. Either the program does not use "
            "coroutines, or it has not been started, or libloop has been stripped."
        )
    return symbol.symtab.static_block()


@functools.lru_cache(maxsize=None)
def pointer_type(struct: str, function: str) -> gdb.Type:
    file = file_of(function)
    for prefix in AMALGAMATION_PREFIXES:
        if symbol := gdb.lookup_symbol(f"{prefix}__{struct}", file, gdb.SYMBOL_STRUCT_DOMAIN)[0]:
            return symbol.type.pointer()
    return gdb.lookup_type(f"struct {struct}", file).pointer()


def cast(address: gdb.Value | int, struct: str, function: str = "loop_spawn") -> gdb.Value:
    return gdb.Value(int(address)).cast(pointer_type(struct, function))


@functools.lru_cache(maxsize=None)
def constant(name: str) -> int:
    return int(gdb.lookup_symbol(name, file_of("loop_spawn"))[0].value())


def function_name(pointer: gdb.Value) -> str:
    found = gdb.execute(f"info symbol {int(pointer)}", to_string=True)
    return hex(int(pointer)) if found.startswith("No symbol") else found.split(" in section")[0]


# ---- A loop's objects ----


class Loop:
    """An object is known by its address, and is shown with the number that loop_dump prints."""

    def __init__(self, pointer: gdb.Value) -> None:
        self.state = cast(pointer, "loop_t")
        self.ids = dict(self.objects())
        self.labels = dict(self.read_labels())
        self.coroutines: dict[int, gdb.Value] = {}
        self.awaited: dict[int, list[int]] = defaultdict(list)
        futures = [address for address in self.ids if self.is_future(address)]
        for address in futures:
            if self.activity(address) == "a coroutine":
                self.coroutines[address] = cast(address, "loop__coroutine_future")["coroutine"]
        if not all(coroutine["fn"] for coroutine in self.coroutines.values()):
            raise gdb.GdbError(
                "This core file lacks the coroutines' stacks. gcore may skip memory that holds "
                "guard pages: attach to the process instead, or have the kernel write the file."
            )
        for address in futures:
            self.link(address)

    def objects(self) -> Iterator[tuple[int, int]]:
        """Yields the address and the id of each object."""
        slots = self.state["slots"]
        size, per_page = constant("LOOP__SMALL_SLOT"), constant("LOOP__PAGE_SLOTS")
        for number in range(int(slots["page_count"])):
            page = slots["directory"][number]["page"]
            stride = 2 if page["large"] else 1
            for index in range(stride, per_page if page["used"] else 0, stride):
                address = int(page) + index * size
                header = cast(address, "loop__object")
                if header["tag"]:
                    yield address, int(header["generation"]) << 32 | number * per_page + index

    def read_labels(self) -> Iterator[tuple[int, str]]:
        layer = self.state["layer_by_key"][constant("LOOP__INSPECT_LAYER")]
        if not layer:
            return
        table = cast(layer, "loop__inspector", "loop_label")["labels"]
        first = table["first"].type.range()[1] + 1
        for index in range(first + int(table["splits"])):
            if index < first:
                entry = table["first"][index]
            else:
                segment = (index // first).bit_length() - 1
                entry = table["segments"][segment][index - (first << segment)]
            while entry:
                text = cast(entry, "label", "loop_label")["text"][0].address
                yield int(entry["key"]), text.string("utf-8", "replace")
                entry = entry["next"]

    def link(self, address: int) -> None:
        """Notes what a future waits for, and which future waits for it."""
        future = cast(address, "loop__future")
        if address in self.coroutines:
            awaited = self.coroutines[address]["awaited"]
            self.awaited[address] += [int(awaited)] if awaited else []
        elif self.activity(address) and self.is_waiter(future):
            awaited = cast(address, "loop__waiter", "loop__waiter_describe")["awaited"]
            self.awaited[address] += [int(awaited)] if int(awaited) in self.ids else []
        elif self.activity(address) == "reading":
            self.awaited[address].append(int(cast(address, "read", "loop_read")["stream"]))

        # A timeout or a combinator takes a future with a pointer into its own slot.
        context = int(future["context"]) if future["node"]["run"] else 0
        offset = (context - address) % constant("LOOP__SMALL_SLOT")
        for consumer in (context - offset, context - offset - constant("LOOP__SMALL_SLOT")):
            if consumer in self.ids:
                if self.activity(address):
                    self.awaited[consumer].append(address)
                break

    @staticmethod
    def is_waiter(future: gdb.Value) -> bool:
        describe = gdb.lookup_global_symbol("loop__waiter_describe")
        return bool(describe) and future["operation"]["describe"] == describe.value().address

    def is_future(self, address: int) -> bool:
        return int(cast(address, "loop__object")["tag"]) == constant("LOOP__FUTURE_TAG")

    def activity(self, address: int) -> str:
        """Returns what a pending future is doing, or "" for any other object."""
        future = cast(address, "loop__future")
        if not self.is_future(address) or future["state"]["settled"]:
            return ""
        return str(future["operation"]["name"].string())

    def number(self, address: int) -> int:
        return self.ids[address] & 0xFFFFFFFF

    def title(self, address: int) -> str:
        kind = self.state["kinds"][int(cast(address, "loop__object")["tag"])]["name"].string()
        name = self.activity(address)
        if address in self.coroutines:
            function = self.coroutines[address]["fn"]
            kind = "coroutine"
            name = self.labels.get(~int(function) % 2**64) or function_name(function)
        name = self.labels.get(self.ids[address], name)
        quoted = f" {json.dumps(name, ensure_ascii=not name.isprintable())}" if name else ""
        return f"{kind} #{self.number(address)}{quoted}"

    def is_running(self, address: int) -> bool:
        layer = self.state["layer_by_key"][constant("LOOP__FUTURE_LAYER")]
        running = cast(layer, "loop__futures")["running"]
        return int(running) == int(self.coroutines[address]["activation"].address)

    def describe(self, address: int) -> list[str]:
        if self.is_running(address):
            return [f"{self.title(address)}, running"]
        if not any(self.activity(each) for each in self.awaited[address]):
            return [f"{self.title(address)}, queued to run"]
        return [self.title(address), *self.describe_awaited(address, 1)]

    def describe_awaited(self, address: int, depth: int) -> Iterator[str]:
        """Another coroutine has lines of its own, so the chain stops there."""
        awaited = self.awaited[address]
        for each in awaited[:MOST_AWAITED_SHOWN]:
            yield f"{'  ' * depth}awaits {self.title(each)}"
            if each not in self.coroutines and self.is_future(each) and depth < MOST_AWAITED_SHOWN:
                yield from self.describe_awaited(each, depth + 1)
        if len(awaited) > MOST_AWAITED_SHOWN:
            yield f"{'  ' * depth}awaits {len(awaited) - MOST_AWAITED_SHOWN} more"


def running_loop() -> gdb.Value | None:
    """gdb cannot read thread-local storage with every libc."""
    try:
        return gdb.parse_and_eval("*(void **)&loop__current") or None
    except gdb.error:
        return loop_on_stack()


def loop_on_stack() -> gdb.Value | None:
    """Returns the innermost loop_t * that the selected thread's frames have as a variable."""
    frame = gdb.newest_frame()
    while frame is not None:
        with suppress(RuntimeError):  # no debug information, or optimised out
            for symbol in frame.block():
                if str(symbol.type) == "loop_t *" and symbol.value(frame):
                    return symbol.value(frame)
        frame = frame.older()
    return None


def find_loop() -> gdb.Value:
    """A loop that is running comes first, and the selected thread before the others."""
    if gdb.selected_thread() is None:
        raise gdb.GdbError("There is no process or core file.")
    with keeping_selection():
        threads = [gdb.selected_thread(), *gdb.selected_inferior().threads()]
        for find in (running_loop, loop_on_stack):
            for thread in threads:
                thread.switch()
                if loop := find():
                    return gdb.Value(int(loop))
    raise gdb.GdbError("No loop was found. Name one: info coroutines EXPRESSION")


@contextmanager
def keeping_selection() -> Iterator[None]:
    thread, level = gdb.selected_thread(), gdb.selected_frame().level()
    try:
        yield
    finally:
        thread.switch()
        gdb.invalidate_cached_frames()
        gdb.execute(f"select-frame level {level}")


# ---- A suspended coroutine's stack ----


def saved_registers(coroutine: gdb.Value) -> dict[str, int]:
    """Returns the registers as they will be when the coroutine's switch returns."""
    context = coroutine["fiber"]["inside"]
    machine = gdb.selected_frame().architecture().name()
    if "stack_pointer" not in [field.name for field in context.type.fields()]:
        if machine not in UCONTEXT_REGISTERS:
            raise gdb.GdbError(f"A coroutine's stack cannot be read on {machine}.")
        saved = context["registers"]["uc_mcontext"]["gregs"]
        return {name: int(saved[place]) for name, place in UCONTEXT_REGISTERS[machine].items()}

    frame = cast(context["stack_pointer"], "frame", "loop__context_init")
    if machine == "aarch64":
        registers = {f"x{21 + i}": int(frame["x21_to_x28"][i]) for i in range(8)}
        fields = dict(x19="x19", x20="x20", x29="frame_pointer", x30="resume_at", pc="resume_at")
        registers["sp"] = int(frame + 1)
    else:
        registers = {"rsp": int(frame + 1)}
        fields = {name: name for name in "r12 r13 r14 r15 rbx rbp".split()} | {"rip": "resume_at"}
    return registers | {name: int(frame[field]) for name, field in fields.items()}


class FrameId:
    def __init__(self, sp: gdb.Value, pc: gdb.Value) -> None:
        self.sp, self.pc = sp, pc


class CoroutineUnwinder(gdb.unwinder.Unwinder):
    """A core file's registers cannot be changed. So this tells gdb that the thread's innermost
    function was called from the place where the coroutine is suspended."""

    def __init__(self) -> None:
        super().__init__("libloop coroutine")
        self.registers: dict[str, int] = {}
        self.level = 0

    def __call__(self, frame: Any) -> Any:
        if not self.registers or frame.level() != self.level:
            return None
        # gdb stops at a caller whose frame is below its callee's, so this one claims address 0.
        sp, pc = map(frame.read_register, ("sp", "pc"))
        caller = frame.create_unwind_info(FrameId(gdb.Value(0).cast(sp.type), pc))
        for name, number in self.registers.items():
            caller.add_saved_register(name, gdb.Value(number).cast(frame.read_register(name).type))
        return caller


UNWINDER = CoroutineUnwinder()


def run_on_stack(coroutine: gdb.Value, command: str) -> None:
    innermost = gdb.newest_frame()
    while innermost.type() == gdb.INLINE_FRAME:
        innermost = innermost.older()
    with keeping_selection(), gdb.with_parameter("backtrace past-main", True):
        UNWINDER.level, UNWINDER.registers = innermost.level(), saved_registers(coroutine)
        try:
            gdb.invalidate_cached_frames()
            gdb.execute(f"select-frame level {UNWINDER.level + 1}")
            count, frame = 0, gdb.selected_frame()
            while frame is not None:
                count, frame = count + 1, frame.older()
            gdb.execute(command or f"backtrace -{count}")
        finally:
            UNWINDER.registers = {}


def run_on_thread(loop: Loop, command: str) -> None:
    with keeping_selection():
        for thread in gdb.selected_inferior().threads():
            thread.switch()
            if int(running_loop() or 0) == int(loop.state):
                gdb.execute(command or "backtrace")
                return
    print("It is running another loop; see the threads' backtraces.")


# ---- The commands ----


class InfoCoroutines(gdb.Command):
    """List a libloop loop's coroutines, and what each one awaits.
    Usage: info coroutines [LOOP]

    LOOP is an expression for a loop_t *, and the coroutine command then uses it too.
    Without it, the loop is one that is running, or else one that a variable on a stack points to."""

    named: int | None = None

    def __init__(self) -> None:
        super().__init__("info coroutines", gdb.COMMAND_STATUS, gdb.COMPLETE_EXPRESSION)

    def invoke(self, argument: str, from_tty: bool) -> None:
        InfoCoroutines.named = int(gdb.parse_and_eval(argument)) if argument else None
        loop = chosen_loop()
        for address in loop.coroutines:
            print("\n".join(loop.describe(address)))
        if not loop.coroutines:
            print("The loop has no coroutines.")


def chosen_loop() -> Loop:
    pointer_type.cache_clear()  # the program may have been rebuilt
    constant.cache_clear()
    return Loop(find_loop() if InfoCoroutines.named is None else gdb.Value(InfoCoroutines.named))


class Coroutine(gdb.Command):
    """Print the backtrace of a libloop coroutine, or run a command on its stack.
    Usage: coroutine NUMBER|all [COMMAND]

    NUMBER is as "info coroutines" prints it. For example:
      coroutine 70
      coroutine 70 frame apply level 2 info locals"""

    def __init__(self) -> None:
        super().__init__("coroutine", gdb.COMMAND_STACK)

    def invoke(self, argument: str, from_tty: bool) -> None:
        wanted, _, command = argument.strip().lstrip("#").partition(" ")
        if not wanted:
            raise gdb.GdbError("Usage: coroutine NUMBER|all [COMMAND]")
        loop = chosen_loop()
        chosen = [each for each in loop.coroutines if wanted in ("all", str(loop.number(each)))]
        if not chosen:
            raise gdb.GdbError(f'There is no coroutine {wanted}. See "info coroutines".')
        for address in chosen:
            print("\n".join(loop.describe(address)))
            if loop.is_running(address):
                run_on_thread(loop, command)
            else:
                run_on_stack(loop.coroutines[address], command)
            print()


gdb.unwinder.register_unwinder(None, UNWINDER, replace=True)
InfoCoroutines()
Coroutine()
