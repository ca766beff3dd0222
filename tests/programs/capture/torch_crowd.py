"""The hang of crowd.c (given as a library) in a process that has torch loaded: 64 threads."""

import ctypes
import sys
import threading

import torch

torch.set_num_threads(4)
torch.ones(512, 512).sum()
never = threading.Event()
for _ in range(52):
    threading.Thread(target=never.wait, daemon=True).start()
ctypes.CDLL(sys.argv[1]).crowd(0)
