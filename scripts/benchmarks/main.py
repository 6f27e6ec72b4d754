"""Runs the cases of every module in this folder, and fails if a figure misses its goal."""

import importlib
import os
import platform
import re
import sys
from pathlib import Path

import harness


def main(patterns: list[str]) -> int:
    for path in sorted(Path(__file__).parent.glob("*.py")):
        importlib.import_module(path.stem)
    if patterns == ["--list"]:
        for name, case in harness.CASES.items():
            print(f"{name:24}{case.__doc__}")
        return 0
    chosen = [name for name in harness.CASES if re.search("|".join(patterns), name)]
    if not chosen:
        print("bench: no such case; --list names them", file=sys.stderr)
        return 2

    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{model[1] if model else platform.machine()}, {os.cpu_count()} CPUs, "
          f"Linux {platform.release()}, uid {os.geteuid()}")
    report = harness.Report()
    for name in chosen:
        print(f"\n{name}: {harness.CASES[name].__doc__}", flush=True)
        harness.CASES[name](report)
    print(f"\nMissed: {'; '.join(report.missed)}" if report.missed else "\nEvery goal is met.")
    return 1 if report.missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
