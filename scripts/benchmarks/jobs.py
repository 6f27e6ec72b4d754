"""Whole jobs: a dump of many real processes, and the merging of many generated profiles."""

import json
import os
import tempfile
from pathlib import Path
from typing import Any

from harness import HOTSTACK, Report, case, folded, run, target

PROCESSES = 1000
RANKS = 16_000


def children_of(pid: int) -> list[str]:
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def dump_beside_loop(report: Report, kind: str, pids: list[str]) -> None:
    whole = min((run(HOTSTACK, "dump", "-f", "folded", *pids) for _ in range(3)),
                key=lambda one: one.seconds)
    loop = run("env", "-u", "DEBUGINFOD_URLS", "sh", "-c",
               'for pid; do eu-stack -p "$pid"; done', "sh", *pids)
    if sum(folded(whole.out).values()) != len(pids) or loop.out.count("TID ") != len(pids):
        raise RuntimeError("a dump lacks some of the stacks")
    report.figure(f"{kind}: hotstack dump", whole.seconds * 1000, "ms")
    report.figure(f"{kind}: eu-stack for each", loop.seconds * 1000, "ms")
    report.figure(f"{kind}: times faster", loop.seconds / whole.seconds, "x", at_least=10)


@case
def job_dump(report: Report) -> None:
    """A dump of 1,000 real processes, beside a loop of eu-stack."""
    with target("crowd", PROCESSES, "ranks") as crowd:
        pids = children_of(crowd.pid)
        dump_beside_loop(report, "started", pids)
        subset = run(HOTSTACK, "dump", "-f", "tree", "--ranks", "0-9", *pids)
        report.figure("  with --ranks 0-9", subset.seconds * 1000, "ms")
    # These share their pages, which hotstack takes care to leave shared.
    with target("crowd", PROCESSES) as crowd:
        dump_beside_loop(report, "only forked", children_of(crowd.pid))


def padded(saved: str) -> Any:
    """With the libraries and frames that bring a real Open MPI rank's profile to 20 KB."""
    profile = json.loads(saved)
    for number in range(70):
        profile["processes"][0]["facts"]["setup"]["modules"].append(len(profile["modules"]))
        profile["frames"].append({"function": f"mca_part{number}_progress", "line": 100 + number,
                                  "file": f"/build/mca/part{number}/progress.c",
                                  "module": len(profile["modules"])})
        profile["modules"].append({"path": f"/usr/lib/openmpi/mca_part{number}.so",
                                   "build_id": f"{number:040x}"})
    return profile


def write_ranks(folder: Path, usual: str, odd: str) -> None:
    """Copies of two real dumps, each given a rank, a pid and one of 250 hosts."""
    profiles = padded(usual), padded(odd)
    for rank in range(RANKS):
        profile = profiles[rank == 7]
        process = profile["processes"][0]
        process["host"] = f"node{rank // 64}"
        process["pid"] = profile["threads"][0]["tid"] = 5000 + rank % 64
        process["facts"]["environment"] = [{"name": "PMI_RANK", "value": str(rank)}]
        (folder / f"{rank}.json").write_text(json.dumps(profile))


@case
def job_merge(report: Report) -> None:
    """Merging 16,000 generated profiles, one a rank, real dumps padded to the size of MPI's."""
    with target("crowd", 8, "ranks") as crowd:
        pids = children_of(crowd.pid)
        usual, odd = (run(HOTSTACK, "dump", pids[rank], "-f", "json").out for rank in (0, 7))
    with tempfile.TemporaryDirectory() as folder:
        write_ranks(Path(folder), usual, odd)
        files = [f"{folder}/{name}" for name in os.listdir(folder)]
        for name, proof in (("tree", "15999:[0-6,8-15999]"), ("text", "Outlier: rank 7 "),
                            ("html", "Outlier: rank 7 ")):
            merged = run(HOTSTACK, "report", "-f", name, *files)
            if proof not in merged.out:
                raise RuntimeError(f"-f {name} does not show the odd rank")
            report.figure(f"report -f {name}", merged.seconds, "s", at_most=5)
            report.figure(f"report -f {name}, peak memory", merged.megabytes, "MB", at_most=1000)
