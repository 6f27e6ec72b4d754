"""Dumps of many goroutines and Java threads, beside each runtime's own tool."""

import os
import tempfile
from pathlib import Path

from harness import Report, case, ready, run
from runtimes import PROGRAMS
from waits import fastest


@case
def goroutines(report: Report) -> None:
    """A dump of a Go program with 100,000 goroutines; delve needs it not stripped."""
    with tempfile.TemporaryDirectory() as folder:
        program = os.path.join(folder, "app")
        run("go", "build", "-ldflags=-s -w", "-o", program, PROGRAMS / "goroutines.go")
        with ready(program, "crowd") as crowd:
            dump = fastest("dump", crowd.pid)
        run("go", "build", "-o", program, PROGRAMS / "goroutines.go")
        script = Path(folder, "script")
        script.write_text("goroutines -t\nexit\n")
        with ready(program, "crowd") as crowd:
            delve = run("env", f"XDG_CONFIG_HOME={folder}", "dlv", "attach", crowd.pid,
                        "--allow-non-terminal-interactive", "--init", script, check=False)
    if " 100000 goroutines " not in dump.out or delve.out.count("main.publish") < 100000:
        raise RuntimeError("a dump lacks some of the goroutines")
    report.figure("hotstack dump, stripped", dump.seconds, "s", at_most=1)
    report.figure("peak memory", dump.megabytes, "MB", at_most=200)
    report.figure(f"delve's {delve.seconds:.1f} s / hotstack's", delve.seconds / dump.seconds, "×")
    report.figure("delve's peak memory", delve.megabytes, "MB")


@case
def java_threads(report: Report) -> None:
    """A dump of a JVM with 1,000 threads, beside jstack."""
    with tempfile.NamedTemporaryFile("r") as log, \
            ready("java", f"-Xlog:safepoint:file={log.name}::filecount=0",
                  "-XX:+UnlockDiagnosticVMOptions", "-XX:GuaranteedSafepointInterval=0",
                  Path(__file__).with_name("Crowd.java")) as jvm:
        log.read()
        dump = fastest("dump", jvm.pid)
        safepoints = log.read().count("Safepoint ")
        jstack = min((run("jstack", jvm.pid) for _ in range(3)), key=lambda one: one.seconds)
        if "Crowd.descend" not in dump.out or "Safepoint " not in log.read():
            raise RuntimeError("the dump lacks Java's frames, or the log jstack's safepoints")
    report.figure("hotstack dump", dump.seconds, "s")
    report.figure(f"that / jstack's {jstack.seconds:.2f} s", dump.seconds / jstack.seconds, "×",
                  at_most=1)
    report.figure("safepoints meanwhile", safepoints, at_most=0)
