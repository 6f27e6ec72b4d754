"""node: how many samples are whole, how many have a wrong frame, and the length of a stop."""

import re
from pathlib import Path
from typing import Any

from harness import Report, case, ready
from runtimes import PROGRAMS, completeness, runtime_program, stacks_of, stop_beside_native

WORKS = PROGRAMS / "node/works.js"


def nodes() -> dict[str, Path]:
    conda = {version: runtime_program(f"node-{version}", "node") for version in ("22", "24", "26")}
    return {"the system's": Path("/usr/bin/node")} | conda


def is_wrong(frames: list[Any]) -> bool:
    """By the rule in works.js. A frame may lack its line, and optimized code its inlined calls."""
    outer = None
    for frame in reversed(frames):
        match = re.fullmatch(r"g(\d+)_(\d)", frame["function"])
        if not match:
            continue
        script, depth = int(match[1]), int(match[2])
        if frame["file"] != f"g{script}.js" or frame.get("line", 0) not in (
                0, depth + 1 + script % 5):
            return True
        if outer is not None and (script != outer[0] or depth <= outer[1]):
            return True
        outer = script, depth
    return False


def share(profile: Any, function: str) -> float:
    """Of the samples with JavaScript's frames, the percentage that have this one."""
    stacks = [(count, frames) for count, _, frames in stacks_of(profile)
              if any(frame.get("kind") == "js" for frame in frames)]
    having = sum(count for count, frames in stacks
                 if any(frame["function"] == function for frame in frames))
    return 100 * having / sum(count for count, _ in stacks)


@case
def node_stacks(report: Report) -> None:
    """node serves HTTP, and makes and drops code: whole stacks, wrong frames, and a stop"""
    for name, node in nodes().items():
        for way in ("serve", "churn"):
            with ready(node, WORKS, way) as process:
                what = f"{name}, {way}"
                profile = completeness(report, what, process.pid, 3)
                report.figure(f"{what}: with every function named",
                              100 - share(profile, "[JavaScript]"), "%", at_least=99)
                if way == "serve":
                    stop_beside_native(report, what, process.pid)
                else:
                    wrong = sum(count for count, _, frames in stacks_of(profile)
                                if is_wrong(frames))
                    report.figure(f"{what}: with a wrong frame", wrong, "samples", at_most=0)
