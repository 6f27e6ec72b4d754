"""keeper.py OUTPUT COMMAND...: runs a stage and prints its pid. When the standard input closes, it
ends every process of the stage, also daemons that have left their parent and their session."""

import ctypes
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

PR_SET_CHILD_SUBREAPER = 36


def end_descendants() -> None:
    """The children of each process that ends become ours, for the next round."""
    children = Path(f"/proc/self/task/{os.getpid()}/children")
    with suppress(ChildProcessError):
        while True:
            for pid in children.read_text().split():
                os.kill(int(pid), signal.SIGKILL)
            os.wait()


def main(output: str, *command: str) -> None:
    if ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1), 0, 0, 0) != 0:
        sys.exit("keeper: cannot adopt orphans")
    try:
        with open(output, "ab") as out:
            stage = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=out, stderr=out)
        print(stage.pid, flush=True)
        sys.stdin.read()
    finally:
        end_descendants()


if __name__ == "__main__":
    main(*sys.argv[1:])
