"""What the cases of PHP and Perl share."""

import random
import re
import signal
import time
from pathlib import Path
from typing import Any

from harness import Report, ask
from runtimes import completeness, stacks_of, stop_beside_itself
from sampling import Process, recorded


def own_frames(frames: list[Any], language: str) -> list[Any]:
    """Outermost first."""
    return [frame for frame in reversed(frames) if frame.get("kind") == language]


def whole_samples(report: Report, what: str, process: Process, language: str) -> Any:
    """Reports the share of samples whose calls reach the main program, and returns them all."""
    stacks = stacks_of(completeness(report, what, process.pid, 3))
    whole = sum(count for count, _, frames in stacks
                if any(frame["function"][1:-1] == "main" for frame in own_frames(frames, language)))
    report.figure(f"{what}: with its own frames",
                  100 * whole / sum(count for count, _, _ in stacks), "%", at_least=99)
    return stacks


def is_possible(calls: list[Any], source: list[str]) -> bool:
    """By the comments of a program `busy`: each line is in its function, and calls the next."""
    owners: list[set[str]] = []
    nesting = [calls[0]["function"] if calls[0]["function"][1:-1] == "main" else ""]
    for text in source:
        if begins := re.search(r"(?://|#) function (\S+)", text):
            nesting.append(begins[1])
        ends = text.endswith(" end")
        owners.append(set(nesting[-2:] if begins or ends else nesting[-1:]))
        if ends:
            nesting.pop()
    for call, callee in zip(calls, [*calls[1:], None]):
        if line := call.get("line"):
            callees = source[line - 1].partition(" calls ")[2].split()
            if call["function"] not in owners[line - 1] or (
                    callee and callee["function"] not in callees):
                return False
    return True


def busy_program(report: Report, what: str, process: Process, source: Path, language: str) -> None:
    lines = source.read_text().splitlines()
    wrong = sum(count for count, _, frames in whole_samples(report, what, process, language)
                if (calls := own_frames(frames, language)) and not is_possible(calls, lines))
    report.figure(f"{what}: samples with a wrong frame", wrong, at_most=0)


def application(report: Report, what: str, process: Process, language: str) -> None:
    """For a program `tells`, whose handler of SIGUSR1 says what the language's backtrace is."""
    whole_samples(report, what, process, language)
    assert process.stdin
    pauses, differing = 50, 0
    for _ in range(pauses):
        time.sleep(random.uniform(0.001, 0.02))
        process.send_signal(signal.SIGUSR1)
        told = " ".join(ask(process)[1:])
        frames = stacks_of(recorded("dump", process.pid)[1])[0][2]
        seen = ";".join(f"{call['function']} ({call.get('file', '')}:{call.get('line', 0)})"
                        for call in own_frames(frames, language)
                        if language == "php" or call.get("file"))  # `caller` lacks XS subs
        if not seen.startswith(told + ";"):
            differing += 1
            print(f"  told {told}\n  seen {seen}")
        print(file=process.stdin, flush=True)
    report.figure(f"{what}: unlike its own backtrace, of {pauses}", differing, at_most=0)
    stop_beside_itself(report, what, process.pid,
                       "execute_ex" if language == "php" else "Perl_runops_standard")
