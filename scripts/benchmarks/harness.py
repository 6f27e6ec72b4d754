"""What the cases share: a way to declare one, to run programs and to report figures."""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
HOTSTACK = str(BUILD / "hotstack")


@dataclass
class Report:
    missed: list[str] = field(default_factory=list)

    def figure(self, what: str, value: float, unit: str = "", *,
               at_most: float | None = None, at_least: float | None = None) -> None:
        goal = ""
        if at_most is not None or at_least is not None:
            met = (at_most is None or value <= at_most) and (at_least is None or value >= at_least)
            goal = f"at most {at_most:g}" if at_most is not None else f"at least {at_least:g}"
            goal += ": met" if met else ": MISSED"
            if not met:
                self.missed.append(what)
        digits = 0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2
        print(f"  {what:58}{value:9.{digits}f} {unit:8}{goal}".rstrip(), flush=True)


Case = Callable[[Report], None]
CASES: dict[str, Case] = {}


def case(function: Case) -> Case:
    """Declares a case. Its docstring is its one-line heading."""
    CASES[function.__name__.replace("_", "-")] = function
    return function


@dataclass
class Run:
    out: str
    seconds: float
    cpu_seconds: float  # with the children that it waited for
    megabytes: float  # the peak resident size of the largest of these processes


def run(*command: object, check: bool = True) -> Run:
    """Runs a program to its end, and measures it."""
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err, \
            tempfile.NamedTemporaryFile() as peak:
        # A child's peak memory starts from that of its parent, which must therefore be small.
        words = ["time", "-q", "-f", "%M", "-o", peak.name, *map(str, command)]
        start = time.monotonic()
        process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        err.seek(0)
        if check and process.returncode != 0:
            raise RuntimeError(f"{command} failed: {err.read().decode(errors='replace')}")
        return Run(out.read().decode(errors="replace"), seconds, usage.ru_utime + usage.ru_stime,
                   int(peak.read()) / 1024)


@contextmanager
def started(*command: object) -> Iterator["subprocess.Popen[str]"]:
    """Runs a program, with pipes to and from it, for as long as the block lasts."""
    with subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def ask(process: "subprocess.Popen[str]", command: str = "") -> list[str]:
    """Sends a line, if there is one, and returns the words of the next line that comes back."""
    assert process.stdin and process.stdout
    if command:
        print(command, file=process.stdin, flush=True)
    return process.stdout.readline().split()


def await_ready(process: "subprocess.Popen[str]") -> None:
    if ask(process)[:1] != ["ready"]:
        raise RuntimeError(f"{process.args!r} did not start")


@contextmanager
def ready(*command: object) -> Iterator["subprocess.Popen[str]"]:
    """As `started`, once the program has said that it is ready."""
    with started(*command) as process:
        await_ready(process)
        yield process


def target(name: str, *arguments: object) -> AbstractContextManager["subprocess.Popen[str]"]:
    """The same for a program of tests/targets."""
    return ready(BUILD / "targets" / name, *arguments)


def folded(text: str) -> dict[str, int]:
    return {stack: int(count) for stack, _, count in
            (line.rpartition(" ") for line in text.splitlines())}
