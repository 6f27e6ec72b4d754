"""CPython: how many samples are whole, and what a sample costs beside py-spy's."""

import os
from contextlib import AbstractContextManager
from pathlib import Path

from harness import HOTSTACK, Report, case, ready
from runtimes import PROGRAMS, completeness, runtime_program, stacks_of, stop_beside_native
from sampling import RATE, Process, lost_per_sample


def conda_python(version: str) -> Path:
    return runtime_program(f"python-{version}", "python3")


def working(python: Path, way: str) -> AbstractContextManager[Process]:
    return ready(python, PROGRAMS / "works.py", way)


@case
def python_stacks(report: Report) -> None:
    """CPython rewrites its standard library: whole stacks, and the length of a stop"""
    pythons = {"Debian's 3.11": Path("/usr/bin/python3.11")}
    pythons |= {version: conda_python(version) for version in ("3.12", "3.13", "3.14")}
    for name, python in pythons.items():
        with working(python, "rewrite") as process:
            stacks = stacks_of(completeness(report, name, process.pid, 3))
            named = sum(count for count, _, frames in stacks
                        if any(frame["function"] == "rewrite" for frame in frames))
            report.figure(f"{name}: with Python's frames",
                          100 * named / sum(count for count, _, _ in stacks), "%", at_least=99)
            stop_beside_native(report, name, process.pid)


@case
def python_beside_py_spy(report: Report) -> None:
    """The time that CPython 3.13, 20 calls deep, loses to one sample"""
    with working(conda_python("3.13"), "count") as process:
        spy: list[object] = [runtime_program("py-spy", "py-spy"), "record", "-p", process.pid,
                             "-d", 2, "-r", RATE, "-f", "raw", "-o", os.devnull]
        lost = lost_per_sample(process, {"hotstack": [HOTSTACK, process.pid, "-d", 1.7],
                                         "py-spy, without C frames": spy,
                                         "py-spy --native": [*spy, "--native"]})
    for name, microseconds in lost.items():
        report.figure(name, microseconds, "µs")
