"""What the cases of every language runtime measure. Each runtime has a module runtime_NAME."""

import os
import signal
import statistics
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from harness import ROOT, Report, ready, target
from sampling import recorded

PROGRAMS = ROOT / "tests/programs"


def runtime_program(environment: str, name: str) -> Path:
    """A program in an environment that scripts/install-runtimes made."""
    path = Path(os.environ.get("HOTSTACK_RUNTIMES", ROOT / ".runtimes"), environment, "bin", name)
    if not path.exists():
        raise RuntimeError(f"there is no {path}; run scripts/install-runtimes")
    return path


def stacks_of(profile: Any) -> list[tuple[int, str, list[Any]]]:
    """For each run of a saved profile: its samples, its end, and its frames, innermost first."""
    nodes, stacks = profile["tree"]["nodes"], profile["tree"]["stacks"]
    found = []
    for thread in profile["threads"]:
        for count, stack in zip(thread["runs"]["count"], thread["runs"]["stack"]):
            frames = []
            node = stacks["leaf"][stack]
            while node is not None:
                frames.append(profile["frames"][nodes["frame"][node]])
                node = nodes["caller"][node]
            found.append((count, stacks["end"][stack], frames))
    return found


def completeness(report: Report, what: str, pid: int, seconds: float = 5) -> Any:
    """Reports the share of samples that reach their thread's root, and returns the profile.

    Only running threads count: a runtime's many sleepers would hide every failure."""
    profile = recorded(pid, "-d", seconds, "-r", 499)[1]
    states = [state for thread in profile["threads"] for state in thread["runs"]["state"]]
    running = [run for run, state in zip(stacks_of(profile), states) if state == "running"]
    total = sum(count for count, _, _ in running)
    complete = sum(count for count, end, _ in running if end == "root")
    report.figure(f"{what}: complete, of {total} running samples", 100 * complete / total, "%",
                  at_least=99)
    return profile


def median_stop(pid: int) -> float:
    """Microseconds for which hotstack holds a thread, at the default rate."""
    stats = recorded(pid, "-d", 1, "--always-stop")[1]["stats"]
    if stats["stops"] == 0:
        raise RuntimeError(f"process {pid} was never stopped")
    return float(stats["median_stop_ns"]) / 1e3


def stop_beside_native(report: Report, what: str, pid: int,
                       same_work: Sequence[object] = ()) -> float:
    """Reports and returns the length of a stop of a process that has one busy thread.

    It takes turns with a native process, so that a change in the machine's mood hits both. That one
    touches no memory, and so leaves hotstack's and the kernel's code in the caches. `same_work`
    starts the very program with its runtime hidden from hotstack; the goal is then set by that."""
    peers: dict[str, Callable[[], Any]] = {"a native thread's": lambda: target("load", 1, 0)}
    if same_work:
        peers["its own with native frames alone,"] = lambda: ready(*same_work)
    stops: list[float] = []
    of_peers: dict[str, list[float]] = {name: [] for name in peers}
    for _ in range(int(os.environ.get("BENCH_ROUNDS", 5))):
        stops.append(median_stop(pid))
        os.kill(pid, signal.SIGSTOP)
        try:
            for name, start in peers.items():
                with start() as peer:
                    of_peers[name].append(median_stop(peer.pid))
        finally:
            os.kill(pid, signal.SIGCONT)
    stop = statistics.median(stops)
    report.figure(f"{what}: a stop", stop, "µs")
    for name, others in of_peers.items():
        other = statistics.median(others)
        report.figure(f"{what}: a stop / {name} {other:.1f} µs", stop / other, "×",
                      at_most=2 if name == list(peers)[-1] else None)
    return stop


def stop_beside_itself(report: Report, what: str, pid: int, symbol: str) -> None:
    """The same, beside a copy of the program that lacks the symbol by which hotstack knows it."""
    arguments = Path(f"/proc/{pid}/cmdline").read_text().split("\0")[1:-1]
    name = symbol.encode() + b"\0"
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "plain")
        copy.write_bytes(Path(f"/proc/{pid}/exe").read_bytes().replace(name, name.swapcase()))
        copy.chmod(0o755)
        # An extension that needs the symbol is left out, with a warning.
        quiet = ["sh", "-c", 'exec "$@" 2>/dev/null', "sh"]
        stop_beside_native(report, what, pid, [*quiet, copy, *arguments])
