"""The values of `dump --locals` beside those of gdb's `bt full` and of py-spy."""

import json
import os
import re
import signal
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import HOTSTACK, ROOT, Report, case, ready, run
from runtimes import runtime_program
from sampling import Process

TESTS = ROOT / "tests" / "e2e_locals"
PYTHON = ROOT / ".runtimes" / "python-3.12" / "bin" / "python3"
STOPS = 12
COMPARABLE = r'-?[\d.]+|None|True|False|"[ -\[\]-~]{0,100}"|<(?!set |frozenset |bytes ).*>'
PYTHON_WORK = """
import json, re
print("ready", flush=True)
while True:
    json.loads(json.dumps({str(i): [i, i / 3, "x" * i] for i in range(99)}))
    re.sub("a(b+)", lambda found: found[1], "abbbab" * 50)
    compile("def f(x): return [y + 1 for y in x]", "f", "exec")
"""
PYTHON_SERVER = """
import functools, http.server, threading, urllib.request
class Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_): pass
handler = functools.partial(Handler, directory="/")
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
threading.Thread(target=server.serve_forever).start()
print("ready", flush=True)
while True:
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"http://127.0.0.1:{server.server_port}/").read()
"""


def stops(process: Process) -> Iterator[None]:
    """Stops a busy program at some moments, so that both tools see the same one."""
    for _ in range(STOPS):
        time.sleep(0.05)
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        yield
        process.send_signal(signal.SIGCONT)


def compare(report: Report, name: str, folder: Path, *command: object) -> None:
    counts: Counter[str] = Counter()
    ours, theirs = [], []
    dump = folder / "dump.json"
    with ready(*command) as process:
        gdb = ["gdb", "-nx", "-batch", "-p", process.pid]
        for _ in stops(process):
            ours.append(run(HOTSTACK, "dump", "--locals", process.pid, "-o", dump))
            theirs.append(run(*gdb, "-ex", "thread apply all bt full"))
            lines = run("env", f"DUMP={dump}", *gdb, "-x", TESTS / "check_in_gdb.py").out
            for line in lines.splitlines():
                if line.startswith("DIFFERS"):
                    print(line)
                elif line.startswith('{"equal"'):
                    counts.update(json.loads(line))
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


def beside_py_spy(theirs: Any, ours: list[str]) -> str:
    """Containers and long texts are cut in different ways, so they count by their names alone."""
    if not ours:
        return "only py-spy shows"
    if any(re.match(f"<[^ ]+ at {theirs['addr']:#x}>", one) for one in ours):
        return "are equal"
    if not re.fullmatch(COMPARABLE, theirs["repr"] or ""):
        return "are not compared"
    if theirs["repr"] in ours:
        return "are equal"
    print("DIFFERS", theirs, ours)
    return "differ"


@case
def locals_beside_py_spy(report: Report) -> None:
    """The variables of Python's HTTP server and client, stopped at twelve moments."""
    counts: Counter[str] = Counter()
    with ready(PYTHON, "-c", PYTHON_SERVER) as process:
        for _ in stops(process):
            dump = json.loads(run(HOTSTACK, "dump", "--locals", process.pid, "-f", "json").out)
            ours: dict[tuple[int, int, str], list[str]] = {}
            for stack in dump["processes"][0]["values"]:
                for frame in stack["frames"]:
                    for one in frame["variables"]:
                        key = stack["tid"], dump["frames"][frame["frame"]]["line"], one["name"]
                        ours.setdefault(key, []).append(one["value"])
            for thread in json.loads(run(runtime_program("py-spy", "py-spy"), "dump", "--locals",
                                         "--nonblocking", "--json", "-p", process.pid).out):
                for frame in thread["frames"]:
                    for one in frame["locals"]:
                        key = thread["os_thread_id"], frame["line"], one["name"]
                        counts[beside_py_spy(one, ours.get(key, []))] += 1
    report.figure("values that are equal", counts["are equal"], at_least=STOPS)
    report.figure("values that differ", counts["differ"], at_most=0)
    for outcome in "only py-spy shows", "are not compared":
        report.figure(f"values that {outcome}", counts[outcome])
