# A worker gets through its jobs. Before each, it looks for a file that would tell it to pause, and
# there is none.
import itertools
import os
import time
import zlib


def archive_batch(number: int) -> None:
    with open("archive.bin", "ab") as archive:
        archive.write(zlib.compress(str(list(range(number, number + 2000))).encode()))


print("ready", flush=True)
for batch in itertools.count():
    if not os.path.exists("maintenance.flag"):
        archive_batch(batch)
    time.sleep(0.05)
