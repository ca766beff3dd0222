"""Engines with vLLM's metrics, always with work:  engines.py PORT COUNT threads|processes FATE

At a line of input, the last engine meets its fate: one of the functions below.
"""

import ctypes
import fcntl
import multiprocessing
import os
import queue
import signal
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

port, count, form, fate = int(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:]
libc = ctypes.CDLL(None)
tokens, is_time = multiprocessing.RawArray("d", count), multiprocessing.RawValue("b")


def start(function, *arguments):
    threading.Thread(target=function, args=arguments, daemon=True).start()


def behind_a_holder(take, meanwhile=signal.pause):
    taken = threading.Event()
    start(lambda: (take(), taken.set(), meanwhile()))
    taken.wait()
    take()


def mutex():
    lock = ctypes.create_string_buffer(64)
    behind_a_holder(lambda: libc.pthread_mutex_lock(lock))


def python_lock():
    behind_a_holder(threading.Lock().acquire)


def multiprocessing_lock():
    behind_a_holder(multiprocessing.Lock().__enter__)


def file_lock():
    with tempfile.TemporaryFile() as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        if not os.fork():
            fcntl.lockf(file, fcntl.LOCK_EX)
        signal.pause()


def death():
    os._exit(1)


def python_lock_at_work():
    def work():
        while True:
            sum(range(300_000))
            time.sleep(0.005)

    behind_a_holder(threading.Lock().acquire, work)


def event():
    threading.Event().wait()


def simple_queue():
    queue.SimpleQueue().get()


def multiprocessing_queue():
    shared = multiprocessing.Queue()
    start(shared.get)
    shared.get()


def engine(index):
    signal.alarm(60)
    libc.prctl(0x59616D61, ctypes.c_ulong(-1), 0, 0, 0)  # Yama admits only ancestors otherwise
    while not (is_time.value and index == count - 1):
        tokens[index] += 1
        time.sleep(0.02)
    globals()[fate]()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        for index, made in enumerate(tokens):
            labels = f'{{engine="{index}"}}'
            lines = f"vllm:num_requests_running{labels} 3\nvllm:generation_tokens_total{labels}"
            self.wfile.write(f"{lines} {made}\n".encode())

    def log_message(self, *_):
        pass


signal.alarm(60)
for number in range(count):
    if form == "threads":
        start(engine, number)
    elif not os.fork():
        engine(number)
start(HTTPServer(("127.0.0.1", port), Handler).serve_forever, 60)
print("ready", flush=True)
input()
is_time.value = True
signal.pause()
