"""Collectives within one process. Those between processes are in test_programs.py."""

import pytest

from tests.support import wait_until


@pytest.mark.parametrize("shared_folder", [True, False])
def test_eight_ranks_get_the_same_sum_of_several_chunks(gpu, shared_folder):
    folder = {} if shared_folder else {"HANGDOG_SIM_STATE": ""}
    devices = gpu.connect(gpu.start(8, HANGDOG_SIM_GPUS=8, **folder))
    values = gpu.random_values(8, 150_001)
    addresses = [device.enter().upload(x) for device, x in zip(devices, values, strict=True)]
    for device, address in zip(devices, addresses, strict=True):
        device.allreduce(address, values.shape[1])
    for device, address in zip(devices, addresses, strict=True):
        assert (device.enter().download(address, values.shape[1]) == gpu.rounded(sum(values))).all()


def test_the_kernel_waits_for_the_last_rank(gpu):
    first, second = gpu.connect(gpu.start(2))
    first.allreduce()
    waiting = gpu.Call(first, first.synchronize)
    assert waiting.fate() == "polls"
    second.allreduce()
    gpu.ok(waiting.result())


def test_different_sizes_never_meet(gpu):
    first, second = gpu.connect(gpu.start(2))
    first.allreduce(count=1)
    second.allreduce(count=2)
    assert [gpu.Call(d, d.synchronize).fate() for d in (first, second)] == ["polls", "polls"]


def test_abort_breaks_the_deadlock(gpu):
    leader, peer = gpu.connect(gpu.start(2))
    leader.allreduce()
    holder = gpu.Call(leader, leader.gemm)
    assert holder.fate() == "polls"
    waiter = gpu.Call(peer, peer.gemm)
    assert waiter.fate() == "queues"
    peer.comm.abort()
    assert not holder.done()
    leader.comm.abort()
    holder.result()
    waiter.result()
    with pytest.raises(gpu.nccl.NcclError, match="INVALID_ARGUMENT"):
        leader.allreduce()


def test_group_launch_mode_holds_a_kernel_back_until_all_local_ranks_come(gpu):
    first, second = gpu.connect(gpu.start(2, NCCL_LAUNCH_MODE="GROUP"))
    gpu.ok(first.synchronize())
    ahead = gpu.Call(first, lambda: (first.allreduce(), first.gemm()))
    assert gpu.Call(second, second.gemm).fate() == "returns"
    assert not first.is_busy()
    assert not ahead.done()
    second.allreduce()
    ahead.result()


@pytest.mark.parametrize("mode", ["PARALLEL", "GROUP"])
def test_one_thread_drives_every_rank_in_a_group(gpu, mode):
    devices = gpu.connect(gpu.start(3, NCCL_LAUNCH_MODE=mode))
    addresses = [device.enter().upload([2]) for device in devices]
    wait_until(lambda: not any(device.is_busy() for device in devices), "the uploads")
    gpu.nccl.groupStart()
    for device, address in zip(devices, addresses, strict=True):
        device.allreduce(address)
        device.allreduce(address)
        assert not device.is_busy()
    gpu.nccl.groupEnd()
    assert devices[0].enter().download(addresses[0], 1) == [18]


def test_two_ranks_cannot_share_a_gpu(gpu):
    with pytest.raises(gpu.nccl.NcclError, match="INVALID_USAGE"):
        gpu.connect(gpu.start() * 2)


def test_the_stream_must_be_on_the_communicators_device(gpu):
    first, second = gpu.connect(gpu.start(2))
    first.stream = second.stream
    with pytest.raises(gpu.nccl.NcclError, match="UNHANDLED_CUDA_ERROR"):
        first.allreduce()


def test_what_is_not_modelled_is_refused(gpu):
    (device,) = gpu.connect(gpu.start())
    with pytest.raises(gpu.nccl.NcclError, match="INVALID_USAGE"):
        device.comm.bcast(device.scratch, 1, gpu.NCCL_BF16, 0, int(device.stream))
