"""What a probe costs its target, beside perf on the same breakpoint."""

import shutil
import signal
import time

from harness import HOTSTACK, Report, ask, case, started, target


def seconds_for(calls: int, *observer: str) -> float:
    """The target's time for so many calls. PID and ADDRESS in `observer` are filled in."""
    with target("probed") as probed:
        if not observer:
            return int(ask(probed, f"right {calls}")[1]) / 1e9
        address = ask(probed, "where 1")[0]
        ask(probed)
        words = [word.replace("PID", str(probed.pid)).replace("ADDRESS", address)
                 for word in observer]
        with started(*words) as process:
            time.sleep(1)
            seconds = int(ask(probed, f"right {calls}")[1]) / 1e9
            process.send_signal(signal.SIGINT)
            process.communicate()
            return seconds


@case
def probe_cost(report: Report) -> None:
    """A function that is called without a pause, and a burst of calls that is counted whole."""
    probe = [HOTSTACK, "probe", "PID", "--call", "handle", "-d", "0", "-f", "folded"]
    calls = int(1e6 * 10 / seconds_for(10**6))
    alone = min(seconds_for(calls) for _ in range(2))
    probed = min(seconds_for(calls, *probe) for _ in range(2))
    report.figure("slowdown under a thinned probe", 100 * (probed / alone - 1), "%", at_most=6)
    burst = 2000
    ours = min(seconds_for(burst, *probe) for _ in range(3))
    report.figure("a hit, with its stack", 1e6 * ours / burst, "µs")
    if shutil.which("perf"):
        perf = ["perf", "record", "-q", "-o", "/dev/null", "-e", "mem:ADDRESS:x", "-c", "1",
                "--call-graph", "dwarf", "-p", "PID"]
        theirs = min(seconds_for(burst, *perf) for _ in range(3))
        report.figure("as a ratio to perf record", ours / theirs, "x", at_most=1.5)
