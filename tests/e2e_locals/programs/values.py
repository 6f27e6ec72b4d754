"""Variables of each kind. With an argument, the innermost call spins; otherwise it sleeps."""

import collections
import sys
import time


class Name(str):
    pass


class Account:
    def __init__(self):
        self.owner = "Ada"
        self.balance = 250

    def settle(self, amount, *rest, reason="due", **more):
        nothing, yes, ratio, whole = None, True, 0.25, 3.0
        negative, wide, huge = -5, 2**100, 2**200
        text, lengthy, raw = "hé\x1b[2J😀", "y" * 5000, b"a\nb"
        numbers, single, table, bag = list(range(1000)), (1,), {"a": [1, 2]}, {7}
        counts, name = collections.Counter("aa"), Name("Ada")
        point = collections.namedtuple("Point", "x y")(1, 2)
        ring = []
        ring.append(ring)
        gone = 1
        del gone

        def inner():
            print("ready", flush=True)
            while len(sys.argv) > 1 and amount:
                pass
            time.sleep(100000)

        inner()
        return (nothing, yes, ratio, whole, negative, wide, huge, text, lengthy, raw, numbers,
                single, table, bag, counts, name, point)


Account().settle(12, "x", extra=1)
