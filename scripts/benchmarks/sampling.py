"""What sampling costs the target, and what it costs hotstack."""

import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from harness import BUILD, HOTSTACK, Report, Run, ask, case, run, started, target

Process = subprocess.Popen[str]
RATE = 99


def busy_thread(process: Process) -> int:
    tasks = Path(f"/proc/{process.pid}/task").iterdir()
    return next(int(task.name) for task in tasks if (task / "comm").read_text() == "busy\n")


def during(process: Process, command: list[object], seconds: float,
           with_cpu: bool = False) -> tuple[float, float]:
    """The share of its time that the target loses, and the CPUs that it gets, while `command` is
    in its steady state."""
    def counters() -> list[int]:
        stats = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
        used = sum(int(stat.read_text().split()[0]) for stat in stats) if with_cpu else 0
        _, lost, _, now = ask(process, "mark")
        return [int(lost), used, int(now)]

    with subprocess.Popen([str(word) for word in command], stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as sampler:
        time.sleep(0.5)
        before = counters()
        time.sleep(seconds)
        after = counters()
        if sampler.poll() is not None:
            raise RuntimeError(f"{command} ended early")
        sampler.wait()
    lost, used, nanoseconds = (b - a for a, b in zip(before, after))
    return lost / nanoseconds, used / nanoseconds


def lost_per_sample(process: Process, commands: dict[str, list[object]],
                    rate: int = RATE) -> dict[str, float]:
    """Microseconds beyond what the thread loses anyway. The commands take turns, so that a change
    in the machine's mood hits them all; each runs for 1.7 s."""
    everyone: dict[str, list[object]] = {"": ["sleep", 1.7], **commands}
    shares: dict[str, list[float]] = {name: [] for name in everyone}
    for _ in range(int(os.environ.get("BENCH_ROUNDS", 9))):
        for name, command in everyone.items():
            shares[name].append(during(process, command, 1)[0])
    idle = statistics.median(shares[""])
    lost = {name: (statistics.median(shares[name]) - idle) / rate * 1e6 for name in commands}
    if min(lost.values()) <= 0:
        raise RuntimeError(f"the machine's noise is larger than what is measured: {lost}")
    return lost


def recorded(*arguments: object) -> tuple[Run, Any]:
    result = run(HOTSTACK, *arguments, "-f", "json")
    return result, json.loads(result.out)


def stop_cost_beside(report: Report, sleepers: int, goal: float) -> None:
    with target("load", 1, sleepers) as process:
        lost = lost_per_sample(process, {
            "floor": [BUILD / "targets/floor", busy_thread(process), 1.7],
            "hotstack": [HOTSTACK, process.pid, "-d", 1.7]})
    report.figure("the floor", lost["floor"], "µs")
    report.figure("hotstack", lost["hotstack"], "µs")
    report.figure(f"hotstack / floor, {sleepers} sleepers", lost["hotstack"] / lost["floor"], "×",
                  at_most=goal)


@case
def stop_cost(report: Report) -> None:
    """time that a busy thread loses per sample at 99 Hz"""
    stop_cost_beside(report, 0, 1.25)


@case
def stop_cost_with_sleepers(report: Report) -> None:
    """the same with 1000 sleeping threads beside it"""
    stop_cost_beside(report, 1000, 1.5)


@case
def no_stop_cost(report: Report) -> None:
    """the same with --no-stop, beside perf record --call-graph dwarf, at 3999 Hz"""
    rate = 3999  # at 999 Hz, the loss is still no larger than the noise
    with target("load", 1, 0) as process, tempfile.TemporaryDirectory() as folder:
        lost = lost_per_sample(process, {
            "perf": ["perf", "record", "-e", "cpu-clock", "-F", rate, "--call-graph", "dwarf", "-N",
                     "-B", "-o", f"{folder}/data", "-p", process.pid, "--", "sleep", 1.7],
            "hotstack": [HOTSTACK, process.pid, "-d", 1.7, "-r", rate, "--no-stop"]}, rate)
    report.figure("perf record", lost["perf"], "µs")
    report.figure("hotstack --no-stop", lost["hotstack"], "µs")
    report.figure("hotstack --no-stop / perf", lost["hotstack"] / lost["perf"], "×", at_most=1.5)


@case
def peers_stall(report: Report) -> None:
    """time for which one sample by a peer keeps a busy thread from running"""
    with target("load", 1, 0) as process:
        stat = Path(f"/proc/{process.pid}/task/{busy_thread(process)}/schedstat")

        def not_running() -> float:
            return time.monotonic() - sum(int(n) for n in stat.read_text().split()[:2]) / 1e9

        for name, command in dumpers(process.pid).items():
            if name != "hotstack":
                before = not_running()
                for _ in range(10):
                    run(*command)
                report.figure(name, (not_running() - before) / 10 * 1e3, "ms")


def dumpers(pid: int) -> dict[str, list[object]]:
    return {"hotstack": [HOTSTACK, "dump", pid],
            "eu-stack": ["eu-stack", "-p", pid],
            "gdb": ["gdb", "-nx", "-batch", "-ex", "thread apply all bt", "-p", pid],
            "pt-pmp": ["pt-pmp", "--pid", pid]}


@case
def dump(report: Report) -> None:
    """one snapshot of 1 busy and 1000 sleeping threads"""
    seconds = {}
    with target("load", 1, 1000) as process:
        for name, command in dumpers(process.pid).items():
            repeats = 7 if name in ("hotstack", "eu-stack") else 1
            seconds[name] = statistics.median(run(*command).seconds for _ in range(repeats))
            report.figure(name, seconds[name] * 1e3, "ms")
    report.figure("eu-stack / hotstack dump", seconds["eu-stack"] / seconds["hotstack"], "×",
                  at_least=20)


def wake_delays(process: Process) -> list[float]:
    """Seconds from the waking of a long sleeper to its first sample as a running thread."""
    with started(HOTSTACK, process.pid, "-d", 6, "-f", "json") as sampler:
        woken = []
        for _ in range(10):
            time.sleep(0.5037)
            woken.append(int(ask(process, "wake")[1]))
        profile = json.loads(sampler.communicate()[0])
    seen = sorted(profile["stats"]["started_ns"] + runs["start_ns"][runs["state"].index("running")]
                  for runs in (t["runs"] for t in profile["threads"] if t["name"] == "sleeper")
                  if "running" in runs["state"])
    if len(seen) != len(woken):
        raise RuntimeError(f"{len(woken)} threads woke, and {len(seen)} were seen")
    # A run begins with its tick's period, and the sample may have been taken at the end of that.
    return [(start - woke) / 1e9 + 1 / RATE for start, woke in zip(seen, woken)]


@case
def many_sleepers(report: Report) -> None:
    """1 busy and 1000 sleeping threads, for 10 s"""
    with target("load", 1, 1000) as process:
        result, profile = recorded(process.pid, "-d", 10)
        report.figure("rate held", profile["stats"]["ticks"] / 10, "Hz", at_least=94)
        report.figure("hotstack's CPU", result.cpu_seconds * 10, "% core", at_most=15)
        minute = run(HOTSTACK, process.pid, "-d", 60)
        report.figure("  over a minute, where the start weighs less", minute.cpu_seconds / 0.6,
                      "% core", at_most=5)
        report.figure("hotstack's larger process", result.megabytes, "MB", at_most=50)
        report.figure("longest until a thread that woke was seen", max(wake_delays(process)) * 1e3,
                      "ms", at_most=100)


@case
def growth(report: Report) -> None:
    """ten times the threads, and ten times the duration"""
    with target("load", 1, 1000) as process:
        base = run(HOTSTACK, process.pid, "-d", 3)
        longer = run(HOTSTACK, process.pid, "-d", 30)
    with target("load", 1, 10000) as process:
        wider, profile = recorded(process.pid, "-d", 3)
    report.figure("rate held on 10,001 threads", profile["stats"]["ticks"] / 3, "Hz")
    for name, result in (("10× the threads", wider), ("10× the duration", longer)):
        report.figure(f"CPU time for {name}", result.cpu_seconds / base.cpu_seconds, "×",
                      at_most=10)
        report.figure(f"memory for {name}", result.megabytes / base.megabytes, "×", at_most=10)


@case
def many_busy(report: Report) -> None:
    """64 busy threads on 2 CPUs, with hotstack on the same two"""
    cpus = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cpus)[:2])
    try:
        with target("load", 64, 0) as process:
            for rate in (RATE, 1000):
                losses = []
                for _ in range(3):
                    alone = during(process, ["sleep", 3.5], 2.5, True)[1]
                    command: list[object] = [HOTSTACK, process.pid, "-d", 3.5, "-r", rate]
                    losses.append(1 - during(process, command, 2.5, True)[1] / alone)
                stats = recorded(process.pid, "-d", 3, "-r", rate)[1]["stats"]
                report.figure(f"CPU time lost when {rate} Hz is asked for",
                              statistics.median(losses) * 100, "%", at_most=10)
                report.figure("  rate held", stats["ticks"] / 3, "Hz")
                report.figure("  ticks reported as spared", stats["spared_ticks"] / 3, "a second")
                report.figure("  ticks reported as missed", stats["missed_ticks"] / 3, "a second")
    finally:
        os.sched_setaffinity(0, cpus)
