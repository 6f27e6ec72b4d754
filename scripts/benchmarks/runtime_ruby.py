"""Ruby: how many samples are whole, whether their calls are true, and the length of a stop."""

import subprocess
from pathlib import Path
from typing import Any

from harness import Report, case, ready
from runtimes import PROGRAMS, completeness, runtime_program, stacks_of, stop_beside_native


def calls_in(frames: list[Any]) -> list[str]:
    """In the form in which serves.rb prints them."""
    own = [frame for frame in frames if frame.get("kind") == "ruby" and frame.get("file")
           and not frame["file"].startswith("<internal:")]
    return [f"{caller['file']}:{caller.get('line')}\t{callee['file']}"
            for callee, caller in zip(own, own[1:])]


def measure_server(report: Report, name: str, ruby: list[Path | str]) -> None:
    with subprocess.Popen([*ruby, PROGRAMS / "ruby/serves.rb"], stdout=subprocess.PIPE,
                          text=True) as server:
        try:
            assert server.stdout
            traced = set()
            while (line := server.stdout.readline()) not in ("ready\n", ""):
                traced.add(line.rstrip("\n"))
            stacks = stacks_of(completeness(report, name, server.pid, 3))
        finally:
            server.kill()
    calls = [(count, calls_in(frames)) for count, _, frames in stacks]
    wrong = sum(count for count, made in calls if not traced.issuperset(made))
    report.figure(f"{name}: with a call that Ruby's own backtraces lack, of "
                  f"{sum(count for count, made in calls if made)}", wrong, "samples", at_most=0)


@case
def ruby_stacks(report: Report) -> None:
    """WEBrick serves pages from RDoc: whole stacks, and wrong calls"""
    measure_server(report, "Debian's 3.1", ["/usr/bin/ruby3.1"])
    ruby = runtime_program("ruby-4.0", "ruby")
    measure_server(report, "4.0", [ruby])
    measure_server(report, "4.0 with YJIT", [ruby, "--yjit"])


@case
def ruby_stop(report: Report) -> None:
    """The length of a stop of Ruby"""
    for name, ruby in (("Debian's 3.1", Path("/usr/bin/ruby3.1")),
                       ("4.0", runtime_program("ruby-4.0", "ruby"))):
        with ready(ruby, PROGRAMS / "ruby/busy.rb", "spin") as process:
            stop_beside_native(report, name, process.pid)
