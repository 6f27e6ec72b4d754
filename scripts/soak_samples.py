"""Samples targets that a stop could harm, with each set of rights, and counts their faults."""

import argparse
import json
import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

# The programs of tests/e2e_harm, and the kinds of each.
TARGETS = [("cuttable", kind) for kind in
           "pipe writev send sendmsg tcp terminal waitall zero readv getrandom sendfile copy "
           "file fallocate tcdrain recvmmsg".split()]
TARGETS += [("touchy", kind) for kind in ["winch", "child", "quiet", "realtime"]]
TARGETS += [("touchy_tracer", kind) for kind in ["attach", "traceme"]]
RIGHTS = ["all", "proof", "perf", "neither"]


def sample(build: Path, rights: str, pid: int, rate: int, seconds: float) -> Counter[str]:
    """One run of hotstack. Only a running thread is at risk, so only its samples count."""
    profile = json.loads(subprocess.run(
        [build / "targets/confined", rights, build / "hotstack", str(pid), "--children", "--cpu",
         "-r", str(rate), "-d", str(seconds), "-f", "json"],
        stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, check=False).stdout)
    samples = sum(sum(thread["runs"]["count"]) for thread in profile["threads"])
    return Counter(samples=samples, stops=profile["stats"]["stops"])


def soak(build: Path, rights: str, command: list[str], samples: int, rate: int) -> Counter[str]:
    counts: Counter[str] = Counter()
    with subprocess.Popen([str(build / "targets" / command[0]), *command[1:]], text=True, bufsize=1,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          start_new_session=True) as target:
        assert target.stdin and target.stdout
        try:
            target.stdout.readline()
            # What hotstack has learned of a thread makes it safer, so it starts anew often.
            while counts["samples"] < samples:
                counts += sample(build, rights, target.pid, rate, min(2, samples / rate))
            target.stdin.write("\n")
            counts["tries"], counts["faults"] = map(int, target.stdout.readline().split()[1:])
        finally:
            os.killpg(target.pid, signal.SIGKILL)
    return counts


def main() -> int:
    parser = argparse.ArgumentParser(prog="soak samples", description=__doc__)
    parser.add_argument("--build", type=Path, required=True, help="the build folder")
    parser.add_argument("--samples", type=int, default=1000000, help="for each set of rights")
    parser.add_argument("--rate", type=int, default=10000)
    parser.add_argument("--rights", nargs="+", choices=RIGHTS, default=RIGHTS)
    parser.add_argument("--first", action="store_true",
                        help="each call is the first of a new thread, so nothing foretells it")
    options = parser.parse_args()
    if os.geteuid() != 0:
        print("soak: dropping rights one by one takes root", file=sys.stderr)
        return 77

    commands = [[*target, "first"] if options.first else [*target] for target in TARGETS
                if target[0] == "cuttable" or not options.first]
    share = -(-options.samples // len(commands))
    faults = 0
    for rights in options.rights:
        total: Counter[str] = Counter()
        for command in commands:
            counts = soak(options.build, rights, command, share, options.rate)
            if counts["faults"]:
                print(f"{rights}: {' '.join(command)}: {counts['faults']} faults in "
                      f"{counts['tries']:,} tries", flush=True)
            total += counts
        faults += total["faults"]
        print(f"{rights}:", ", ".join(f"{total[what]:,} {what}" for what in
                                      ["samples", "stops", "tries", "faults"]), flush=True)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
