"""The processes and threads of a running program."""

import os
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness import started

GONE = (FileNotFoundError, ProcessLookupError)


def threads(pid: int) -> list[int]:
    try:
        return [int(name) for name in os.listdir(f"/proc/{pid}/task")]
    except GONE:
        return []


def stat(tid: int) -> list[str]:
    """The fields from the state on; none for a thread that is gone."""
    try:
        return Path(f"/proc/{tid}/task/{tid}/stat").read_text().rpartition(")")[2].split()
    except GONE:
        return []


def state(tid: int) -> str:
    """The letter that ps shows, which is X for a thread that is gone."""
    return (stat(tid) or ["X"])[0]


def is_io_worker(tid: int) -> bool:
    """The threads of io_uring have no user stack."""
    fields = stat(tid)
    return bool(fields) and int(fields[6]) & 0x10 != 0


def family(pid: int) -> list[int]:
    """A process and its descendants."""
    found = [pid]
    for tid in threads(pid):
        with suppress(*GONE):
            for child in Path(f"/proc/{pid}/task/{tid}/children").read_text().split():
                found += family(int(child))
    return found


def send(tid: int, number: signal.Signals) -> None:
    """Signals a thread's process. The kernel hands the signal to that thread, if it can."""
    with suppress(ProcessLookupError):
        os.kill(tid, number)


@contextmanager
def started_family(*command: object) -> Iterator["subprocess.Popen[str]"]:
    """As `started`, but the program's descendants end with it."""
    with started(*command) as process:
        try:
            yield process
        finally:
            stopped: set[int] = set()  # so that none starts another
            while process.returncode is None and (fresh := set(family(process.pid)) - stopped):
                for pid in fresh:
                    send(pid, signal.SIGSTOP)
                stopped |= fresh
            for pid in stopped:
                send(pid, signal.SIGKILL)
