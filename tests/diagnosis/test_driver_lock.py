import pytest

from hangdog.diagnosis.engine import diagnose
from tests.diagnosis.scenes import (
    APP,
    CUDA,
    LIBC,
    driver_hang,
    gpu,
    over_time,
    polling,
    python,
    stack,
    thread,
    verdict,
)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("cuLibraryLoadData", ("deadlock", "cuda-lazy-loading")),
        ("cuModuleGetFunction", ("deadlock", "cuda-lazy-loading")),
        ("cuMemHostAlloc", ("deadlock", "cuda-implicit-sync")),
        ("cuCtxSynchronize", ("stall", "cuda-driver-lock")),
    ],
)
def test_the_holders_call_decides_the_cause(call, expected):
    assert verdict(over_time(driver_hang(call))) == expected


@pytest.mark.parametrize(
    ("wrapper", "devices", "expected"),
    [
        ("launch", [], ("deadlock", "cuda-lazy-loading")),
        ("allocate_pinned", [], ("deadlock", "cuda-implicit-sync")),
        ("freeze", [], ("stall", "cuda-driver-lock")),
        ("step", [gpu(0, 100, 0)], ("deadlock", "cuda-driver-lock")),
    ],
)
def test_a_driver_that_names_no_entry_point(wrapper, devices, expected):
    sample = driver_hang(0x900, devices=devices)
    sample.threads[2].python_frames = python("gpu.py:check", f"gpu.py:{wrapper}", "app.py:launch")
    assert verdict(over_time(sample)) == expected


def test_with_no_sign_of_a_collective_the_kernel_may_end():
    assert verdict(over_time(driver_hang(libraries=[]))) == ("stall", "cuda-lazy-loading")


def test_memory_traffic_means_a_long_kernel():
    report = over_time(driver_hang(devices=[gpu(0, 100, 60)]))
    assert verdict(report) == ("stall", "cuda-lazy-loading")


def test_another_jobs_gpu_changes_nothing():
    report = over_time(driver_hang(devices=[gpu(0, 100, 60, pids=[7])]))
    assert verdict(report) == ("deadlock", "cuda-lazy-loading")


def test_a_lock_that_changes_hands_is_healthy():
    other = [thread(4, polling("cuLaunchKernel"), state="running")]
    samples = [driver_hang(holders=[holder], others=other) for holder in ("t3", "t4", "t3")]
    assert verdict(over_time(*samples)) == ("ok",)


def test_eager_loading_is_not_advised_twice():
    report = over_time(driver_hang(environment={"CUDA_MODULE_LOADING": "EAGER"}))
    assert not any("EAGER" in advice for advice in report.findings[0].advice)


def test_text_infers_the_holder_and_passes_over_a_mere_spinner():
    frames = stack(
        (LIBC, "clock_gettime"), (CUDA, 0x700), (CUDA, "cuStreamSynchronize"), (APP, "f")
    )
    spinner = thread(4, frames, state="running")
    report = diagnose([driver_hang(holders=[], others=[spinner], source="text")])
    assert verdict(report) == ("unknown", "cuda-lazy-loading")
    assert report.findings[0].threads == ["t3"]
    assert (report.waits[0].holders, report.waits[0].evidence) == (["t3"], "inferred")


def test_two_candidates_name_no_holder():
    twin = thread(4, polling("cuLaunchKernel"), state="running")
    report = diagnose([driver_hang(holders=[], others=[twin], source="text")])
    assert verdict(report) == ("unknown", "cuda-driver-lock")
    assert report.findings[0].threads == []


def test_a_live_lock_that_records_no_holder_gets_only_a_suspect():
    wait = over_time(driver_hang(holders=[])).waits[0]
    assert (wait.holders, wait.suspects) == ([], ["t3"])


def test_the_signature_survives_a_new_driver_build_but_not_a_new_call():
    signature = over_time(driver_hang()).signature
    assert over_time(driver_hang(shift=0x5000)).signature == signature
    assert over_time(driver_hang("cuLibraryLoadData")).signature != signature
