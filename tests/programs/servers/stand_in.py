"""Stands in for an inference server that needs a GPU:  stand_in.py FLAVOUR [ITS OWN OPTIONS]

It has that server's metric names and paths, and their habits: the engine's loop sets the gauges, so
they read zero in a hang on the first request, and some counters move only when a request ends.
Its locks are real pthread mutexes. Each line of its input names a method of `Controls` to call.
"""

import ctypes
import json
import os
import queue
import signal
import socket
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# The path, the gauge, the counter, and whether that moves with every token.
FLAVOURS = {
    "vllm": (
        "/metrics",
        'vllm:num_requests_running{engine="0",model_name="m"}',
        'vllm:generation_tokens_total{engine="0",model_name="m"}',
        True,
    ),
    "sglang": (
        "/metrics",
        'sglang:num_running_reqs{model_name="m",tp_rank="0"}',
        'sglang:realtime_tokens_total{mode="decode",model_name="m",tp_rank="0"}',
        True,
    ),
    "tensorrt-llm": (
        "/prometheus/metrics",
        'trtllm_num_requests_running{engine_type="pytorch",model_name="m"}',
        'trtllm_generation_tokens_total{engine_type="pytorch",model_name="m"}',
        False,
    ),
    "triton": (
        "/metrics",
        'nv_inference_pending_request_count{model="m",version="1"}',
        'nv_inference_exec_count{model="m",version="1"}',
        False,
    ),
    "tgi": (
        "/metrics",
        "tgi_batch_current_size",
        'tgi_batch_inference_success{method="decode"}',
        True,
    ),
    "fastdeploy": (
        "/metrics",
        "fastdeploy:num_requests_running",
        "fastdeploy:generation_tokens_total",
        True,
    ),
    "other": ("/stats", "jobs_open", "jobs_steps_total", True),
}
TOKEN_SECONDS = 0.01
flavour = sys.argv[1]
path, gauge, counter, counts_tokens = FLAVOURS[flavour]
libc = ctypes.CDLL(None)
engine_lock, other_lock = ctypes.create_string_buffer(64), ctypes.create_string_buffer(64)
requests, released, awake, unblocked = (
    queue.Queue(),
    threading.Event(),
    threading.Event(),
    threading.Event(),
)


class State:
    running = tokens = posts = 0
    paused = False
    metrics = "good"
    seen = []  # noqa: RUF012
    in_flight = most_in_flight = 0


def option(name, default=None):
    return sys.argv[sys.argv.index(name) + 1] if name in sys.argv else default


