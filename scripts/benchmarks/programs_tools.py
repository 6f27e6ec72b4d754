"""Four ways to sample the running threads of a process and its descendants.

Each gives user stacks, innermost frame first, without inlined calls, and with "" for a frame that
it could not name."""

import random
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from typing import Any

from harness import run
from programs_processes import family, is_io_worker, send, state, threads
from runtimes import stacks_of
from sampling import recorded

Stack = list[str]
Pair = tuple[Stack, Stack]  # a peer's and hotstack's, of one stop

RATE = 199
MAX_DEPTH = 1024
# What hotstack shows for a frame whose function it does not know.
PLACEHOLDERS = {"[generated code]", "[compiled Java]", "[freed Java code]", "[unknown]",
                "[WebAssembly]"}


def shown(frames: list[Any]) -> Stack:
    return ["" if frame["kind"] == "unnamed" or frame["function"] in PLACEHOLDERS
            else frame["function"]
            for frame in frames if frame["kind"] != "kernel" and not frame["inlined"]]


def hotstack(pid: int, seconds: float, running: bool = True) -> Iterator[Stack]:
    profile = recorded(pid, "--children", "-d", seconds, "-r", RATE, "--max-depth", MAX_DEPTH)[1]
    states = [state for thread in profile["threads"] for state in thread["runs"]["state"]]
    for (count, end, frames), how in zip(stacks_of(profile), states):
        if (how == "running") == running and end != "kernel_only":  # such as io_uring's threads
            yield from count * [shown(frames)]


def hotstack_beside(tid: int) -> Stack:
    """Of a thread that is stopped for a peer."""
    profile = recorded("dump", tid, "--thread", f"^{tid}$", "--max-depth", MAX_DEPTH)[1]
    profile["threads"] = [thread for thread in profile["threads"] if thread["tid"] == tid]
    return next(shown(frames) for _, _, frames in stacks_of(profile))


def perf(pid: int, seconds: float) -> Iterator[Stack]:
    """It copies as much of each stack as it can: the default of 8 KB cuts many."""
    with tempfile.TemporaryDirectory() as folder:
        for tries_left in reversed(range(5)):
            try:
                run("perf", "record", "-e", "cpu-clock", "-F", RATE, "--call-graph", "dwarf,65528",
                    "-N", "-B", "--no-bpf-event", "-o", f"{folder}/data",
                    "-p", ",".join(map(str, family(pid))), "--", "sleep", seconds)
                break
            except RuntimeError:  # perf gives up if a process ends while it starts
                if tries_left == 0:
                    raise
        script = run("perf", "script", "-i", f"{folder}/data", "-F", "tid,ip,sym", "--no-inline",
                     "--max-stack", MAX_DEPTH).out
    for sample in filter(str.strip, script.split("\n\n")):
        frames = re.findall(r"^\t *([0-9a-f]+) (.*)", sample, re.MULTILINE)
        yield ["" if name == "[unknown]" else name
               for address, name in frames if int(address, 16) < 1 << 47]


def running_thread(pids: list[int]) -> tuple[int, int] | None:
    """The process and id of a thread that is running at this moment, chosen by chance."""
    candidates = [(pid, tid) for pid in pids for tid in threads(pid) if not is_io_worker(tid)]
    random.shuffle(candidates)
    return next(((pid, tid) for pid, tid in candidates if state(tid) == "R"), None)


def await_running(pids: list[int]) -> tuple[int, int] | None:
    """Lets the processes get on for a moment, and then waits briefly for a running thread."""
    for _ in range(20):
        time.sleep(random.uniform(0.002, 0.01))
        if found := running_thread(pids):
            return found
    return None


def eu_stack(pid: int, seconds: float) -> Iterator[Pair]:
    """The thread is stopped first, or it could be asleep by the time that eu-stack has started."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if not (found := await_running(family(pid))):
            continue
        tid = found[1]
        send(tid, signal.SIGSTOP)
        try:
            while state(tid) == "R":
                time.sleep(0.001)
            if state(tid) != "T":
                continue
            text = run("env", "-u", "DEBUGINFOD_URLS", "eu-stack", "-1", "-n", MAX_DEPTH, "-p", tid,
                       check=False).out
            ours = hotstack_beside(tid)
        finally:
            send(tid, signal.SIGCONT)
        yield re.findall(r"^#\d+ +0x[0-9a-f]+ ?(.*)", text, re.MULTILINE), ours


GDB_SETTINGS = [
    "set debuginfod enabled off", "set auto-load python-scripts off", "set width 0", "set height 0",
    "set confirm off", "set print frame-arguments none", "set backtrace past-main on",
    "set backtrace past-entry on", f"set backtrace limit {MAX_DEPTH}",
    "handle all nostop noprint pass", "handle SIGSTOP stop print nopass"]
SAY_THREAD = "python print('tid=%d' % gdb.selected_thread().ptid[1])"


def gdb_stack(text: str) -> Stack:
    stack: Stack = []
    for address, name in re.findall(r"#\d+ +(0x[0-9a-f]+ in )?(.*?)(?: \(.*)?$",
                                    text[text.rfind("#0 "):], re.MULTILINE):
        if stack and not address and name != "<signal handler called>":
            stack.pop()  # it was inlined into this one
        stack.append("" if name == "??" else name)
    return stack


def gdb(pid: int, seconds: float) -> Iterator[Pair]:
    """It stays attached to one process at a time. Only the time after attaching counts."""
    settings = [word for setting in GDB_SETTINGS for word in ("-iex", setting)]
    with subprocess.Popen(["gdb", "-q", "-nx", *settings], stdin=subprocess.PIPE, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                          errors="replace") as debugger:
        def tell(*commands: str) -> None:
            print(*commands, r"echo \nfinished\n", sep="\n", file=debugger.stdin, flush=True)

        def answer() -> str:
            assert debugger.stdout
            lines: list[str] = []
            while (line := debugger.stdout.readline()) != "finished\n":
                if not line:
                    raise RuntimeError(f"gdb ended: {lines[-5:]}")
                lines.append(line)
            return "".join(lines)

        while seconds > 0:
            if not (first := await_running(family(pid))):
                raise RuntimeError("the program is idle")
            tell(f"attach {first[0]}")
            answer()
            deadline = time.monotonic() + seconds
            found: tuple[int, int] | None = first
            while found and time.monotonic() < deadline:
                tell("continue", SAY_THREAD, "backtrace")
                try:
                    found = await_running([first[0]])
                finally:
                    send((found or first)[1], signal.SIGSTOP)
                text = answer()
                if found and "SIGSTOP" in text and (tid := re.search(r"tid=(\d+)", text)):
                    yield gdb_stack(text), hotstack_beside(int(tid[1]))
            seconds = deadline - time.monotonic()
            tell("detach")
            answer()
