"""Threads or tasks that wait for good. The first argument names the scene."""

import asyncio
import concurrent.futures
import contextlib
import ctypes
import importlib.util
import os
import queue
import sys
import threading
import time

FUTEX = {"x86_64": "202", "aarch64": "98"}[os.uname().machine]
first, second, signal = threading.Lock(), threading.Lock(), threading.Lock()
reentrant = threading.RLock()
never = threading.Event()


def ready():
    print("ready", flush=True)


def sleeps_for_good(thread):
    """Unlike a wait for the GIL, one on a semaphore is FUTEX_WAIT_BITSET with no timeout."""
    with open(f"/proc/self/task/{thread.native_id}/syscall") as file:
        call = file.read().split()
    return call[0] == FUTEX and int(call[2], 16) & 0x7F == 9 and call[4] == "0x0"


def await_sleep(thread):
    while not sleeps_for_good(thread):
        time.sleep(0.001)
    return thread


def start(name, function, *arguments):
    thread = threading.Thread(target=function, args=arguments, name=name, daemon=True)
    thread.start()
    return thread


def park(name, function, *arguments):
    return await_sleep(start(name, function, *arguments))


def hold(lock, then=never.wait):
    with lock:
        try:
            then()
        finally:
            pass


def take(lock):
    try:
        with lock:
            pass
    except OSError:
        pass


@contextlib.contextmanager
def holding(lock):
    with lock:
        yield


@contextlib.contextmanager
def without(lock):
    lock.release()
    yield


class SlowModule:
    def find_spec(self, name, *_):
        return importlib.util.spec_from_loader(name, self) if name == "slow" else None

    def create_module(self, _):
        return None

    def exec_module(self, _):
        never.wait()


class Account:
    def __init__(self):
        self.guard = threading.Lock()
        self.changed = threading.Condition(threading.Lock())

    def pay(self):
        with self.guard:
            never.wait()

    def announce(self):
        with self.changed:
            never.wait()


def kinds():
    holder = park("holder", hold, first)
    park("taker", take, first)
    park("owner", lambda: reentrant.acquire() and never.wait())
    park("borrower", take, reentrant)
    account = Account()
    park("payer", account.pay)
    park("payee", account.pay)
    park("announcer", account.announce)
    park("listener", account.announce)
    park("joiner é", holder.join)
    park("consumer", queue.Queue().get)
    park("simple", lambda jobs: jobs.get(), queue.SimpleQueue())
    signal.acquire()
    park("signalled", lambda: signal.acquire())

    park("manager", hold, holding(second))
    park("managed", take, second)
    sys.meta_path.append(SlowModule())
    park("importer", importlib.import_module, "slow")
    park("second importer", importlib.import_module, "slow")

    # These are inside a `with`, but have let go of its lock.
    def lends(lock):
        with lock:
            lock.release()
            never.wait()
    for name, function in (("lent", lends),
                           ("paused", lambda lock: hold(lock, lambda: hold(without(lock)))),
                           ("left", lambda lock: hold(lock, threading.Condition(lock).wait))):
        lock = threading.Lock()
        park(name + " by", function, lock)
        lock.acquire()
        park(name, take, lock)
    ready()
    sys.stdin.read()


def deadlock():
    def flush():
        with first:
            go.wait()
            arrived.append(1)
            with second:
                pass

    def rotate():
        with second:
            with first:
                pass
    go, arrived = threading.Event(), []
    flusher = park("flusher", flush)
    park("rotator", rotate)
    go.set()
    while not arrived:
        time.sleep(0.001)
    await_sleep(flusher)
    ready()
    flusher.join()


def gil():
    keeps_gil = ctypes.PyDLL(None)
    mutex = ctypes.create_string_buffer(64)
    reader, writer = os.pipe()

    def refresh():
        keeps_gil.pthread_mutex_lock(mutex)
        locked.set()
        os.read(reader, 1)

    def query():
        # From here on, nothing may take the GIL from this thread.
        keeps_gil.write(writer, b".", 1)
        keeps_gil.write(1, b"ready\n", 6)
        keeps_gil.pthread_mutex_lock(mutex)
    sys.setswitchinterval(1000)
    locked = threading.Event()
    start("refresher", refresh)
    locked.wait()
    query()


def idle():
    pool = concurrent.futures.ThreadPoolExecutor(3)
    barrier = threading.Barrier(3)
    list(pool.map(lambda _: barrier.wait(), range(3)))
    jobs = queue.Queue()
    for i in range(3):
        start(f"worker {i}", jobs.get)
    for thread in threading.enumerate():
        if thread is not threading.current_thread():
            await_sleep(thread)
    ready()
    sys.stdin.read()


def exits():
    def announce():
        await_sleep(threading.main_thread())
        ready()
        never.wait()
    stays = threading.Thread(target=never.wait, name="stays")
    stays.start()
    await_sleep(stays)
    start("daemon", announce)


async def acknowledge():
    await asyncio.get_running_loop().create_future()  # in acknowledge


async def pay(lock):
    async with lock:
        await acknowledge()  # in pay


async def check_out(lock):
    try:
        async with lock:  # in check_out
            pass
    except OSError:
        pass


async def ticks():
    yield await asyncio.sleep(1000)


async def tick():
    async for _ in ticks():
        pass


async def follow(task):
    await task


async def shop():
    lock = asyncio.Lock()
    payer = asyncio.create_task(pay(lock))
    buyers = [asyncio.create_task(check_out(lock)) for _ in range(20)]
    others = [asyncio.create_task(tick(), name="ticker"),
              asyncio.create_task(follow(payer)),
              asyncio.create_task(asyncio.Queue().get()),
              asyncio.create_task(asyncio.sleep(0))]
    for _ in range(3):
        await asyncio.sleep(0)
    asyncio.get_running_loop().call_soon(ready)
    await asyncio.gather(payer, *buyers)
    return others


def tasks():
    asyncio.run(shop())


globals()[sys.argv[1]]()
