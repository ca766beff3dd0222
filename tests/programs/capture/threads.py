"""A thread that keeps the GIL, one that sleeps, and a secret in a local variable."""

import ctypes
import os
import threading
import time


class Worker:
    def rest(self):
        password = "local-" + "s3cret"
        resting.set()
        time.sleep(170)
        return password


def keep_gil():
    libc = ctypes.PyDLL(None)  # its calls do not release the GIL
    libc.system(b"echo ready; exec sleep 170")


os.environ["CUDA_LAUNCH_BLOCKING"] = "1"
resting = threading.Event()
threading.Thread(target=Worker().rest, name="rank-5", daemon=True).start()
resting.wait()
keep_gil()
