"""Stacks of real programs at rest, beside the dump that each one's runtime writes."""

import json
import os
import re
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from harness import HOTSTACK, Report, case, folded, run, started
from runtimes import runtime_program

Stacks = Counter[tuple[str, ...]]


def places(suffix: str, *arguments: object) -> Stacks:
    """Each stack as its files and lines in one language, outermost first."""
    found: Stacks = Counter()
    for stack, count in folded(run(HOTSTACK, *arguments, "--lines", "-f", "folded").out).items():
        if frames := tuple(re.findall(rf"\(([^();]+\.{suffix}:\d+)\)", stack)):
            found[frames] += count
    return found


def compare(report: Report, what: str, ours: Stacks, theirs: Stacks) -> None:
    if not theirs:
        raise RuntimeError(f"{what} wrote no dump")
    for stack, count in (theirs - ours).items():
        print(f"  only in the runtime's dump, {count} of: {';'.join(stack)}")
    report.figure(f"{what}: stacks that differ, of {theirs.total()}", (theirs - ours).total(),
                  at_most=0)


def outside_runtime(stacks: Stacks) -> Stacks:
    """Go's dump ends a goroutine in a system call where it left the scheduler, and adds a thread's
    own stack."""
    return Counter({stack: count for stack, count in stacks.items()
                    if not re.search(r"lock_futex\.go", ";".join(stack))})


@case
def own_dump_go(report: Report) -> None:
    """podman's service, stripped, beside its dump on SIGQUIT."""
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "dump"), "w") as dump:
        command = ["podman", "--root", f"{folder}/root", "--runroot", f"{folder}/run",
                   "--storage-driver", "vfs", "system", "service", "-t", "0",
                   f"unix://{folder}/socket"]
        with subprocess.Popen(command, stderr=dump) as podman:
            try:
                time.sleep(5)
                ours = places("go", "dump", "--tasks", podman.pid)
            finally:
                os.kill(podman.pid, signal.SIGQUIT)
        compare(report, "podman", ours, outside_runtime(places("go", "report", dump.name)))


@case
def own_dump_java(report: Report) -> None:
    """jshell at its prompt, beside jstack; and its virtual threads, beside jcmd."""
    virtual = ("var gate = new java.util.concurrent.SynchronousQueue<Object>();"
               "for (int i = 0; i < 50; ++i) Thread.startVirtualThread(() -> {"
               " try { gate.take(); } catch (InterruptedException e) {} });")
    for version in 11, 21, 25:
        def tool(name: str) -> Path:
            return runtime_program(f"java-{version}", name)
        with started(tool("jshell"), "--execution", "local", "-s") as shell, \
                tempfile.TemporaryDirectory() as folder:
            assert shell.stdin and shell.stdout
            print(virtual if version > 11 else "", '\n"rea" + "dy"\nSystem.out.println(6 * 7)',
                  file=shell.stdin, flush=True)
            while not shell.stdout.readline().endswith("42\n"):
                pass
            time.sleep(3)
            ours = places("java", "dump", shell.pid)
            dump = Path(folder, "dump")
            dump.write_text(run(tool("jstack"), shell.pid).out)
            compare(report, f"Java {version}", ours, places("java", "report", dump))
            if version == 11:
                continue
            run(tool("jcmd"), shell.pid, "Thread.dump_to_file", "-format=json", f"{dump}.json")
            containers = json.loads(Path(f"{dump}.json").read_text())["threadDump"]
            stacks = [re.findall(r"\(([^();]+\.java:\d+)\)", ";".join(reversed(thread["stack"])))
                      for container in containers["threadContainers"]
                      for thread in container["threads"] if "VirtualThread.run" in str(thread)]
            # This dump hides the frames of the JDK's plumbing, which jstack and hotstack show.
            shown = {place for stack in stacks for place in stack}
            ours = Counter(tuple(place for place in stack if place in shown) for stack in
                           places("java", "dump", "--tasks", shell.pid).elements())
            compare(report, f"Java {version}, virtual", ours, Counter(map(tuple, stacks)))