def start(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def crunch(depth):
    return sum(range(2000)) if not depth else crunch(depth - 1)


def compute(seconds):
    """Work as the samples of a real forward pass show it: in another place each time."""
    end = time.monotonic() + seconds
    while (now := time.monotonic()) < end:
        crunch(int(now * 997) % 23)


def engine():
    while True:
        order, done = requests.get()
        libc.pthread_mutex_lock(engine_lock)
        libc.pthread_mutex_unlock(engine_lock)
        State.running = 1
        awake.wait()
        compute(order.get("prefill", 0))
        for _ in range(order["max_tokens"]):
            time.sleep(TOKEN_SECONDS)
            State.tokens += counts_tokens
        State.tokens += not counts_tokens
        State.running = 0
        done.set()


def page():
    lines = [f"# TYPE {gauge.partition('{')[0]} gauge", f"{gauge} {State.running}.0"]
    lines += [f"{counter} {State.tokens}.0"]
    lines += [f'latency_seconds_bucket{{le="{bound}"}} 0.0' for bound in range(500)]
    if flavour == "vllm":
        asleep = int(State.paused)
        lines.append(
            f'vllm:engine_sleep_state{{engine="0",sleep_state="weights_offloaded"}} {asleep}'
        )
    if flavour == "sglang":
        lines.append('sglang:http_requests_active{endpoint="/metrics",method="GET"} 1.0')
        lines.append(
            f'sglang:http_requests_active{{endpoint="/v1/completions",method="POST"}} {State.posts}'
        )
    return "\n".join([*lines, ""]).encode()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.note()
        if self.path == path and self.server.has_metrics:
            State.in_flight += 1
            State.most_in_flight = max(State.most_in_flight, State.in_flight)
            try:
                self.send_metrics()
            except OSError:
                pass
            finally:
                State.in_flight -= 1
        elif self.path == "/v1/models":
            self.reply(200, b'{"data": [{"id": "m"}]}')
        else:
            self.reply(200 if self.path == "/health" else 404, b"")

    def do_POST(self):
        self.note()
        order, done = (
            json.loads(self.rfile.read(int(self.headers["Content-Length"]))),
            threading.Event(),
        )
        State.posts += 1
        requests.put((order, done))
        done.wait()
        State.posts -= 1
        self.reply(200, b'{"choices": [{"text": "a"}]}')

    def note(self):
        State.seen = [*State.seen[-200:], [self.path, self.headers.get("Authorization")]]

    def send_metrics(self):
        if State.metrics == "silent":
            unblocked.wait()
        if State.metrics == "endless":
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
            while State.metrics == "endless":
                self.wfile.write(page())
        elif State.metrics == "noise":
            self.wfile.write(os.urandom(5000))
        elif State.metrics == "garbage":
            self.reply(200, os.urandom(5000) + f"\n{gauge} NaN\n{counter[:-2]} x\n".encode())
        else:
            self.reply(200, page())

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    has_metrics = True
    request_queue_size = 128

    def get_request(self):
        Controls.accepting.wait()
        return super().get_request()

    def handle_error(self, *_):
        pass


class Controls:
    accepting = threading.Event()

    def hold(meanwhile=lambda: time.sleep(0.05)):
        """Another thread takes the lock that the engine needs for its next request."""
        taken = threading.Event()
        released.clear()

        def keep():
            libc.pthread_mutex_lock(engine_lock)
            taken.set()
            while not released.is_set():
                meanwhile()
            libc.pthread_mutex_unlock(engine_lock)

        thread = start(keep)
        taken.wait()
        return thread.native_id

    def hold_while_fetching(port):
        storage = socket.create_connection(("127.0.0.1", int(port)))
        return Controls.hold(lambda: storage.recv(1))

    def warm_up():
        requests.put(({"max_tokens": 1}, threading.Event()))

    def posts():
        return State.posts

    def release():
        released.set()

    def cycle():
        both = threading.Barrier(2)

        def cross(first, second):
            libc.pthread_mutex_lock(first)
            both.wait()
            libc.pthread_mutex_lock(second)

        return [
            start(cross, *locks).native_id
            for locks in ((engine_lock, other_lock), (other_lock, engine_lock))
        ]

    def stale():
        State.running = 1

    def pause():
        State.paused = True
        awake.clear()

    def lose_wakeup():
        awake.clear()

    def stop_accepting():
        Controls.accepting.clear()

    def resume():
        State.paused = False
        awake.set()
        Controls.accepting.set()

    def spin(seconds):
        start(compute, float(seconds))

    def metrics(how):
        State.metrics = how
        unblocked.clear() if how == "silent" else unblocked.set()

    def idle_threads(count):
        threading.stack_size(1 << 18)
        for _ in range(int(count)):
            start(threading.Event().wait)

    def block_logger():
        """One thread blocks in a write to a full pipe with the log's lock, and one waits."""
        lock, (_, pipe) = ctypes.create_string_buffer(64), os.pipe()

        def log():
            libc.pthread_mutex_lock(lock)
            os.write(pipe, bytes(1 << 20))

        start(log), start(log)

    def seen():
        return State.seen

    def most_in_flight():
        return State.most_in_flight

    def side_port():
        """How many have connected to its other socket, which is like NCCL's."""
        try:
            side.accept()
        except BlockingIOError:
            return 0
        return 1


def load(seconds):
    steps = max(2, int(seconds * 4))
    for step in range(steps + 1):
        bar = f"{100 * step // steps}% Completed | {step}/{steps}"
        print(f"Loading safetensors checkpoint shards: {bar}", file=sys.stderr, flush=True)
        time.sleep(seconds / steps)


def serve(port, has_metrics):
    server = Server(("127.0.0.1", int(port)), Handler)
    server.has_metrics = has_metrics
    start(server.serve_forever, 60)


signal.alarm(150)
libc.prctl(0x59616D61, ctypes.c_ulong(-1), 0, 0, 0)  # Yama admits only ancestors otherwise
side = socket.create_server(("127.0.0.1", 0))
side.setblocking(False)
Controls.resume()
start(engine)


def open_ports():
    if seconds := float(option("--load-seconds", 0)):
        load(seconds)
    if "--never-serve" in sys.argv:
        return
    serve(option("--port") or option("--http-port"), "--metrics-port" not in sys.argv)
    if "--metrics-port" in sys.argv:
        serve(option("--metrics-port"), True)


start(open_ports) if "--load-seconds" in sys.argv else open_ports()
print("ready", flush=True)
for line in sys.stdin:
    name, *arguments = line.split()
    print(json.dumps(getattr(Controls, name)(*arguments)), flush=True)
signal.pause()
