"""Hangs and healthy waits in CPython. The arguments: a scenario, its own, and built native.c."""

import ctypes
import multiprocessing
import os
import queue
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

with_gil, without_gil = ctypes.PyDLL(sys.argv[-1]), ctypes.CDLL(sys.argv[-1])


def call_me(name):
    with_gil.name_thread(name.encode())


def start(function, *arguments):
    thread = threading.Thread(target=function, args=arguments)
    thread.start()
    return thread


def gil_crossed():
    start(without_gil.lock_then_call, ctypes.CFUNCTYPE(None)(lambda: None))
    while not with_gil.is_held():
        time.sleep(0.001)
    with_gil.lock_with_gil()


def tick(name):
    call_me(name)
    while True:
        time.sleep(0.001)


def gil_kept():
    named = threading.Event()
    start(lambda: (call_me("a"), named.set(), tick("a")))
    named.wait()
    with_gil.spin_with_gil()


def cross(make_lock):
    locks, both = [make_lock(), make_lock()], threading.Barrier(2)

    def take(name, first, second):
        with first:
            both.wait()
            call_me(name)
            with second:
                pass

    start(take, "a", *locks)
    start(take, "b", *reversed(locks)).join()


def rlocks_crossed():
    cross(threading.RLock)


def locks_crossed():
    cross(threading.Lock)


def hold_over_fork(lock):
    held = threading.Event()
    start(lambda: (lock.acquire(), held.set(), time.sleep(1000)))
    held.wait()
    if os.fork():
        os.wait()
    signal.alarm(120)
    call_me("a")
    lock.acquire()


def rlock_over_fork():
    hold_over_fork(threading.RLock())


def lock_over_fork():
    hold_over_fork(threading.Lock())


def idle():
    pool = ThreadPoolExecutor(1)
    pool.submit(call_me, "pool").result()
    start(lambda: (call_me("queue"), queue.Queue().get()))
    last = start(lambda: (call_me("event"), threading.Event().wait()))
    call_me("joiner")
    last.join()


def joins_process():
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=(120,))
    child.start()
    call_me("joiner")
    child.join()


def compute():
    call_me("busy")
    while True:
        sum(range(1000))


def contends():
    start(compute)
    start(compute)
    compute()


def relock():
    with (lock := threading.Lock()):
        call_me("a")
        lock.acquire()


def starved_pool():
    def nested():
        call_me("b")
        pool.submit(int).result()

    pool = ThreadPoolExecutor(1)
    future = pool.submit(nested)
    call_me("a")
    future.result()


def one_connection():
    """Threads share a connection under a lock, and the server never replies."""

    def call(name):
        call_me(name)
        with lock:
            if name == "a":
                start(call, "b")
            connection.recv(1)

    lock = threading.RLock()
    if sys.argv[2] == "tcp":
        server = socket.create_server(("127.0.0.1", 0))
        connection = socket.create_connection(server.getsockname(), timeout=1000)
    else:
        server, connection = socket.socketpair()
    call("a")


def long_query():
    import sqlite3

    database = sqlite3.connect(":memory:", check_same_thread=False)
    started = threading.Event()
    database.create_function("started", 0, lambda: (call_me("first"), started.set(), 1)[-1])
    count = "WITH RECURSIVE n(i) AS (SELECT started() UNION ALL SELECT i + 1 FROM n) "
    start(database.execute, count + "SELECT max(printf('%d', i)) FROM n")
    started.wait()
    call_me("second")
    database.execute("SELECT 1")  # in sqlite3_prepare, which lets go of the GIL


signal.alarm(120)
print("ready", flush=True)
globals()[sys.argv[1]]()
