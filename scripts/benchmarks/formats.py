"""Large saved profiles: their size, the cost of rendering them, and how the page answers."""

import json
import random
import tempfile
from pathlib import Path

from harness import HOTSTACK, ROOT, Report, case, run

FLAMEGRAPH = "/usr/share/perl5/Devel/NYTProf/flamegraph.pl"
PERIOD = 10_101_010
STACKS = 50_000
COLUMNS = ("start_ns", "period_ns", "count", "stack", "call", "state", "cpu_ns", "system_ns",
           "page_faults")


def made_tree(chance: random.Random, stacks: int) -> dict[str, object]:
    """Stacks about 30 deep over 5,000 functions, each branching off one made before it."""
    frames: list[int] = [0]
    callers: list[int | None] = [None]
    leaves: list[int] = []
    while len(leaves) < stacks:
        node = chance.randrange(len(frames))
        for _ in range(chance.randint(2, 8)):
            frames.append(chance.randrange(5000))
            callers.append(node)
            node = len(frames) - 1
        leaves.append(node)
    return {"nodes": {"frame": frames, "caller": callers},
            "stacks": {"leaf": leaves, "end": ["root"] * stacks}}


def made_runs(chance: random.Random, ticks: int, stacks: int,
              busy: bool) -> dict[str, list[object]]:
    """A busy thread has a new stack at each tick; another wakes every 10 s, on average. Times are
    irregular to the nanosecond, as real ones are, since that decides how well they compress."""
    rows: list[tuple[object, ...]] = []
    tick = 0
    while tick < ticks:
        running = busy or len(rows) % 2 == 1
        count = 1 if running else min(chance.randint(1, 1980), ticks - tick)
        start = tick * PERIOD + chance.randrange(PERIOD // 2)
        period = PERIOD if running else PERIOD + chance.randrange(PERIOD // 2) // count
        used = chance.randrange(PERIOD if running else PERIOD // 50)
        stack = (tick if busy else chance.randrange(stacks)) % stacks if running else 0
        rows.append((start, period, count, stack * 7919 % stacks, 0 if running else 1,
                     "running" if running else "sleeping", used, 0, chance.randrange(2)))
        tick += count
    return {name: [row[i] for row in rows] for i, name in enumerate(COLUMNS)}


def write_profile(path: Path, seconds: int, threads: int, stacks: int = STACKS) -> None:
    chance = random.Random(1)
    ticks = seconds * 99
    path.write_text(json.dumps({
        "format": "hotstack", "version": 1,
        "stats": {"rate": 99, "ticks": ticks, "duration_ns": ticks * PERIOD},
        "processes": [{"pid": 1, "name": "server"}],
        "frames": [{"function": f"module{i % 40}::Class{i % 300}::f{i}"} for i in range(5000)],
        "tree": made_tree(chance, stacks),
        "calls": [{}, {"syscall": "futex"}],
        "threads": [{"tid": 1 + i, "name": f"worker-{i}",
                     "runs": made_runs(chance, ticks, stacks, i == 0)}
                    for i in range(threads)]}))


def saved_profile(folder: Path, seconds: int, threads: int) -> Path:
    write_profile(folder / "in", seconds, threads)
    run(HOTSTACK, "report", folder / "in", "-o", folder / "saved.json.gz")
    return folder / "saved.json.gz"


def measure_page(report: Report, page: Path) -> None:
    run(ROOT / "tests/browser/install")
    figures = json.loads(run("node", ROOT / "tests/browser/measure.js", page).out)
    report.figure("the page: size", page.stat().st_size / 1e6, "MB")
    report.figure("the page: open", figures.pop("open"), "ms")
    for action, milliseconds in figures.items():
        report.figure(f"the page: {action}", milliseconds, "ms", at_most=200)


@case
def saved_hour(report: Report) -> None:
    """A generated hour at 99 Hz of 1000 threads: one busy, the others waking every 10 s."""
    with tempfile.TemporaryDirectory() as name:
        saved = saved_profile(Path(name), 3600, 1000)
        report.figure("size, gzipped", saved.stat().st_size / 1e6, "MB", at_most=20)
        for extension in ("json.gz", "txt", "folded", "svg", "pb.gz", "speedscope.json", "html"):
            done = run(HOTSTACK, "report", saved, "-o", f"{name}/out.{extension}")
            report.figure(f"read it and write .{extension} ({done.seconds:.1f} s): peak memory",
                          done.megabytes, "MB", at_most=200)
        measure_page(report, Path(name, "out.html"))


@case
def many_stacks(report: Report) -> None:
    """50,000 distinct stacks: the SVG beside flamegraph.pl, and the page in headless Chromium."""
    with tempfile.TemporaryDirectory() as name:
        saved = saved_profile(Path(name), 600, 8)
        folded, page = Path(name, "a.folded"), Path(name, "a.html")
        run(HOTSTACK, "report", saved, "-o", folded, "-o", page)
        with folded.open() as lines:
            report.figure("distinct stacks", sum(1 for _ in lines), at_least=STACKS)
        ours = run(HOTSTACK, "report", folded, "-f", "svg").seconds
        theirs = run("perl", FLAMEGRAPH, folded).seconds
        report.figure(f"folded to SVG ({ours:.2f} s), of flamegraph.pl's time", ours / theirs, "x",
                      at_most=1)
        measure_page(report, page)
