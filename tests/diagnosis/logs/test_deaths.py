import pytest

from tests.diagnosis.logs.support import (
    closed,
    only_finding,
    raised,
    report_on,
    timeout,
    torchrun_summary,
    verdict,
)

OUT_OF_MEMORY = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB."
REFUSED = (
    "n:1:1 [0] NCCL WARN socketStartConnect: Connect to 192.0.2.7<41> failed : No route to host"
)


def test_the_first_exception_is_told_from_its_echoes_and_from_torchruns_root_cause():
    log = [*raised(2, OUT_OF_MEMORY), closed(0), closed(1), *torchrun_summary(0, 1, [1, 3])]
    finding = only_finding(log)
    assert (finding.cause, finding.ranks) == ("peer-lost", [2])
    assert "OutOfMemoryError" in finding.summary


def test_a_death_in_another_file_explains_the_timeouts():
    assert verdict([timeout(0)], [timeout(1)], raised(3, "KeyError: 'a'")) == ("peer-lost", [3])


def test_a_killed_rank_is_named_by_its_global_rank():
    finding = only_finding([closed(8), closed(9), *torchrun_summary(10, -9, [8, 9])])
    assert (finding.cause, finding.ranks) == ("peer-lost", [10])
    assert "OOM" in finding.advice[0]


def test_a_local_rank_is_not_taken_for_a_global_one():
    finding = only_finding([closed(8), torchrun_summary(10, -9)[0]])
    assert finding.ranks == []
    assert "local rank 2" in finding.summary


def test_without_its_own_log_only_silence_names_the_lost_rank():
    assert verdict([closed(0)]) == ("peer-lost", [])
    assert verdict([closed(0), closed(1), closed(3), *torchrun_summary(0, 1)]) == ("peer-lost", [2])


def test_vllms_dead_worker():
    log = """
        (EngineCore_DP0 pid=7) ERROR 01-01 10:00:00 [multiproc_executor.py:1] Worker proc \
VllmWorker-3 died unexpectedly, shutting down executor.
        (EngineCore_DP0 pid=7) ERROR 01-01 10:00:01 [c.py:1] EngineCore encountered a fatal error.
        (EngineCore_DP0 pid=7) ERROR 01-01 10:00:01 [core.py:1] Traceback (most recent call last):
        (EngineCore_DP0 pid=7) ERROR 01-01 10:00:01 [core.py:1] RuntimeError: cancelled
    """
    assert verdict(log) == ("peer-lost", [3])


def test_sglangs_scheduler_exception():
    log = """
        [2031-01-01 10:00:00 TP2] Scheduler hit an exception: Traceback (most recent call last):
          File "scheduler.py", line 9, in run
        RuntimeError: CUDA error: an illegal memory access was encountered
    """
    finding = only_finding(log)
    assert finding.ranks == [2]
    assert "illegal memory access" in finding.summary


@pytest.mark.parametrize(
    "log",
    [
        ["Fatal Python error: Segmentation fault"],
        ["run.sh: line 3:  4711 Segmentation fault      (core dumped) python train.py"],
        ["Program terminated with signal SIGSEGV, Segmentation fault."],
        raised(0, "ValueError: no such model") + raised(1, "ValueError: no such model"),
        raised(0, "torch.distributed.DistBackendError: NCCL error in: a.cpp:1, invalid usage"),
    ],
)
def test_a_crash_with_no_peer_left_waiting(log):
    assert only_finding(log).cause == "process-crashed"


@pytest.mark.parametrize(
    "log",
    [
        [REFUSED, closed(1), *torchrun_summary(0, 1)],
        raised(
            1,
            "torch.distributed.DistNetworkError: The client socket has timed out after 60000ms "
            "while trying to connect to (n1, 29500).",
        ),
        ["DistStoreError: Timed out after 601 seconds waiting for clients. 3/4 clients joined."],
        [
            *raised(
                1, "RuntimeError: Op:a.cpp:2 OPS function error: HcclAllreduce, error code is 6"
            ),
            "[rank1]: [ERROR] 2031-04-08-18:07:20 (PID:12, Device:1, RankID:1) ERR01100 OPS call",
            "[rank1]: EI0006: [PID: 12] 2031-04-08-18:07:20.444.436 Getting socket times out.",
        ],
    ],
)
def test_ranks_that_cannot_connect(log):
    assert verdict(log) == ("bootstrap-network", [])


def test_a_refused_connection_after_a_death_is_an_echo():
    assert verdict([*raised(2, OUT_OF_MEMORY), REFUSED]) == ("peer-lost", [2])


@pytest.mark.parametrize(
    "log",
    [
        ["Traceback (most recent call last):", "  File 'a.py'", "ValueError: prompt too long"],
        raised(0, "KeyboardInterrupt"),
        ["Failed to recv, got 0 bytes. Connection was likely closed. Did the remote server crash?"],
        [REFUSED, "INFO:     Application startup complete."],
    ],
)
def test_errors_that_ended_nothing(log):
    assert not report_on(log).findings


def test_a_running_server_is_not_judged_by_an_earlier_run():
    log = ["Fatal Python error: Aborted", "INFO:     Application startup complete."]
    assert report_on(log).state == "failed"
    assert not report_on(log, source="live").findings


def test_a_ranks_own_cuda_error_as_its_watchdog_reports_it():
    error = "[rank1]: watchdog thread terminated with exception: CUDA error: misaligned address"
    assert verdict([error, timeout(0)]) == ("peer-lost", [1])


def test_a_log_that_ends_inside_nccls_start_up():
    line = "n:1:1 [0] NCCL INFO comm 0x5a rank {} nranks 4 cudaDev 0 busId 1 commId 0x7 - Init {}"
    started = [line.format(rank, "START") for rank in (0, 1, 2)]
    finding = only_finding(started)
    assert (finding.cause, finding.state, finding.ranks) == ("bootstrap-network", "unknown", [3])
    assert not report_on([*started, line.format(0, "COMPLETE")]).findings
