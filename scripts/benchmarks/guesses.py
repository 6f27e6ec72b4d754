"""How often the steppers that guess are wrong, by the answer of the tables.

tests/check_guesses unwinds each distinct stack of a real program by its tables, and then twice
more: as if no module had any, and, in a system call, with the two registers that /proc gives of a
sleeper. A frame is invented if the tables' stack lacks it, and skipped if the guess passed over
it."""

import tempfile
from collections import Counter
from pathlib import Path

import programs_loads as loads
from harness import BUILD, Report, case, run
from programs_processes import family

COLUMNS = ["stacks", "cut", "frames", "invented", "skipped"]
ROUNDS = 6  # each finds the processes anew


@case
def guesses(report: Report) -> None:
    """MariaDB, nginx, g++, CPython and Open MPI, without tables and without registers"""
    totals: dict[str, Counter[str]] = {"tables": Counter(), "registers": Counter()}
    for load in (loads.mariadb, loads.nginx, loads.build, loads.python, loads.mpi):
        with tempfile.TemporaryDirectory() as folder, load(Path(folder)) as pid:
            for _ in range(ROUNDS):
                out = run(BUILD / "tests/check_guesses/check_guesses", 1, *family(pid)).out
                for lack, *numbers in map(str.split, out.splitlines()):
                    totals[lack] += Counter(dict(zip(COLUMNS, map(int, numbers))))
    for lack, total in totals.items():
        report.figure(f"without {lack}: stacks", total["stacks"])
        report.figure(f"without {lack}: cut", 100 * total["cut"] / total["stacks"], "%")
        for fault in ("invented", "skipped"):
            report.figure(f"without {lack}: {fault}, of {total['frames']:,} frames",
                          100 * total[fault] / total["frames"], "%", at_most=1)
