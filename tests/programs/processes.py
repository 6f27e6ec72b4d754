"""Scenes for the verdict. The arguments are one of them, and how to start processes."""

import asyncio
import multiprocessing
import os
import sys
import threading
import time


def take_both(one, other, both):
    with one:
        both.wait()
        with other:
            pass


def deadlock(context):
    books, rates, both = context.Lock(), context.Lock(), context.Barrier(3)
    workers = [context.Process(target=take_both, args=(*pair, both), daemon=True)
               for pair in ((books, rates), (rates, books))]
    for worker in workers:
        worker.start()
    both.wait()
    print("ready", flush=True)
    workers[0].join()


def idle(context):
    with context.Pool(3) as pool:
        pool.map(abs, range(9))
        print("ready", flush=True)
        threading.Event().wait()


def lost(context):
    with context.Pool(3) as pool:
        print("ready", flush=True)
        pool.map(os._exit, [1])


def slow(context):
    with context.Pool(3) as pool:
        print("ready", flush=True)
        pool.map(time.sleep, [3600])


def acquire_both(one, other, both):
    one.acquire()
    both.wait()
    other.acquire()
    other.release()
    one.release()


def threads(_):
    books, rates, both = threading.Lock(), threading.Lock(), threading.Barrier(3)
    for pair in (books, rates), (rates, books):
        threading.Thread(target=acquire_both, args=(*pair, both)).start()
    both.wait()
    print("ready", flush=True)
    time.sleep(3600)


async def crawl(limit, depth):
    async with limit:
        if depth == 0:
            asyncio.get_running_loop().call_later(0.1, lambda: print("ready", flush=True))
        await asyncio.gather(crawl(limit, depth + 1), crawl(limit, depth + 1))


def tasks(_):
    asyncio.run(crawl(asyncio.Semaphore(2), 0))


async def look_up():
    print("ready", flush=True)
    time.sleep(3600)


async def serve():
    await asyncio.gather(asyncio.sleep(3600), look_up())


def loop(_):
    asyncio.run(serve())


if __name__ == "__main__":
    globals()[sys.argv[1]](multiprocessing.get_context(sys.argv[2]))
