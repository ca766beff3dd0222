"""Starts the watchdog and the servers that it watches, and asks both what users would."""

import contextlib
import http.client
import json
import socket
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client.parser import text_string_to_metric_families

from tests.support import HANGDOG, PROGRAMS, running, wait_until

QUICK = ("--stall", 0.5, "--fail-after", 1.5)
HANG_STATES = ("deadlock", "stall", "failed")
# What each server's command line looks like, up to its port.
COMMANDS = {
    "vllm": "/usr/local/bin/vllm serve m --port",
    "sglang": "-m sglang.launch_server --enable-metrics --port",
    "tensorrt-llm": "/usr/local/bin/trtllm-serve m --port",
    "triton": "/opt/tritonserver/bin/tritonserver --metrics-port {metrics} --http-port",
    "tgi": "text-generation-router --port",
    "fastdeploy": "-m fastdeploy.entrypoints.openai.api_server --metrics-port {metrics} --port",
    "other": "my-engine --port",
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def ask(port, path, body=None, timeout=30):
    """The status and the text of the answer."""
    with contextlib.closing(
        http.client.HTTPConnection("127.0.0.1", port, timeout=timeout)
    ) as client:
        client.request("POST" if body else "GET", path, body and json.dumps(body))
        response = client.getresponse()
        return response.status, response.read().decode()


def answers(port, path="/health"):
    with contextlib.suppress(OSError):
        return ask(port, path)[0] == 200
    return False


def post_and_leave_open(port, path="/v1/completions", **order):
    """A client that waits for its answer until the socket is closed."""
    body = json.dumps({"prompt": "a", "max_tokens": 1, **order})
    client = socket.create_connection(("127.0.0.1", port))
    head = f"POST {path} HTTP/1.1\r\nHost: here\r\nContent-Length: {len(body)}\r\n\r\n"
    client.sendall((head + body).encode())
    return client


@contextlib.contextmanager
def repeating(action, pause=0.0, threads=1):
    """Calls `action` over and over, beside the test. Gives the list of its results."""
    over, results = threading.Event(), []

    def repeat():
        while not over.wait(pause):
            with contextlib.suppress(OSError, http.client.HTTPException):
                results.append(action())

    workers = [threading.Thread(target=repeat, daemon=True) for _ in range(threads)]
    for worker in workers:
        worker.start()
    try:
        yield results
    finally:
        over.set()
        for worker in workers:
            worker.join(30)


def traffic(port, tokens=5, threads=1):
    order = {"prompt": "a", "max_tokens": tokens}
    return repeating(lambda: ask(port, "/v1/completions", order, timeout=None)[0], threads=threads)


def stand_in_command(flavour, port, *options):
    own = COMMANDS[flavour].format(metrics=free_port()).split()
    return [sys.executable, PROGRAMS / "servers" / "stand_in.py", flavour, *own, port, *options]


@contextlib.contextmanager
def stand_in(flavour="vllm", *options, **how):
    """The process has its `port`, and `tell("hold")` calls that method of its `Controls`."""
    port = free_port()
    with running(*stand_in_command(flavour, port, *options), **how) as process:

        def tell(line):
            print(line, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        process.port, process.tell = port, tell
        yield process


class Dog:
    """A running `hangdog watch` or `hangdog run`, and what it has logged."""

    def __init__(self, process, stream, out):
        self.process, self.out, self.lines = process, out, []
        threading.Thread(target=self._read, args=(stream,), daemon=True).start()
        start = self.logged("start")
        self.pid = start["pid"]
        self.port = start["listen"] and int(start["listen"].rpartition(":")[2])

    def _read(self, stream):
        with contextlib.suppress(ValueError):
            for line in stream:
                if line.startswith('{"logger"'):
                    self.lines.append(json.loads(line))

    def all(self, event):
        return [line for line in self.lines if line["event"] == event]

    def logged(self, event, count=1, timeout=30):
        try:
            return wait_until(lambda: self.all(event)[count - 1 :], f"a line of {event}", timeout)[
                0
            ]
        except AssertionError as error:
            raise AssertionError(f"{error}: {self.lines}") from None

    def code(self):
        return ask(self.port, "/healthz")[0]

    def health(self):
        return json.loads(ask(self.port, "/healthz")[1])

    def await_signal(self, name, live=True):
        wait_until(lambda: self.health()["signals"].get(name) == live, f"the {name} signal")

    def metric(self, name, **labels):
        families = text_string_to_metric_families(ask(self.port, "/metrics")[1])
        samples = (sample for family in families for sample in family.samples)
        wanted = (s for s in samples if s.name == f"hangdog_{name}")
        return sum(s.value for s in wanted if labels.items() <= s.labels.items())

    def saved(self, name="report.json"):
        return [json.loads(path.read_bytes()) for path in sorted(self.out.glob(f"[0-9]*/{name}"))]

    def stays_calm(self, seconds):
        """No 503 and no verdict of a hang for that long, and nothing wrong with ourselves."""
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            assert self.code() == 200, self.all("hang")
            time.sleep(0.05)
        verdicts = [line for line in self.all("incident") if line["state"] in HANG_STATES]
        assert not verdicts, verdicts[0]["report"]
        assert not self.all("error")


@contextlib.contextmanager
def watching(out, *arguments, hangdog=HANGDOG, **how):
    command = [*hangdog, "watch", "--out", out, "--listen", "127.0.0.1:0", *arguments]
    with running(*command, ready=None, **how) as process:
        yield Dog(process, process.stdout, out)


@contextlib.contextmanager
def supervising(out, options, command, before=(), ready="ready", **how):
    """`hangdog run`. The server's output is left in `dog.process.stdout`."""
    own = [*before, *HANGDOG, "run", "--out", out, "--listen", "127.0.0.1:0", *options, "--"]
    with running(*own, *command, ready=ready, stderr=subprocess.PIPE, **how) as process:
        yield Dog(process, process.stderr, out)


@contextlib.contextmanager
def receiver(status=200, headers=()):
    """A webhook's receiver, with its `url` and the `posts` that it got."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            server.posts.append(json.loads(body or "null"))
            self.send_response(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()

        do_GET = do_POST

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.posts, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
