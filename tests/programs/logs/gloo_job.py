"""Four gloo ranks, of which rank 2 misbehaves in the way that the first argument names.

A rank with a flight recorder leaves it, as a pickle and as JSON, in the folder named second.
Without a launcher it forks its ranks itself, which spares them PyTorch's slow import.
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
recording = "TORCH_FR_BUFFER_SIZE" in os.environ
if recording:
    import torch._inductor  # dumping a call's stack imports it, which is slow: once for all ranks


def fork_ranks():
    """Returns in each rank. Rank 2 may sleep on, so it is ended once the others have."""
    os.environ.update(WORLD_SIZE="4", MASTER_ADDR="127.0.0.1", MASTER_PORT="29500")
    pids = []
    for number in range(4):
        pids.append(os.fork())
        if not pids[-1]:
            os.environ["RANK"] = str(number)
            return
    odd = pids.pop(2)
    for pid in pids:
        os.waitpid(pid, 0)
    os.kill(odd, signal.SIGKILL)
    os.waitpid(odd, 0)
    os._exit(0)


if "RANK" not in os.environ:
    fork_ranks()
rank = int(os.environ["RANK"])


def save_recorder():
    if not recording:
        return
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
    if recording:
        wait_for_every_recorder()
dist.destroy_process_group()
