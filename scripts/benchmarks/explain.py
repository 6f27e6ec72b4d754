"""`explain` on many rows, and how often it is right on few."""

import json
import random
import tempfile
from pathlib import Path

from harness import HOTSTACK, Report, case, run

PLANTED = "open-files limit ≤ 1024 and kernel = 5.4"
LIBRARIES = 20


def made_process(chance: random.Random, host: int, rank: int) -> dict[str, object]:
    """One process in twelve has the planted cause, and one outcome in ten is the wrong one."""
    files = 256 << chance.randrange(6)
    kernel = ("5.4.0-91", "5.14.0-70", "5.15.0-3", "6.1.0-9", "6.6.8-1", "6.8.0-4")[host % 6]
    failed = (files <= 1024 and kernel.startswith("5.4.")) != (chance.random() < 0.1)
    setup = {
        "kernel": kernel, "system": f"Linux {host % 5}", "cpu": f"Model {host % 7}",
        "cpus": 32 << host % 11 % 3, "allowed_cpus": 1 << chance.randrange(4),
        "memory_bytes": (256 << 30) - host * 4096, "available_memory_bytes": chance.getrandbits(37),
        "temp_size_bytes": 1 << 40, "temp_free_bytes": chance.getrandbits(40), "user": 1000,
        "start_ticks": 1 + rank,
        "rlimits": {"open_files": files, "processes": 4096, "stack_bytes": 8 << 20 + rank % 2,
                    "data_bytes": -1, "address_space_bytes": -1, "file_size_bytes": -1,
                    "locked_memory_bytes": chance.choice((65536, -1)), "cpu_time_seconds": -1},
        "modules": [2 * i + chance.randrange(2) for i in range(LIBRARIES)]}
    return {"pid": 1000 + rank, "name": "solver", "executable": "/opt/solver", "host": f"n{host}",
            "outcome": {"status": 3 if failed else 0},
            "facts": {"setup": setup, "environment": [
                {"name": "PMIX_RANK", "value": str(rank)},
                {"name": "OMP_NUM_THREADS", "value": str(1 << chance.randrange(4))}]}}


def write_host(path: Path, processes: list[dict[str, object]]) -> None:
    path.write_text(json.dumps({
        "format": "hotstack", "version": 1,
        "stats": {"started_ns": 1, "ticks": 1}, "processes": processes,
        "modules": [{"path": f"/lib/libpart{i // 2}.so.{i % 2}", "build_id": f"{i:040x}"[::-1]}
                    for i in range(2 * LIBRARIES)],
        "frames": [{"function": "main"}],
        "tree": {"nodes": {"frame": [0], "caller": [None]},
                 "stacks": {"leaf": [0], "end": ["root"]}},
        "calls": [{}],
        "threads": [{"process": i, "tid": process["pid"],
                     "runs": {"start_ns": [0], "count": [1], "stack": [0], "call": [0]}}
                    for i, process in enumerate(processes)]}))


def write_job(folder: Path, hosts: int) -> None:
    chance = random.Random(1)
    for host in range(hosts):
        processes = [made_process(chance, host, host * 100 + i) for i in range(100)]
        write_host(folder / f"n{host}.json", processes)


@case
def explain_rows(report: Report) -> None:
    """100,000 generated processes in 1000 saved profiles; a two-condition cause, 10% noise."""
    with tempfile.TemporaryDirectory() as name:
        write_job(Path(name), 1000)
        done = run(HOTSTACK, "explain", "-f", "json", *sorted(Path(name).iterdir()))
    result = json.loads(done.out)
    label = result["labels"][0]
    report.figure("rows", result["bad"] + result["good"], at_least=100_000)
    report.figure("attributes that vary", len(result["attributes"]))
    report.figure("time, reading included", done.seconds, "s", at_most=10)
    report.figure("peak memory", done.megabytes, "MB")
    report.figure("the planted rule and no other", [r["text"] for r in label["rules"]] == [PLANTED],
                  at_least=1)
    report.figure("held-out error", 100 * label["held_out_error"], "%")
    report.figure("error of always guessing the majority", 100 * label["majority_error"], "%")


def learned(path: Path, processes: list[dict[str, object]]) -> list[str]:
    write_host(path, processes)
    labels = json.loads(run(HOTSTACK, "explain", "-f", "json", path).out)["labels"]
    return [rule["text"] for label in labels for rule in label["rules"]]


@case
def explain_accuracy(report: Report) -> None:
    """100 generated jobs of each size, with that cause and noise, and with shuffled outcomes."""
    with tempfile.TemporaryDirectory() as name:
        path = Path(name, "job.json")
        invented = 0
        for size in (100, 300, 1000):
            exact = 0
            for seed in range(100):
                chance = random.Random(seed)
                processes = [made_process(chance, rank % 60, rank) for rank in range(size)]
                exact += learned(path, processes) == [PLANTED]
                outcomes = [process["outcome"] for process in processes]
                for process, outcome in zip(processes, chance.sample(outcomes, size)):
                    process["outcome"] = outcome
                invented += bool(learned(path, processes))
            report.figure(f"{size} processes: exactly the planted rule", exact, "%",
                          at_least=90 if size == 1000 else None)
        # explain tests at 1%, so 300 jobs give it more than 7 rules once in a hundred tries.
        report.figure("of the 300 shuffled jobs, those with any rule", invented, at_most=7)
