"""The C programs of tests/programs/cuda hang, or do not, as they say."""

from pathlib import Path

import pytest

from tests.sim.support import job, machine, server
from tests.support import wait_until


def lock_waited_for(pid, tid):
    """The address of the read-write lock that a thread waits to write, if it does."""
    call = Path(f"/proc/{pid}/task/{tid}/syscall").read_text().split()
    return int(call[1], 16) - 12 if call[2:4] == ["0x189", "0x3"] else None


def writer_of(pid, lock):
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        memory.seek(lock + 24)
        return int.from_bytes(memory.read(4), "little")


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


def children_of(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


@pytest.mark.parametrize(
    ("mode", "gpus"), [("first-launch", 2), ("first-launch", 8), ("free", 4), ("handle", 4)]
)
def test_the_server_deadlocks_on_one_lock_that_its_leader_holds(tmp_path, mode, gpus):
    with server(machine(tmp_path, gpus), mode) as process:
        assert not process.served
        holder = process.tids[process.leader]
        (lock,) = {lock_waited_for(process.pid, tid) for tid in process.tids if tid != holder}
        assert writer_of(process.pid, lock) == holder


@pytest.mark.parametrize(
    ("mode", "environment", "serves"),
    [
        ("healthy", {}, True),
        ("first-launch", {"HANGDOG_SIM_FIXED": 1}, True),
        ("first-launch", {"CUDA_MODULE_LOADING": "EAGER"}, True),
        ("free", {"HANGDOG_SIM_FIXED": 1}, True),
        ("free", {"CUDA_MODULE_LOADING": "EAGER"}, False),
        ("one-thread", {}, True),
        ("one-thread", {"CUDA_LAUNCH_BLOCKING": 1}, False),
    ],
)
def test_whether_the_server_serves(tmp_path, mode, environment, serves):
    with server(machine(tmp_path, **environment), mode) as process:
        assert process.served == serves


def test_a_healthy_job_sums_across_processes(tmp_path):
    # A rank checks every sum and exits at a wrong one. The job is ready only after the first.
    with job(machine(tmp_path), "healthy") as process:
        assert len(process.pids) == 4
        assert "Z" not in map(state_of, process.pids)
        assert not list(tmp_path.glob("nccl.*"))


@pytest.mark.parametrize(
    ("mode", "states"), [("skip", "RS"), ("compile", "RS"), ("mismatch", "RR"), ("endless", "RR")]
)
def test_which_ranks_of_a_stuck_job_poll(tmp_path, mode, states):
    with job(machine(tmp_path, gpus=2), mode) as process:
        wait_until(lambda: "".join(map(state_of, process.pids)) == states, f"the states {states}")
        assert bool(children_of(process.pids[1])) == (mode == "compile")
