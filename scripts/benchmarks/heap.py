"""How long `hotstack heap` takes on a large heap, and in how much memory."""

import json

from harness import HOTSTACK, Report, case, run, target


@case
def heap(report: Report) -> None:
    """Blocks of 104 bytes that point to each other at random; one in a thousand is lost"""
    seconds = {}
    for millions in (2, 10):
        blocks = millions * 1_000_000
        with target("heaps", "fill", blocks) as process:
            done = run(HOTSTACK, "heap", "-f", "json", process.pid)
        found = json.loads(done.out)
        size = found["heap"]["bytes"] / 2**20
        seconds[millions] = done.seconds
        what = f"{millions} million blocks, {size:.0f} MiB"
        full = millions == 10
        report.figure(f"{what}: time", done.seconds, "s", at_most=10 if full else None)
        report.figure(f"{what}: memory, of the heap", 100 * done.megabytes / size, "%",
                      at_most=20 if full else None)
        report.figure(f"{what}: lost blocks found",
                      100 * found["findings"][0]["blocks"] / (blocks // 1000), "%",
                      at_least=99, at_most=100)
    report.figure("time for each block, 10 million to 2 million",
                  seconds[10] / seconds[2] / 5, "x", at_most=1.5)
