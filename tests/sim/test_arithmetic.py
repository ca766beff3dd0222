"""Kernels and GEMMs against NumPy."""

import re

import pytest

from tests.sim.support import KERNELS

ROWS, COLUMNS = 5, 37
ONE_BF16_STEP = {"rtol": 2**-7, "atol": 1e-6}
PEERS, ABORT, LIMIT = 1, 2, 3


def test_every_kernel_has_a_cpu_version(gpu):
    gpu.start()
    texts = [path.read_text() for path in KERNELS.glob("*.ptx")]
    assert texts
    for text in texts:
        for name in re.findall(r"\.entry (\w+)", text):
            gpu.ok(gpu.cu.cuLibraryGetKernel(gpu.ok(gpu.load(text)), name.encode()))


@pytest.mark.parametrize("name", ["add_bias", "add_norm", "silu", "softmax"])
def test_a_kernel_matches_numpy(gpu, name):
    np = gpu.np
    (device,) = gpu.start()
    x, other = gpu.random_values(2, ROWS, COLUMNS)
    address, second = device.upload(x), gpu.POINTER(device.upload(other))
    shape = [gpu.INT(ROWS), gpu.INT(COLUMNS)]
    mean_square = ((x + other) ** 2).mean(axis=1, keepdims=True)
    parameters, expected = {
        "add_bias": ([second, *shape], x + other[0]),
        "add_norm": ([second, *shape], (x + other) / np.sqrt(mean_square)),
        "silu": ([gpu.INT(x.size)], x / (1 + np.exp(-x))),
        "softmax": (shape, np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)),
    }[name]
    gpu.ok(device.launch(gpu.kernel(name), gpu.POINTER(address), *parameters))
    np.testing.assert_allclose(device.download(address, *x.shape), expected, **ONE_BF16_STEP)


@pytest.mark.parametrize("batches", [1, 3])
@pytest.mark.parametrize("transposes", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_a_gemm_of_padded_matrices_matches_numpy(gpu, transposes, batches):
    (device,) = gpu.start()
    m, n, k, side = 5, 7, 9, 11
    stored = gpu.random_values(3, batches, side, side)
    operands = [(device.upload(x), side, side * side) for x in stored]
    device.gemm(transposes, (m, n, k), operands, scales=(0.5, 2), batches=batches)

    # Column-major: NumPy sees each matrix transposed.
    a, b, c = (x if t else x.swapaxes(1, 2) for x, t in zip(stored, [*transposes, 0], strict=True))
    c[:, :m, :n] = 0.5 * a[:, :m, :k] @ b[:, :k, :n] + 2 * c[:, :m, :n]
    result = device.download(operands[2][0], batches, side, side)
    gpu.np.testing.assert_allclose(result.swapaxes(1, 2), c, **ONE_BF16_STEP)


def test_a_gemm_with_no_beta_ignores_what_its_output_held(gpu):
    (device,) = gpu.start()
    ones, unset = device.upload([1] * 4), int(gpu.ok(gpu.cu.cuMemAlloc(8)))
    device.gemm(operands=[(ones, 2, 0), (ones, 2, 0), (unset, 2, 0)])
    assert list(device.download(unset, 4)) == [2] * 4


def test_ties_round_to_even(gpu):
    (device,) = gpu.start()
    x, ones = device.upload([256, 258]), device.upload([1, 1])
    parameters = (gpu.POINTER(x), gpu.POINTER(ones), gpu.INT(1), gpu.INT(2))
    gpu.ok(device.launch(gpu.kernel("add_bias"), *parameters))
    assert list(device.download(x, 2)) == [256, 260]


def test_the_one_gpu_allreduce_sums_over_streams(gpu):
    gpu.start()
    ranks = [gpu.Device(0) for _ in range(3)]
    data = [rank.upload([index, 10]) for index, rank in enumerate(ranks)]
    function, flags = gpu.kernel("allreduce"), gpu.pinned_words(7)
    for index, rank in enumerate(ranks):
        rank.own_allreduce(function, data[index], ranks[0].scratch, flags, 2, index, 3)
    for rank, address in zip(ranks, data, strict=True):
        assert list(rank.download(address, 2)) == [3, 30]
    assert list(flags[4:]) == [PEERS] * 3


@pytest.mark.parametrize(("aborts", "limit_ns", "why"), [(1, 60e9, ABORT), (0, 1e6, LIMIT)])
def test_the_one_gpu_allreduce_records_why_it_gave_up(gpu, aborts, limit_ns, why):
    (device,) = gpu.start()
    flags, scratch = gpu.pinned_words(5), device.scratch
    device.own_allreduce(gpu.kernel("allreduce"), scratch, scratch, flags, 1, 0, 2, limit_ns)
    if aborts:
        flags[0] = 1
    gpu.ok(device.synchronize())
    assert list(flags) == [1, 1, 0, why, 0]
