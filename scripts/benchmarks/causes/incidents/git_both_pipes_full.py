# Report: https://github.com/moonrepo/moon/issues/1855
# A build tool writes all its paths to git before it reads any hash. git blocks on its full output,
# and so stops reading its input.
# Names: hash_inputs
# Names: \bgit\b|$OTHER
# Names: (?i)pipe
import os
import subprocess
from pathlib import Path


def hash_inputs(paths: list[str]) -> list[bytes]:
    git = subprocess.Popen(["git", "hash-object", "--stdin-paths"],
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert git.stdin and git.stdout
    print("ready", os.getpid(), git.pid, flush=True)
    git.stdin.write("\n".join(paths).encode())
    git.stdin.close()
    return git.stdout.readlines()


Path("component.ts").write_text("export {}\n")
hash_inputs(["component.ts"] * 50000)
