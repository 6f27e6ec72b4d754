"""bash: how many samples are whole, whether their calls are true, and the length of a stop."""

from harness import Report, case, ready
from runtimes import PROGRAMS, completeness, stacks_of, stop_beside_itself


@case
def bash_stacks(report: Report) -> None:
    """A script that spins: whole stacks, wrong calls, and the length of a stop"""
    script = PROGRAMS / "bash/job.sh"
    marks = {line.rpartition("# in ")[2]: number
             for number, line in enumerate(script.read_text().splitlines(), 1)}
    order = ["main", "spin", "step"]
    with ready("/bin/bash", script, "spin") as process:
        total = named = wrong = 0
        for count, _, frames in stacks_of(completeness(report, "bash", process.pid, 3)):
            calls = [frame for frame in reversed(frames) if frame.get("kind") == "bash"]
            total += count
            named += count * bool(calls)
            wrong += count * ([call["function"] for call in calls] != order[:len(calls)] or any(
                call.get("line", 0) not in (0, marks[call["function"]]) for call in calls))
        report.figure("bash: with the script's frames", 100 * named / total, "%", at_least=99)
        report.figure("bash: with a wrong frame", wrong, "samples", at_most=0)
        stop_beside_itself(report, "bash", process.pid, "execute_command_internal")
