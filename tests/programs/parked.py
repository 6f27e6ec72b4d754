"""Threads that wait for good, each below another kind of call.

Before "ready", it prints each thread's stack as Python itself sees it. Its argument is the library
made of calls_back.c."""

import asyncio
import ctypes
import sys
import threading
import time
import traceback

library = ctypes.CDLL(sys.argv[1])
never = threading.Lock()
never.acquire()


def park():
    never.acquire()  # in park


class Shelf:
    def __init__(self, wait):
        if wait:
            park()

    @property
    def item(self):
        def nested():
            return [park() for _ in range(1)]
        return nested()

    def __del__(self):
        if self.__dict__:
            park()


def in_constructor():
    # Python calls a constructor in another way once it has done so a few times.
    for turn in range(100):
        Shelf(turn == 99)


def in_property():
    return Shelf(False).item


def in_destructor():
    def returns():
        shelf = Shelf(False)
        shelf.full = True
    returns()


def in_generator():
    def inner():
        yield park()

    def outer():
        yield from inner()
    for _ in outer():
        pass


def in_coroutine():
    async def inner():
        await asyncio.sleep(0)
        park()

    async def outer():
        await inner()
    asyncio.run(outer())


def in_handler():
    try:
        raise ValueError
    except ValueError:
        sorted(
            [1],
            key=lambda _: park(),
        )


def in_callback():
    def first():
        second()

    def second():
        library.c_calls_back(ctypes.CFUNCTYPE(None)(park))
    library.c_calls_back(ctypes.CFUNCTYPE(None)(first))


def in_recursion(depth=700):
    return in_recursion(depth - 1) if depth else park()


def in_other_alphabets():
    source = "\n" * 70000 + "def größe(): 関数()\ndef 関数(): 𠀀()\ndef 𠀀(): park()\ngröße()"
    exec(compile(source, "/nowhere/é <b>.py", "exec"), {"park": park})


def name_of(code):
    return getattr(code, "co_qualname", code.co_name)


def start_all():
    threads = [threading.Thread(target=function, daemon=True)
               for name, function in globals().items() if name.startswith("in_")]
    for thread in threads:
        thread.start()
    for thread in threads:
        while True:
            top = sys._current_frames()[thread.ident]
            if top.f_code is park.__code__ and top.f_lineno > top.f_code.co_firstlineno:
                break
            time.sleep(0.001)
        calls = [f"{name_of(frame.f_code)} ({frame.f_code.co_filename}:{line})"
                 for frame, line in traceback.walk_stack(top)]
        print("thread", thread.native_id, ";".join(reversed(calls)))


sys.stdout.reconfigure(encoding="utf-8")
start_all()
sys.stdout.flush()
# Unlike CDLL, this keeps the GIL.
ctypes.PyDLL(sys.argv[1]).c_sleeps()
