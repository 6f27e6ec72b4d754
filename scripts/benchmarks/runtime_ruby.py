"""Ruby: how many samples are whole, whether their calls are true, and the length of a stop."""

import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from harness import Report, case, ready
from runtimes import PROGRAMS, completeness, runtime_program, stacks_of, stop_beside_native


def calls_in(frames: list[Any]) -> list[str]:
    """In the form in which serves.rb prints them."""
    own = [frame for frame in frames if frame.get("kind") == "ruby" and frame.get("file")
           and not frame["file"].startswith("<internal:")]
    return [f"{caller['file']}:{caller.get('line')}\t{callee['file']}"
            for callee, caller in zip(own, own[1:])
            # Its tracing has no event for these.
            if not callee["function"].startswith(("rescue in", "ensure in"))
            and not callee["file"].startswith("(eval")]


def measure_server(report: Report, name: str, ruby: list[Path | str]) -> None:
    command = [*ruby, PROGRAMS / "ruby/serves.rb"]
    # In a run of its own, since code that has been traced is not compiled.
    traced = set(subprocess.check_output([*command, "trace"], text=True).splitlines())
    with ready(*command) as server:
        stacks = stacks_of(completeness(report, name, server.pid, 3))
    calls = [(count, calls_in(frames)) for count, _, frames in stacks]
    wrong = sum(count for count, made in calls if not traced.issuperset(made))
    # No goal: which paths a request takes depends on its timing.
    report.figure(f"{name}: with a call that the traced run lacks, of "
                  f"{sum(count for count, made in calls if made)}", wrong, "samples")


@case
def ruby_stacks(report: Report) -> None:
    """WEBrick serves pages from RDoc: whole stacks, and wrong calls"""
    measure_server(report, "Debian's 3.1", ["/usr/bin/ruby3.1"])
    ruby = runtime_program("ruby-4.0", "ruby")
    measure_server(report, "4.0", [ruby])
    measure_server(report, "4.0 with YJIT", [ruby, "--yjit"])


def in_disguise(pid: int, folder: str) -> list[str]:
    """How to start the same Ruby from a library whose name hotstack does not know."""
    library = next(word for word in Path(f"/proc/{pid}/maps").read_text().split()
                   if "/libruby" in word)
    return ["env", f"LD_PRELOAD={shutil.copy(library, Path(folder, 'libplain.so'))}"]


@case
def ruby_spin(report: Report) -> None:
    """A loop of short calls: wrong frames, and the length of a stop"""
    script = PROGRAMS / "ruby/busy.rb"
    marks = {line.rpartition("# in ")[2]: number
             for number, line in enumerate(script.read_text().splitlines(), 1)}
    possible = {(marks["main"], "spin"), (marks["spin"], "round"), (marks["round"], "round"),
                (marks["round"], "triple"), (marks["round again"], "halve")}
    newest = runtime_program("ruby-4.0", "ruby")
    rubies: dict[str, list[Path | str]] = {"Debian's 3.1": ["/usr/bin/ruby3.1"], "4.0": [newest],
                                           "4.0 with YJIT": [newest, "--yjit"]}
    for name, ruby in rubies.items():
        with ready(*ruby, script, "spin") as process:
            total = named = wrong = 0
            for count, _, frames in stacks_of(completeness(report, name, process.pid, 3)):
                own = [frame for frame in frames if frame["file"] == str(script)]
                total += count * any(frame["function"] == "_start" for frame in frames)
                named += count * bool(own)
                wrong += count * any(
                    (caller["line"], re.split("[ #]", callee["function"])[-1]) not in possible
                    for callee, caller in zip(own, own[1:]))
            report.figure(f"{name}: with Ruby's frames", 100 * named / total, "%", at_least=99)
            report.figure(f"{name}: with a wrong frame", wrong, "samples", at_most=0)
            with tempfile.TemporaryDirectory() as folder:
                # Ruby looks for its gems beside its library.
                same = [*in_disguise(process.pid, folder), *ruby, "--disable-gems", script, "spin"]
                stop_beside_native(report, name, process.pid, same)
