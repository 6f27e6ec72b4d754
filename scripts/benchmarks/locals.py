"""The values of `dump --locals` beside those of gdb's `bt full`, and what each costs."""

import json
import os
import signal
import tempfile
import time
from collections import Counter
from pathlib import Path

from harness import HOTSTACK, ROOT, Report, case, ready, run

TESTS = ROOT / "tests" / "e2e_locals"
PYTHON = ROOT / ".runtimes" / "python-3.12" / "bin" / "python3"
STOPS = 12
PYTHON_WORK = """
import json, re
print("ready", flush=True)
while True:
    json.loads(json.dumps({str(i): [i, i / 3, "x" * i] for i in range(99)}))
    re.sub("a(b+)", lambda found: found[1], "abbbab" * 50)
    compile("def f(x): return [y + 1 for y in x]", "f", "exec")
"""


def compare(report: Report, name: str, folder: Path, *command: object) -> None:
    """Stops a busy program at some moments, so that both tools see the same one."""
    counts: Counter[str] = Counter()
    ours, theirs = [], []
    dump = folder / "dump.json"
    with ready(*command) as process:
        gdb = ["gdb", "-nx", "-batch", "-p", process.pid]
        for _ in range(STOPS):
            time.sleep(0.05)
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
            ours.append(run(HOTSTACK, "dump", "--locals", process.pid, "-o", dump))
            theirs.append(run(*gdb, "-ex", "thread apply all bt full"))
            lines = run("env", f"DUMP={dump}", *gdb, "-x", TESTS / "check_in_gdb.py").out
            for line in lines.splitlines():
                if line.startswith("DIFFERS"):
                    print(line)
                elif line.startswith('{"equal"'):
                    counts.update(json.loads(line))
            process.send_signal(signal.SIGCONT)
    report.figure(f"{name}: values equal to gdb's", counts["equal"], at_least=STOPS)
    report.figure("values that differ", counts["differ"], at_most=0)
    report.figure("values at entry that gdb gets wrong when inlined", counts["gdb_is_wrong"])
    report.figure("values that only gdb shows", counts["only_gdb"])
    report.figure("values that only hotstack shows", counts["only_hotstack"])
    report.figure("CPU time, to gdb's", sum(one.cpu_seconds for one in ours)
                  / sum(one.cpu_seconds for one in theirs), "x", at_most=1)
    report.figure("peak memory, to gdb's", max(one.megabytes for one in ours)
                  / max(one.megabytes for one in theirs), "x", at_most=1)


@case
def locals_beside_gdb(report: Report) -> None:
    """The variables of optimized programs, each stopped at twelve moments."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for compiler in "g++", "clang++":
            run(compiler, "-O2", "-g", TESTS / "programs" / "churn.cc", "-o", folder / "churn")
            compare(report, f"C++ by {compiler}", folder, folder / "churn")
        compare(report, "CPython's C", folder, PYTHON, "-c", PYTHON_WORK)
