"""Four gloo ranks, of which rank 2 misbehaves in the way that the first argument names.

Each rank leaves its flight recorder, as a pickle and as JSON, in the folder named second.
"""

import datetime
import os
import signal
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch._C import _distributed_c10d as c10d

TIMEOUT = datetime.timedelta(seconds=3)
fault, folder = sys.argv[1], Path(sys.argv[2])
rank = int(os.environ["RANK"])


def save_recorder():
    for suffix, dump in ((".pickle", c10d._dump_fr_trace), (".json", c10d._dump_fr_trace_json)):
        (folder / f"partial_{rank}").write_bytes(dump())
        (folder / f"partial_{rank}").rename(folder / f"trace_{rank}{suffix}")


def wait_for_every_recorder():
    deadline = time.monotonic() + 20
    while len(list(folder.glob("trace_*.json"))) < 4 and time.monotonic() < deadline:
        time.sleep(0.05)


def misbehave():
    if fault == "killed":
        os.kill(os.getpid(), signal.SIGKILL)
    elif fault == "raises":
        raise ValueError("a bad batch")
    elif fault == "broadcast":
        dist.broadcast(torch.ones(8), src=0)
    elif fault == "size":
        dist.all_reduce(torch.ones(16))
    else:
        save_recorder()
        time.sleep(60)


dist.init_process_group("gloo", timeout=datetime.timedelta(seconds=120))
dist.barrier()
dist.all_reduce(torch.ones(8))
dist.distributed_c10d._set_pg_timeout(TIMEOUT)
try:
    if rank == 2 and fault != "none":
        misbehave()
    elif fault == "monitored":
        dist.monitored_barrier(timeout=TIMEOUT)
    else:
        dist.all_reduce(torch.ones(8))
finally:
    save_recorder()
    if fault in ("skip", "broadcast"):
        wait_for_every_recorder()
dist.destroy_process_group()
