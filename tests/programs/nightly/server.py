"""A server that is healthy, or deadlocks on its first request:  server.py PORT healthy|deadlock"""

import ctypes
import signal
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if sys.argv[2] == "deadlock":
            mutex = ctypes.create_string_buffer(64)
            for _ in range(2):
                ctypes.CDLL(None).pthread_mutex_lock(mutex)
        self.send_response(200)
        self.end_headers()


signal.alarm(120)
HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
