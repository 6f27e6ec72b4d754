"""The benchmarks' Python: works.py rewrite | count."""

import ast
import difflib
import io
import itertools
import json
import pathlib
import select
import sys
import time
import tokenize
import zlib


def rewrite():
    """Parses, prints, compares and packs the standard library, module by module."""
    for path in itertools.cycle(sorted(pathlib.Path(ast.__file__).parent.glob("[a-z]*.py"))):
        source = path.read_text(encoding="utf-8")
        printed = ast.unparse(ast.parse(source))
        tokens = [token.string for token in tokenize.generate_tokens(io.StringIO(printed).readline)]
        changes = list(difflib.unified_diff(source.splitlines(), printed.splitlines()))
        zlib.compress(json.dumps([tokens, changes], indent=1).encode())


def count(depth=20):
    """Answers each line as tests/targets/load.c does: time lost, rounds done, and the time."""
    if depth:
        return count(depth - 1)
    lost = rounds = 0
    while True:
        before = time.monotonic_ns()
        for _ in range(2000):
            now = time.monotonic_ns()
            if now - before > 2000:
                lost += now - before
            before = now
        rounds += 1
        if select.select([sys.stdin], [], [], 0)[0]:
            if not sys.stdin.readline():
                return
            print("mark", lost, rounds, before, flush=True)


print("ready", flush=True)
globals()[sys.argv[1]]()
