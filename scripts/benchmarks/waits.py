"""What the verdict costs: following waits on a crowded machine."""

import tempfile
from pathlib import Path

from harness import BUILD, HOTSTACK, Report, Run, case, ready, run, target


def fastest(*arguments: object) -> Run:
    return min((run(HOTSTACK, *arguments) for _ in range(3)), key=lambda one: one.seconds)


@case
def following(report: Report) -> None:
    """A deadlock through a pipe, beside 5,000 other processes, with and without --no-follow."""
    scene = BUILD / "tests" / "e2e_findings" / "tangled"
    with tempfile.TemporaryDirectory() as folder, target("crowd", 5000):
        apart = ["unshare", "--pid", "--fork", "--kill-child", f"--wd={folder}"]
        with ready(*apart, scene, "wait_before_reading") as parent:
            pid = Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().strip()
            for name, command in ("dump", ["dump"]), ("a profile of 2 s", ["-d", "2"]):
                followed = fastest(*command, pid)
                alone = fastest(*command, pid, "--no-follow")
                if "flooder" not in followed.out.partition("\n")[0]:
                    raise RuntimeError("the wait was not followed")
                report.figure(f"{name}, without following", alone.seconds, "s")
                report.figure("added", followed.seconds - alone.seconds, "s", at_most=0.5)
