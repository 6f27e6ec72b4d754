"""Targets and profiles at the edges: very small, and ten times the usual size."""

import json
import statistics
import tempfile
from contextlib import ExitStack
from pathlib import Path

from formats import write_profile
from harness import HOTSTACK, Report, case, run, target


@case
def small_dump(report: Report) -> None:
    """a dump of one sleeping thread, beside eu-stack with the same names and lines"""
    with target("crowd", 1) as crowd:
        pid = Path(f"/proc/{crowd.pid}/task/{crowd.pid}/children").read_text().strip()
        commands = {"hotstack": [HOTSTACK, "dump", pid],
                    "eu-stack -i -s": ["eu-stack", "-i", "-s", "-p", pid],
                    "eu-stack": ["eu-stack", "-p", pid]}
        rounds = [{name: run(*command).seconds for name, command in commands.items()}
                  for _ in range(21)]
    seconds = {name: statistics.median(one[name] for one in rounds) for name in commands}
    for name, time in seconds.items():
        report.figure(name, time * 1e3, "ms")
    report.figure("eu-stack -i -s / hotstack", seconds["eu-stack -i -s"] / seconds["hotstack"], "×",
                  at_least=2)


@case
def ten_thousand_sleepers(report: Report) -> None:
    """1 busy and 10,000 sleeping threads, for 5 s and for 30 s"""
    with target("load", 1, 10_000) as process:
        for seconds in (5, 30):
            done = run(HOTSTACK, process.pid, "-d", seconds, "-f", "json")
            busy = next(one for one in json.loads(done.out)["threads"] if one["name"] == "busy")
            report.figure(f"{seconds} s: samples of the busy thread",
                          sum(busy["runs"]["count"]) / seconds, "Hz", at_least=94)
            report.figure(f"{seconds} s: hotstack's CPU", 100 * done.cpu_seconds / seconds,
                          "% core", at_most=10)


@case
def many_processes(report: Report) -> None:
    """a recording of 2,000 processes for 5 s, alone and beside 4 busy threads"""
    with target("crowd", 2000) as crowd:
        for busy in (0, 4):
            with ExitStack() as others:
                if busy:
                    others.enter_context(target("load", busy, 0))
                done = run(HOTSTACK, "--children", crowd.pid, "-d", 5, "-f", "json")
            report.figure(f"{busy} busy: processes", len(json.loads(done.out)["processes"]),
                          at_least=2001)
            report.figure(f"{busy} busy: until it ends", done.seconds, "s", at_most=6)


@case
def many_mappings(report: Report) -> None:
    """a process with 60,000 executable mappings"""
    with target("many_mappings", 60_000) as process:
        done = run(HOTSTACK, process.pid, "-d", 2, "-f", "folded")
    if "_start;" not in done.out:
        raise RuntimeError("the stack is missing")
    report.figure("hotstack's larger process", done.megabytes, "MB", at_most=100)


@case
def distinct_stacks(report: Report) -> None:
    """report on 300,000 distinct stacks, from a saved profile and from folded text"""
    with tempfile.TemporaryDirectory() as folder:
        saved, folded = Path(folder, "a.json"), Path(folder, "a.folded")
        write_profile(saved, seconds=3100, threads=2, stacks=300_000)
        run(HOTSTACK, "report", saved, "-o", folded)
        for source in (saved, folded):
            for extension in ("txt", "folded", "svg", "html", "pb.gz"):
                done = run(HOTSTACK, "report", source, "-o", f"{folder}/out.{extension}")
                report.figure(f"{source.suffix} to .{extension} ({done.seconds:.1f} s)",
                              done.megabytes, "MB", at_most=250)
