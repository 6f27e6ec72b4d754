"""Python at work: busy.py WAY [LIBRARY], where LIBRARY is made of calls_back.c."""

import ctypes
import gc
import itertools
import os
import sys
import threading


def ready():
    print("ready", flush=True)


def count(turns):
    while turns:
        turns -= 1


def left(library, times):
    for _ in range(times):
        library.c_counts()


def right(times):
    count(5000 * times)


def alternate():
    """Only `left` calls C. Most calls end before a slow machine has read them, and some last."""
    library = ctypes.CDLL(sys.argv[2])
    ready()
    for times in itertools.cycle([1] * 60 + [60]):
        left(library, times)
        right(times)


def contend():
    """Two threads want the GIL, and one works without it."""
    def wants():
        started.wait()
        count(-1)

    def without():
        library.c_spins()

    library = ctypes.CDLL(sys.argv[2])
    started = threading.Barrier(3)
    for function in without, wants, wants:
        threading.Thread(target=function).start()
    started.wait()
    ready()


def churn():
    """Code is made, run once and freed, so that other code takes its address.

    Function N is in file N at line N, and it is called by caller N and calls callee N."""
    scope = {"count": count}
    for n in range(1, 8):
        exec(compile(f"def caller{n}(made): made()\ndef callee{n}(): count(300)", "lasting.py",
                     "exec"), scope)
    model = compile("def made(): callee()", "", "exec").co_consts[0]
    names = {"co_name", "co_qualname"}.intersection(dir(model))
    gc.set_threshold(20, 2, 2)
    gc.freeze()
    ready()
    for n in itertools.cycle(range(1, 8)):
        code = model.replace(co_filename=f"made{n}.py", co_firstlineno=n, co_names=(f"callee{n}",),
                             **dict.fromkeys(names, f"made{n}"))
        circle = [type(count)(code, scope)]
        del code
        scope[f"caller{n}"](circle[0])
        if n % 2:
            circle.append(circle)
        del circle


def foreign():
    """A thread that C owns calls Python again and again."""
    def called():
        count(5000)

    callback = ctypes.CFUNCTYPE(None)(called)
    ctypes.CDLL(sys.argv[2]).c_starts_thread(callback)
    ready()
    sys.stdin.read()


def brief():
    """Threads come and go."""
    ready()
    while True:
        thread = threading.Thread(target=count, args=(200000,))
        thread.start()
        thread.join()


def forked():
    """The child works, and the parent waits."""
    if os.fork() == 0:
        ready()
        count(-1)
    os.wait()


def nested():
    """One interpreter runs another."""
    try:
        import _interpreters as interpreters
    except ImportError:
        import _xxsubinterpreters as interpreters
    source = "def inside():\n print('ready', flush=True)\n while True: pass\ninside()"
    interpreters.run_string(interpreters.create(), source)


def rests():
    ready()
    sys.stdin.read()


def damaged():
    """A running function's code has lost its table of lines."""
    code = sys._getframe().f_code
    words = (ctypes.c_size_t * 24).from_address(id(code))
    words[list(words).index(id(code.co_linetable))] = 8
    ready()
    sys.stdin.read()


globals()[sys.argv[1]]()
