"""Whether the shares that hotstack shows are the true ones."""

import json
import re
import socket
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from harness import HOTSTACK, Report, case, folded, run, started, target


def share(stacks: dict[str, int], frame: str) -> float:
    inside = sum(count for stack, count in stacks.items() if frame in stack.split(";"))
    return 100 * inside / sum(stacks.values())


@case
def known_split(report: Report) -> None:
    """a program that spends 60, 30 and 10% in three functions, for 20 s"""
    with target("split") as process:
        stacks = folded(run(HOTSTACK, process.pid, "-d", 20, "-f", "folded").out)
    errors = [abs(share(stacks, name) - true)
              for name, true in (("sixty", 60), ("thirty", 30), ("ten", 10))]
    report.figure("largest error of a share", max(errors), "points", at_most=4)


@case
def user_code(report: Report) -> None:
    """a program that alternates 5 µs of work with a cheap system call"""
    with target("alternate") as process:
        stacks = folded(run(HOTSTACK, process.pid, "-d", 10, "-f", "folded").out)
        dumps = [run("eu-stack", "-p", process.pid).out for _ in range(100)]
    report.figure("in user code, by a loop of eu-stack", sum(" work\n" in d for d in dumps), "%")
    report.figure("in user code, by hotstack", share(stacks, "work"), "%", at_least=85)


@contextmanager
def redis_under_load() -> Iterator[int]:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with started("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "",
                 "--logfile", "/dev/null") as server:
        while run("redis-cli", "-p", port, "ping", check=False).out != "PONG\n":
            time.sleep(0.05)
        with subprocess.Popen(["redis-benchmark", "-p", str(port), "-t", "set,get", "-n", "20000",
                               "-r", "10000", "-l", "-q"], stdout=subprocess.DEVNULL) as load:
            try:
                yield server.pid
            finally:
                load.kill()


def canonical(function: str) -> str:
    """One name for glibc's aliases of a function, of which the two tools prefer different ones."""
    return re.sub(r"^(__GI_)?_*(libc_)?|@.*", "", function)


def perf_leaves(pid: int, seconds: int) -> Counter[str]:
    with tempfile.TemporaryDirectory() as folder:
        run("perf", "record", "-e", "cpu-clock", "-F", 499, "-g", "-N", "-o", f"{folder}/data",
            "-p", pid, "--", "sleep", seconds)
        script = run("perf", "script", "-i", f"{folder}/data", "-F", "ip,sym", "--no-inline").out
    leaves: Counter[str] = Counter()
    for sample in script.strip().split("\n\n"):
        frames = (line.split(None, 1) for line in sample.strip().splitlines())
        user = [name for address, name in frames if int(address, 16) < 1 << 47]
        leaves.update(canonical(name) for name in user[:1])
    return leaves


@case
def redis(report: Report) -> None:
    """Debian's redis-server under redis-benchmark: the innermost user frames, beside perf's"""
    ours: Counter[str] = Counter()
    theirs: Counter[str] = Counter()
    complete = 0
    with redis_under_load() as pid:
        for _ in range(10):  # short turns, since the shares drift with the machine's load
            theirs += perf_leaves(pid, 1)
            text = run(HOTSTACK, pid, "--cpu", "--no-inline", "-d", 3, "-f", "folded").out
            for stack, count in folded(text).items():
                ours[canonical(stack.rpartition(";")[2])] += count
                complete += 0 if stack.startswith("[truncated]") else count
        stats = json.loads(run(HOTSTACK, pid, "-d", 2, "-f", "json").out)["stats"]
    # perf lumps all unnamed functions together.
    named = [(name, count) for name, count in theirs.most_common() if name != "[unknown]"]
    differences = []
    for name, count in named[:5]:
        by_perf, by_us = 100 * count / theirs.total(), 100 * ours[name] / ours.total()
        report.figure(f"{name} (perf: {by_perf:.1f})", by_us, "%")
        differences.append(abs(by_perf - by_us))
    report.figure("largest difference from perf", max(differences), "points", at_most=3)
    report.figure("complete stacks", 100 * complete / ours.total(), "%")
    report.figure("median stop", stats["median_stop_ns"] / 1e3, "µs")
