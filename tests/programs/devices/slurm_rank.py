"""One gloo rank under srun. The last rank skips a collective. They meet through a file."""

import os
import sys
import time

import torch
import torch.distributed as dist

rank, size = int(os.environ["SLURM_PROCID"]), int(os.environ["SLURM_NTASKS"])
os.environ["GLOO_SOCKET_IFNAME"] = "lo"
dist.init_process_group("gloo", f"file://{sys.argv[1]}", rank=rank, world_size=size)
dist.all_reduce(torch.ones(8))
os.write(1, b"ready\n")
if rank == size - 1:
    time.sleep(120)
dist.all_reduce(torch.ones(8))
