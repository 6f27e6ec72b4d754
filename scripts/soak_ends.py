"""Ends hotstack in every way, at random moments, and checks that its target never notices."""

import argparse
import os
import random
import select
import signal
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from soak_samples import RIGHTS

DEADLINE = 60.0


class Harm(Exception):
    pass


def eventually(what: str, condition: Callable[[], object]) -> None:
    end = time.monotonic() + DEADLINE
    while not condition():
        if time.monotonic() > end:
            raise Harm(f"gave up waiting until {what}")
        time.sleep(0.0005)


def read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def state(folder: Path) -> str:
    return read(folder / "stat").rpartition(") ")[2][:1] or "X"


class Target:
    """tests/targets/self_check.c"""

    def __init__(self, program: Path) -> None:
        self.process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        bufsize=0, start_new_session=True)
        self.counts: Counter[str] = Counter()
        self.answer()

    def send(self, command: str) -> None:
        assert self.process.stdin
        self.process.stdin.write(command.encode() + b"\n")

    def answer(self) -> list[str]:
        assert self.process.stdout
        if not select.select([self.process.stdout], [], [], DEADLINE)[0]:
            raise Harm(f"the target does not answer; its threads are in states {self.states()}")
        return self.process.stdout.readline().decode().split()

    def check(self) -> Counter[str]:
        """Sees every thread get on, and returns the faults since the last check."""
        self.send("check")
        words = self.answer()[1:]
        counts = Counter({name: int(count) for name, count in zip(words[::2], words[1::2])})
        faults, self.counts = counts - self.counts, counts
        return faults

    def threads(self) -> list[Path]:
        return list(Path(f"/proc/{self.process.pid}/task").iterdir())

    def states(self) -> str:
        return "".join(state(thread) for thread in self.threads())

    def traced(self) -> bool:
        statuses = (read(thread / "status") for thread in self.threads())
        return any(status and "TracerPid:\t0\n" not in status for status in statuses)


class Soak:
    def __init__(self, build: Path, seed: int) -> None:
        self.build = build
        self.random = random.Random(seed)
        self.target = Target(build / "targets/self_check")
        self.done: Counter[str] = Counter()

    def check(self, eintr_is: str = "") -> None:
        faults = self.target.check()
        if eintr_is:
            self.done[eintr_is] += faults.pop("interrupted", 0)
        if faults:
            raise Harm(f"the target found {dict(faults)}")

    def worker(self, front: int) -> int:
        children = read(Path(f"/proc/{front}/task/{front}/children")).split()
        return int(children[0]) if children else 0

    def disturb(self, front: int) -> None:
        """Something else that happens during a profile."""
        event = self.random.choice(["", "", "", "Ctrl-Z on hotstack", "job control", "exec"])
        self.done[event] += 1
        if event == "Ctrl-Z on hotstack":
            os.killpg(front, signal.SIGTSTP)
            eventually("hotstack stops", lambda: state(Path(f"/proc/{front}")) == "T")
            self.check()
            os.killpg(front, signal.SIGCONT)
        elif event == "job control":
            self.check()
            self.target.process.send_signal(signal.SIGSTOP)
            eventually("the target stops", lambda: set(self.target.states()) <= set("TXZ"))
            time.sleep(self.random.uniform(0, 0.01))
            if set(self.target.states()) & set("S"):
                raise Harm("the stopped target went on")
            self.target.process.send_signal(signal.SIGCONT)
            self.check("EINTR from job control, as without hotstack")
        elif event == "exec":
            self.check()
            self.target.send("exec")
            self.target.answer()
            self.target.counts.clear()

    def round(self, signals: int) -> None:
        options = self.random.choice(["", "", "--children", "--children", "--no-stop"]).split()
        rate = self.random.choice(["99", "1000", "10000", "10000"])
        rights = self.random.choice(RIGHTS) if os.geteuid() == 0 else "all"
        with subprocess.Popen([self.build / "targets/confined", rights, self.build / "hotstack",
                               str(self.target.process.pid), "-d", "0", "-r", rate, *options],
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                              preexec_fn=os.setpgrp) as front:
            try:
                self.end(front, signals)
            finally:
                front.kill()

    def end(self, front: "subprocess.Popen[bytes]", signals: int) -> None:
        # Without a proof, stops begin only once a thread has been watched for a while.
        time.sleep(self.random.uniform(0, self.random.choice([0.02, 0.3])))
        self.disturb(front.pid)
        self.target.send(f"signals {signals}")
        time.sleep(self.random.uniform(0, 0.015))
        way = self.random.choice(["SIGKILL", "SIGKILL", "SIGTERM", "SIGINT", "SIGKILL of both"])
        worker = self.worker(front.pid)
        # Until the front has gone, the worker's id cannot pass to another process.
        if way == "SIGKILL of both" and worker:
            os.kill(worker, signal.SIGKILL)
        os.killpg(front.pid, signal.Signals[way.split()[0]])
        eventually("hotstack exits", lambda: front.poll() is not None)
        eventually("the worker exits", lambda: state(Path(f"/proc/{worker}")) in "XZ")
        eventually("the target is let go", lambda: not self.target.traced())
        if (lost := self.target.answer()) != ["lost", "0"]:
            raise Harm(f"of {signals} signals, the target {' '.join(lost)}")
        # A worker that is killed between a stop and its end cannot hide the interruption.
        self.check("EINTR after SIGKILL of the worker" if way == "SIGKILL of both" else "")
        self.done[f"ended by {way}"] += 1
        self.done["signals, none lost or doubled"] += signals


def main() -> int:
    parser = argparse.ArgumentParser(prog="soak ends", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--signals", type=int, default=1000000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    soak = Soak(options.build, options.seed)
    try:
        for number in range(options.kills):
            try:
                soak.round(-(-options.signals // options.kills))
            except Harm as harm:
                print(f"soak: round {number} of seed {options.seed}: {harm}", file=sys.stderr)
                return 1
    finally:
        os.killpg(soak.target.process.pid, signal.SIGKILL)
    for what, count in sorted(soak.done.items()):
        if what:
            print(f"{count:9,} {what}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
