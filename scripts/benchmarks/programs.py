"""Whole and named stacks of real programs, beside eu-stack, gdb and perf.

One rule judges all four tools, and it does not ask a tool what it thinks of its own stack.

- A sample is the user stack of a thread that was running, in any of the program's processes. perf
  sees no others, and sleepers, which are many, would hide the failures.
- It is complete if it holds a function with which threads begin (ROOT). A sample without frames is
  not. The rule cannot see a frame that was skipped on the way.
- The frames are all that the tool gave, less the kernel's and inlined calls. One is named if it has
  a function's name: a module with an offset, or a placeholder, is none. The rule cannot see that a
  name is wrong.

The programs get no flags for the tools' sake, and each tool may go equally deep.

hotstack must be 99% complete, and no worse than any peer by more than three standard errors of the
difference. Those are taken over samples, since the frames of one stack are not independent.

In a stripped program the share of named frames depends on which stacks are met, and each tool
changes that by the way in which it delays the program. So wherever eu-stack or gdb has a thread
stopped, hotstack dumps that thread too, and on those stacks it must name as large a share. Only
gdb's frames for tail calls, which are not on the stack, may put it ahead. perf stops nothing, and
is allowed three points for the mix of stacks.

Waiting threads have a figure of their own, for hotstack alone. It reads them without a stop, and so
without most of their registers, which is another way to fail."""

import math
import os
import re
import tempfile
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

import programs_loads as loads
import programs_tools as tools
from harness import Report, case
from programs_tools import Stack

ROOT = re.compile(r"""(
    _start | _dl_start | __libc_start_(call_)?main(_impl)? | start_thread | _*(GI_+)?clone3?
  | start_task  # of Julia
  | runtime\.(goexit | mstart | rt0_go)(\.abi0)?
  | runtime\.(mcall | morestack)(\.abi0)?  # with these, Go begins its scheduler's stack anew
)(@.*)?""", re.VERBOSE)
STANDARD_ERRORS = 3
POINTS_FOR_THE_MIX = 3
POINTS_FOR_TAIL_CALLS = 0.5
FEWEST_SAMPLES = 5

Scores = list[tuple[int, int]]  # for each sample: how many good, of how many


def complete(stacks: list[Stack]) -> Scores:
    return [(any(map(ROOT.fullmatch, stack)), 1) for stack in stacks]


def named(stacks: list[Stack]) -> Scores:
    return [(sum(map(bool, stack)), len(stack)) for stack in stacks]


def percent(scores: Scores) -> float:
    return 100 * sum(good for good, _ in scores) / max(1, sum(size for _, size in scores))


def standard_error(ours: Scores, theirs: Scores) -> float:
    """Of the difference between the two percentages, if both tools were equally good."""
    both = ours + theirs
    share = percent(both) / 100
    variance = sum((good - share * size) ** 2 for good, size in both) / (len(both) - 1)
    mean_size = sum(size for _, size in both) / len(both)
    return 100 * math.sqrt(variance * (1 / len(ours) + 1 / len(theirs))) / mean_size


def within_chance(ours: Scores, theirs: Scores) -> float:
    """The lowest percentage that is no worse than theirs."""
    return percent(theirs) - STANDARD_ERRORS * standard_error(ours, theirs)


def compare(report: Report, program: str,
            load: Callable[[Path], AbstractContextManager[int]]) -> None:
    if os.geteuid() != 0:
        print("  skipped: perf needs root to sample the time in the kernel")
        return
    # hotstack goes between the others, so that all see the program's phases.
    with tempfile.TemporaryDirectory() as folder, load(Path(folder)) as pid:
        ours = list(tools.hotstack(pid, 1.3))
        peers = {"perf": list(tools.perf(pid, 1.5))}
        same_stops = {}
        for tool, sample in (("eu-stack", tools.eu_stack), ("gdb", tools.gdb)):
            ours += tools.hotstack(pid, 1.3)
            pairs = list(sample(pid, 5))
            peers[tool] = [theirs for theirs, _ in pairs]
            same_stops[tool] = [beside for _, beside in pairs]
        waiting = list(tools.hotstack(pid, 0.3, running=False))
    for tool, found in (peers | {"hotstack": ours}).items():
        if len(found) < FEWEST_SAMPLES:
            raise RuntimeError(f"{tool} took only {len(found)} samples of {program}")

    def show(what: str, who: str, scores: Scores, least: float | None = None) -> None:
        report.figure(f"{program}: {what}, by {who} ({len(scores)} samples)", percent(scores), "%",
                      at_least=least and math.floor(10 * least) / 10)

    for tool, found in peers.items():
        show("complete", tool, complete(found))
    show("complete", "hotstack", complete(ours),
         max(99, *(within_chance(complete(ours), complete(found)) for found in peers.values())))
    show("frames named", "perf", named(peers["perf"]))
    show("frames named", "hotstack", named(ours),
         within_chance(named(ours), named(peers["perf"])) - POINTS_FOR_THE_MIX)
    for tool, beside in same_stops.items():
        show("frames named", tool, named(peers[tool]))
        show("  the same stops", "hotstack", named(beside),
             percent(named(peers[tool])) - (POINTS_FOR_TAIL_CALLS if tool == "gdb" else 0))
    if waiting:
        report.figure(f"{program}: waiting and complete, by hotstack", percent(complete(waiting)),
                      "%", at_least=99)


@case
def programs_mariadb(report: Report) -> None:
    """Debian's MariaDB, under sysbench's reads and writes"""
    compare(report, "MariaDB", loads.mariadb)


@case
def programs_nginx(report: Report) -> None:
    """Debian's nginx with two workers, compressing a page for wrk"""
    compare(report, "nginx", loads.nginx)


@case
def programs_build(report: Report) -> None:
    """make -j2, with g++ -O2"""
    compare(report, "g++", loads.build)


@case
def programs_java(report: Report) -> None:
    """javac in a loop, on the system's JVM"""
    compare(report, "Java", loads.java)


@case
def programs_node(report: Report) -> None:
    """a server of JSON on node, under wrk"""
    compare(report, "node", loads.node)


@case
def programs_python(report: Report) -> None:
    """CPython 3.13 rewrites its standard library"""
    compare(report, "Python", loads.python)


@case
def programs_julia(report: Report) -> None:
    """Julia 1.12: text, tables, sorting, linear algebra and tasks"""
    compare(report, "Julia", loads.julia)


@case
def programs_go(report: Report) -> None:
    """a server of JSON in Go, under wrk"""
    compare(report, "Go", loads.go)


@case
def programs_mpi(report: Report) -> None:
    """two ranks of Open MPI that exchange and reduce"""
    compare(report, "MPI", loads.mpi)
