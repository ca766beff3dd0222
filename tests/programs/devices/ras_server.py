"""A stand-in for NCCL's RAS service, after its src/ras/client_support.cc. Rank 2 lags.

ras_server.py json|text|silent|foreign [PORT]; each connection prints a line.
"""

import json
import signal
import socket
import sys

LAUNCHED = [7, 7, 6, 7]
TEXT = """\
NCCL version 2.26.2 compiled with CUDA 12.2
Warnings
========

#0-0 (27a079b828ff1a75) MISMATCH
  Communicator ranks have different AllReduce operation counts
  3 ranks have launched up to operation 7
  Rank 2 has launched up to operation 6 -- GPU 2 managed by process 4713 on node 192.0.2.1
"""
RANKS = [
    {"rank": rank, "host": "192.0.2.1", "pid": 4711 + rank, "collective_counts": {"AllReduce": n}}
    for rank, n in enumerate(LAUNCHED)
]
COMMUNICATOR = {"hash": "0x27a0", "secondary_hash": "0x1:0x2", "ranks": RANKS, "missing_ranks": []}
JSON = json.dumps({"nccl_version": "2.28.9", "communicators": [COMMUNICATOR], "ras": {}}, indent=2)


def converse(mode, stream):
    status = TEXT
    for command in map(str.strip, stream):
        if mode == "foreign":
            answer = "HTTP/1.1 400 Bad Request"
        elif command.startswith("CLIENT PROTOCOL "):
            answer = "SERVER PROTOCOL 2"
        elif command == "SET FORMAT json" and mode == "json":
            status, answer = JSON, "OK"
        elif command.endswith("STATUS"):
            print(stream.read() if mode == "silent" else status, file=stream, flush=True)
            return
        else:
            answer = f"ERROR: Unknown command {command}"
        print(answer, file=stream, flush=True)


def main(mode, port="0"):
    signal.alarm(120)
    with socket.create_server(("127.0.0.1", int(port)), reuse_port=True) as server:
        print("ready", server.getsockname()[1], flush=True)
        while True:
            connection, _ = server.accept()
            print("asked", flush=True)
            with connection, connection.makefile("rw") as stream:
                converse(mode, stream)


main(*sys.argv[1:])
