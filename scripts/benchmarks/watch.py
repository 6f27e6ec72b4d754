"""What `watch` costs a job that is well, and how fast it is when one is not."""

import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import BUILD, HOTSTACK, Report, ask, case, run, target
from sampling import Process, during

MISHAP = str(BUILD / "targets/mishap")
TRIGGERS = ["--on-stall", "1h", "--on-cpu", "9000%:60s", "--on-rss", "1T", "--on-frame", "absent",
            "--timeout", "1h"]
ROUNDS = int(os.environ.get("BENCH_ROUNDS", 5))


@contextmanager
def watching(*arguments: object) -> Iterator[tuple[Process, Path]]:
    """A watch and its folder. It and its command are killed at the end."""
    with tempfile.TemporaryDirectory() as folder, subprocess.Popen(
            [HOTSTACK, "watch", "--dir", folder, *map(str, arguments)], stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True,
            start_new_session=True) as watch:
        try:
            yield watch, Path(folder)
        finally:
            os.killpg(watch.pid, signal.SIGKILL)


def own_processes(watch: Process) -> list[Path]:
    children = Path(f"/proc/{watch.pid}/task/{watch.pid}/children").read_text().split()
    return [Path(f"/proc/{pid}") for pid in (watch.pid, *children)]


def own_cpu_seconds(watch: Process) -> float:
    return sum(int(stat.read_text().split()[0]) for process in own_processes(watch)
               for stat in process.glob("task/*/schedstat")) / 1e9


def own_megabytes(watch: Process) -> float:
    return sum(int(line.split()[1]) for process in own_processes(watch)
               for line in (process / "status").read_text().splitlines()
               if line.startswith("RssAnon:")) / 1024


@case
def watch_cost(report: Report) -> None:
    """what a healthy job loses to a watch with every trigger but --on-crash and --on-term"""
    cpus = len(os.sched_getaffinity(0))
    for busy, sleeping in ((1, 0), (cpus, 100)):
        with target("load", busy, sleeping) as process:
            shares = [(during(process, [HOTSTACK, "watch", process.pid, "-d", 3, *TRIGGERS], 2)[0]
                       - during(process, ["sleep", 3], 2)[0]) / busy for _ in range(ROUNDS)]
            report.figure(f"time lost by {busy} busy threads beside {sleeping} sleeping",
                          statistics.median(shares) * 100, "%", at_most=1)
            with watching(process.pid, *TRIGGERS) as (watch, _):
                time.sleep(2)
                before = own_cpu_seconds(watch)
                time.sleep(5)
                report.figure("  all of hotstack's CPU, as a share of the machine",
                              (own_cpu_seconds(watch) - before) / 5 / cpus * 100, "%", at_most=1)
    added = [run(HOTSTACK, "watch", *TRIGGERS, "--", "true").seconds - run("true").seconds
             for _ in range(9)]
    report.figure("added to a command by starting and ending", statistics.median(added) * 1e3, "ms")


@case
def watch_signals(report: Report) -> None:
    """what the standing attachment of --on-crash does to signals and forks"""
    def answer(*command: object) -> float:
        return statistics.median(int(run(*command).out.split()[3]) for _ in range(3))

    for name, job in (("alone", [MISHAP]),
                      ("with --on-crash", [HOTSTACK, "watch", "--on-crash", "--", MISHAP])):
        report.figure(f"a handled signal, {name}", answer(*job, "time_signals") / 1e3, "µs")
        report.figure(f"fork, exit and wait, {name}", answer(*job, "time_forks") / 1e3, "µs")
        report.figure(f"ignored signals that end epoll_wait, {name}", answer(*job, "ignored"), "%")


@case
def watch_term(report: Report) -> None:
    """from SIGTERM to the incident on disk, for 1 busy and 1000 sleeping threads"""
    with watching("--on-term", "--", BUILD / "targets/load", 1, 1000) as (watch, folder):
        ask(watch)
        time.sleep(3)
        start = time.monotonic()
        watch.send_signal(signal.SIGTERM)
        while not list(folder.glob("[!.]*")) and time.monotonic() < start + 60:
            time.sleep(0.002)
        report.figure("until the folder is there", time.monotonic() - start, "s", at_most=5)


@case
def watch_memory(report: Report) -> None:
    """growth while threads and processes come and go, at 100 times the default rate"""
    jobs: dict[str, list[object]] = {
        "threads and forks": [BUILD / "targets/self_check"],
        "short programs": ["sh", "-c", "while :; do sleep 0.01; ls -R /etc; done >&2"]}
    seconds = 6 * ROUNDS
    for name, job in jobs.items():
        options = ["-r", 500, "--history", 0.3, "--on-crash", *TRIGGERS]
        with watching(*options, "--", *job) as (watch, _):
            sizes = []
            for _ in range(2 * seconds):
                time.sleep(0.5)
                sizes.append(own_megabytes(watch))
        # A leak shows between all sixths. Debug information that is read late is one step.
        sixth = len(sizes) // 6
        levels = [statistics.median(sizes[i * sixth:(i + 1) * sixth]) for i in range(2, 6)]
        last = levels[-1]
        growth = 2 * statistics.median(b - a for a, b in zip(levels, levels[1:]))
        report.figure(f"{name}: hotstack's memory after {seconds} s", last, "MB")
        report.figure("  steady growth in a third of that time", 100 * growth / last, "%",
                      at_most=10)
