"""Gloo ranks, of which the one named second departs from the others in the way named first."""

import datetime
import os
import sys
import time

import torch
import torch.distributed as dist

fault, odd_rank = sys.argv[1], int(sys.argv[2])
dist.init_process_group("gloo", timeout=datetime.timedelta(seconds=120))
gradient = torch.ones(8)
dist.all_reduce(gradient)
os.write(1, b"arrived\n")

if fault == "none":
    for _ in range(20_000):
        dist.all_reduce(gradient)
        time.sleep(0.005)
elif dist.get_rank() != odd_rank:
    dist.all_reduce(gradient)
elif fault == "skip":
    time.sleep(120)  # skip
elif fault == "broadcast":
    dist.broadcast(gradient, src=0)  # broadcast
elif fault == "barrier":
    dist.barrier()  # barrier
time.sleep(120)  # later
