"""Java frames, from JVMs that run javac with no flags."""

import tempfile
from pathlib import Path

from harness import Report, case, ready
from runtimes import PROGRAMS, completeness, runtime_program, stacks_of, stop_beside_native

UNNAMED = {"[freed Java code]", "[compiled Java]", "[generated code]"}


@case
def runtime_hotspot(report: Report) -> None:
    """javac in a loop, on each version of HotSpot"""
    javas = {17: Path("java"), 21: runtime_program("java-21", "java"),
             25: runtime_program("java-25", "java")}
    for version, java in javas.items():
        with tempfile.TemporaryDirectory() as classes, \
                ready(java, Path(__file__).with_name("Compile.java"), "-d", classes,
                      *sorted(PROGRAMS.glob("*.java"))) as jvm:
            profile = completeness(report, f"Java {version}", jvm.pid)
            stacks = [(count, frames) for count, _, frames in stacks_of(profile)
                      if any(frame["function"] == "Compile.main" for frame in frames)]
            sure = sum(count for count, frames in stacks
                       if not any(frame["function"] in UNNAMED or frame["guessed"]
                                  for frame in frames))
            total = sum(count for count, _ in stacks)
            report.figure(f"Java {version}: no frame guessed or unnamed, of {total} in javac",
                          100 * sure / total, "%")
            stop_beside_native(report, f"Java {version}", jvm.pid)
