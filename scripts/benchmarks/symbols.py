"""Naming, on Ceph's libceph-common with Debian's compressed debug information."""

import random
import re
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BUILD, HOTSTACK, Report, case, folded, run, started

LIBRARY = "/usr/lib/x86_64-linux-gnu/ceph/libceph-common.so.2"
ADDRESSES = 10000
# eu-addr2line needs minutes for all the addresses, so it is stopped at this multiple of our time.
PEER_PATIENCE = 20


def debug_file() -> str:
    build_id = run("readelf", "-n", LIBRARY).out.split("Build ID: ")[1].split()[0]
    return f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"


def crushtool() -> Path:
    """Its package is only unpacked: to install it would set up a storage server."""
    folder = BUILD / "ceph-base"
    if not folder.exists():
        with tempfile.TemporaryDirectory() as scratch:
            subprocess.run(["apt-get", "download", "-qq", "ceph-base"], cwd=scratch, check=True)
            run("dpkg-deb", "--extract", *Path(scratch).glob("*.deb"), folder)
    return folder / "usr/bin/crushtool"


def answers_within(seconds: float | None, command: list[str], addresses: str) -> tuple[str, float]:
    start = time.monotonic()
    try:
        out = subprocess.run(command, input=addresses.encode(), capture_output=True,
                             timeout=seconds, check=True).stdout
    except subprocess.TimeoutExpired as expired:
        out = expired.stdout or b""
    return out.decode(errors="replace"), time.monotonic() - start


@case
def large_dwarf(report: Report) -> None:
    """A profile of crushtool, which spends its time in a library with much DWARF"""
    sizes = re.findall(r"ZLIB, (\w+)", run("readelf", "-SWt", debug_file(), check=False).out)
    report.figure("DWARF, decompressed", sum(int(size, 16) for size in sizes) / 1e6, "MB",
                  at_least=100)
    tool = crushtool()
    with tempfile.NamedTemporaryFile() as plan:
        run(tool, "-o", plan.name, "--build", "--num_osds", 1000, "host", "straw2", 10, "root",
            "straw2", 0)
        with started(tool, "-i", plan.name, "--test", "--num-rep", 3, "--min-x", 0, "--max-x",
                     20_000_000, "--show-bad-mappings") as process:
            profile = run(HOTSTACK, "-d", 5, "-f", "folded", "--lines", "--cpu", process.pid)
            dump = run(HOTSTACK, "dump", process.pid)
    stacks = folded(profile.out)
    with_lines = sum(count for stack, count in stacks.items() if "CrushTester.cc:" in stack)
    report.figure("samples with the library's lines", 100 * with_lines / sum(stacks.values()), "%",
                  at_least=90)
    report.figure("from the end of a 5 s profile to its output", profile.seconds - 5, "s",
                  at_most=1)
    report.figure("a dump, which has to wait for the DWARF", dump.seconds, "s")
    report.figure("peak memory", profile.megabytes, "MB")


@case
def naming(report: Report) -> None:
    """10,000 random addresses of that library with their inlined calls, beside eu-addr2line"""
    text = re.findall(r"\.text +PROGBITS +(\w+) \w+ (\w+)", run("readelf", "-SW", LIBRARY).out)
    start, size = (int(number, 16) for number in text[0])
    chance = random.Random(1)
    addresses = "".join(f"{start + chance.randrange(size):#x}\n" for _ in range(ADDRESSES))
    Path(debug_file()).read_bytes()  # so that neither waits for the disk

    namer = str(BUILD / "tests/name_addresses/name_addresses")
    out, ours = answers_within(None, [namer, LIBRARY], addresses)
    report.figure("hotstack", ours, "s")
    report.figure("frames for each address", (out.count("\n") - ADDRESSES) / ADDRESSES)
    peer = ["env", "-u", "DEBUGINFOD_URLS", "eu-addr2line", "-a", "-f", "-i", "-e", LIBRARY]
    out, theirs = answers_within(ours * PEER_PATIENCE, peer, addresses)
    done = len(re.findall(r"^0x[0-9a-f]+$", out, re.MULTILINE))
    report.figure(f"eu-addr2line -f -i, for the first {done}", theirs, "s")
    report.figure("its time over ours, at the least", theirs / ours, "x", at_least=10)
