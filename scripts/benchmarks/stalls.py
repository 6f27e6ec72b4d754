"""How long a target that is stuck can keep hotstack from ending."""

import os
import tempfile

from harness import HOTSTACK, Report, case, run, target


@case
def stalls(report: Report) -> None:
    """time beyond -d 0.1, on targets that block their readers"""
    with tempfile.TemporaryDirectory() as folder:
        targets = {"a thread in D state": ["vfork_parent"],
                   "a thread that spins in the kernel": ["kernel_spin"]}
        if os.geteuid() == 0:
            targets["12 stacks that wait for userfaultfd"] = ["stalled_stack", "userfaultfd"]
            targets["12 stacks that wait for FUSE"] = ["stalled_stack", "fuse", folder]
        for what, (name, *arguments) in targets.items():
            with target(name, *arguments) as process:
                seconds = max(run(HOTSTACK, process.pid, "-d", 0.1).seconds for _ in range(3))
            report.figure(what, seconds - 0.1, "s", at_most=2)
