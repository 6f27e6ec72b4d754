"""Julia: whole and named stacks, and the length of a stop."""

from collections.abc import Iterator
from contextlib import contextmanager

from harness import Report, case, ready
from runtimes import (PROGRAMS, completeness, median_stop, runtime_program, stacks_of,
                      stop_beside_native)

LINES = ("1.10", "1.12")


@contextmanager
def julia(line: str, *arguments: object) -> Iterator[int]:
    """The pid of a Julia program, once it has said that it is ready."""
    program = runtime_program(f"julia-{line}", "julia")
    with ready(program, "--startup-file=no", *arguments) as process:
        yield process.pid


@case
def julia_workload(report: Report) -> None:
    """text, tables, sorting, linear algebra and tasks"""
    for line in LINES:
        with julia(line, PROGRAMS / "workload.jl") as pid:
            stacks = stacks_of(completeness(report, f"Julia {line}", pid))
            ours = [(count, {frame["function"] for frame in frames}) for count, _, frames in stacks]
            unnamed = sum(count for count, names in ours if "[generated code]" in names)
            report.figure(f"Julia {line}: samples with unnamed JIT code", unnamed)
            stop_beside_native(report, f"Julia {line}", pid)


@case
def julia_compiling(report: Report) -> None:
    """one call that keeps type inference busy, hundreds of frames deep"""
    for line in LINES:
        with julia(line, PROGRAMS / "job.jl", "inference") as pid:
            profile = completeness(report, f"Julia {line}, compiling", pid, 3)
            found = [f["percent"] for f in profile["findings"] if f["kind"] == "compiling"]
            report.figure(f"Julia {line}: told as compiling", sum(found), "%", at_least=99)
            report.figure(f"Julia {line}: a stop while compiling", median_stop(pid), "µs")
