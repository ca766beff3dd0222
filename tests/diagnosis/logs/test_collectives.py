import json
import random

import pytest

from hangdog.diagnosis.engine import diagnose
from hangdog.model.snapshot import Snapshot
from hangdog.model.threads import Process, PythonFrame, Thread
from hangdog.readers.logs import flight_recorder, folding
from tests.diagnosis.logs.support import (
    closed,
    only_finding,
    report_on,
    signalled,
    status,
    timeout,
    torchrun_summary,
    verdict,
)
from tests.readers.logs.support import recorder

MISSING, MISMATCH = "collective-missing-rank", "collective-mismatch"


def test_the_rank_that_is_behind_is_named_and_not_those_that_timed_out():
    log = [timeout(0), status(0), signalled(1, 7, 6), signalled(2, 7, 6), signalled(3, 6)]
    finding = only_finding(log + torchrun_summary(0, -6, [1, 2, 3]))
    assert (finding.cause, finding.ranks, finding.evidence) == (MISSING, [3], "observed")


def test_a_silent_rank_among_many_is_inferred():
    finding = only_finding([timeout(rank) for rank in (0, 1, 3)])
    assert (finding.cause, finding.ranks, finding.evidence) == (MISSING, [2], "inferred")


@pytest.mark.parametrize(
    "size_from",
    [
        [timeout(0, op="_ALLGATHER_BASE", size=2, out=8)],
        ["n:1:1 [0] NCCL INFO comm 0x5a rank 0 nranks 4 cudaDev 0 busId 1 - Init COMPLETE"],
        torchrun_summary(0, -6, [1, 2, 3]),
    ],
)
def test_the_last_rank_is_missed_only_where_the_size_is_known(size_from):
    waiting = [timeout(rank, op="_ALLGATHER_BASE", size=2) for rank in (0, 1, 2)]
    assert verdict(waiting) == (MISSING, [])
    assert verdict(waiting + size_from) == (MISSING, [3])


@pytest.mark.parametrize("ranks", [[5], [0, 2], [11, 12, 14, 15]])
def test_a_fragment_blames_nobody_and_says_what_to_collect(ranks):
    report = report_on([timeout(rank) for rank in ranks])
    assert [(f.cause, f.ranks) for f in report.findings] == [(MISSING, [])]
    assert "TORCH_FR_BUFFER_SIZE" in report.gaps[0]


def test_a_member_of_a_subgroup_is_named_by_its_global_rank():
    log = [
        line
        for member in (0, 1, 3)
        for line in (timeout(1 + 8 * member, member=member), status(1 + 8 * member, 7, 5, member))
    ]
    assert verdict(log) == (MISSING, [17])


def test_a_rank_that_waits_in_another_group_is_a_victim():
    tensor = [
        line for m in (0, 1, 3) for line in (timeout(4 + m, 50, member=m), status(4 + m, 50, 2, m))
    ]
    world = [timeout(rank) for rank in range(4)] + [signalled(rank, 6) for rank in range(4, 8)]
    assert verdict(tensor + world) == (MISSING, [6])


def test_a_collective_that_one_rank_alone_calls_points_to_that_rank_too():
    finding = only_finding([timeout(0), *(signalled(rank, 6) for rank in (1, 2, 3))])
    assert "rank 0 alone called" in finding.summary
    assert "rank 0" in finding.advice[0]


def test_nobody_is_blamed_when_the_whole_group_waits():
    log = [timeout(rank, op="_ALLGATHER_BASE", size=2, out=8) for rank in range(4)]
    assert verdict(log) == ("gpu-kernel-stuck", [])


@pytest.mark.parametrize("odd", [{"op": "BROADCAST"}, {"size": 65}])
def test_the_odd_call_is_a_mismatch(odd):
    assert verdict([timeout(0), timeout(1, **odd), timeout(2), timeout(3)]) == (MISMATCH, [1])
    assert verdict([timeout(0), timeout(1, **odd)]) == (MISMATCH, [])


@pytest.mark.parametrize(
    "log",
    [
        [timeout(rank, op="ALLTOALL_BASE", size=10 + rank) for rank in range(4)],
        [timeout(0, op="SEND"), timeout(1, op="RECV")],
        [timeout(0), timeout(1), timeout(2, size=9, member=0), timeout(3, size=9, member=1)],
        [timeout(0), timeout(1), "  what():  " + timeout(3, size=9, member=1).split("] ", 1)[1]],
    ],
)
def test_calls_that_may_differ_are_no_mismatch(log):
    assert verdict(log) == (MISSING, [])


def test_old_releases_have_no_prefix_and_no_number():
    line = (
        "[E ProcessGroupNCCL.cpp:587] [Rank {}] Watchdog caught collective operation timeout: "
        "WorkNCCL(OpType=ALLREDUCE, Timeout(ms)=1800000) ran for 1800512 milliseconds"
    )
    assert verdict([line.format(rank) for rank in (0, 2, 3)]) == (MISSING, [1])


def test_closed_connections_after_a_timeout_are_echoes():
    assert verdict([timeout(0), timeout(1), timeout(3), closed(0), closed(1)]) == (MISSING, [2])


def test_a_blocked_watchdog_is_the_sign_of_the_drivers_lock():
    stuck = (
        "[rank2]:[F101 10:10:00.0 ProcessGroupNCCL.cpp:1] [PG 0 Rank 2] ProcessGroupNCCL's "
        "watchdog got stuck for 480 seconds without making progress. It could be the GIL."
    )
    assert verdict([stuck, *torchrun_summary(2, -6, [0, 1])]) == ("cuda-driver-lock", [2])
    assert verdict([timeout(2), stuck]) == (MISSING, [])


def test_thousands_of_ranks_in_any_order():
    log = [line for rank in range(2048) if rank != 1234 for line in (timeout(rank), status(rank))]
    random.Random(1).shuffle(log)
    assert verdict(log) == (MISSING, [1234])


DONE, WAITS = ("all_reduce", 8, "completed"), ("all_reduce", 8, "started")


@pytest.mark.parametrize(
    ("usual", "odd", "expected"),
    [
        ([DONE, WAITS], [DONE], [(MISSING, [2])]),
        ([WAITS], [], [(MISSING, [2])]),
        ([DONE, WAITS], None, [(MISSING, [2])]),
        ([DONE, WAITS], [DONE, ("broadcast", 8, "completed")], [(MISMATCH, [2])]),
        ([DONE, WAITS], [DONE, ("all_reduce", 9, "scheduled")], [(MISMATCH, [2])]),
        ([DONE, WAITS], [DONE, WAITS], [("gpu-kernel-stuck", [])]),
        ([DONE, DONE], [DONE, DONE], []),
        ([DONE, DONE], [DONE], []),
    ],
)
def test_flight_recorders(usual, odd, expected):
    dumps = {
        rank: json.dumps(recorder(odd if rank == 2 else usual)).encode()
        for rank in range(4)
        if odd is not None or rank != 2
    }
    events = [e for rank, data in dumps.items() for e in flight_recorder.read(data, "trace", rank)]
    findings = diagnose([Snapshot("text", events=events)]).findings
    assert [(finding.cause, finding.ranks) for finding in findings] == expected


def test_ranks_that_write_at_once_share_a_line():
    assert verdict([timeout(0) + timeout(1, op="BROADCAST"), timeout(2)]) == (MISMATCH, [1])


def test_a_rank_that_never_left_the_previous_collective():
    assert verdict([timeout(0), timeout(1), timeout(2, seq=6), timeout(3)]) == (MISSING, [2])


def test_ranks_that_wait_for_each_other_in_different_groups():
    other = signalled(0, 6).replace("GUID 0(default_pg)", "GUID 4")
    assert verdict([status(0), signalled(1, 6), status(1, group=4), other]) == (MISMATCH, [])


def test_a_timeout_settles_what_one_sample_of_stacks_cannot():
    frame = PythonFrame("wait", "torch/utils/file_baton.py", 42)
    stacks = {
        "threads": [Thread("t1", "p1", python_frames=(frame,))],
        "processes": [Process("p1")],
    }
    assert report_on(**stacks).state == "unknown"
    finding = only_finding([timeout(0)], **stacks)
    assert (finding.cause, finding.state) == ("jit-file-lock", "stall")


def test_ranks_whose_lines_were_dropped_are_not_blamed(monkeypatch):
    monkeypatch.setattr(folding, "MAX_OF_A_KIND", 99)
    ranks = [rank for rank in range(100) if rank != 50] + [50]
    assert verdict([timeout(rank) for rank in ranks]) == (MISSING, [])


def _stuck(rank, clock):
    return (
        f"[rank{rank}]:[E101 {clock}.000000000 ProcessGroupNCCL.cpp:1] [PG 0 Rank {rank}] "
        "ProcessGroupNCCL's watchdog got stuck for 480 seconds without making progress"
    )


def test_a_watchdog_that_sticks_once_a_peer_has_timed_out_is_an_echo():
    assert verdict([timeout(0), _stuck(1, "10:18:05")]) == (MISSING, [])
    assert verdict([timeout(0), _stuck(1, "10:12:00")]) == ("cuda-driver-lock", [1])


def test_numbers_far_apart_are_of_different_groups():
    assert verdict([timeout(0, seq=8), timeout(1, seq=7)]) == (MISSING, [1])
    assert verdict([timeout(0, seq=9000), timeout(1, seq=700)]) == (MISSING, [])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("… WorkNCCL(SeqNum=5, OpType=BROADCAST, Timeout(ms)=6000) ran for …", MISSING),
        (
            "[PG 1 Rank 0] ... detected by watchdog at work: 5, last enqueued NCCL work: 6, "
            "last completed NCCL work: 4.",
            MISSING,
        ),
        ("[Rank 1] Heartbeat monitor timed out! Process will be terminated", "cuda-driver-lock"),
        ("RuntimeError: Detected mismatch between collectives on ranks.", MISMATCH),
        (
            "RuntimeError: aborted. Original reason for failure was: remote process exited",
            "peer-lost",
        ),
    ],
)
def test_shortened_and_older_messages(line, cause):
    assert verdict([line])[0] == cause


def test_the_stores_barrier_counts_only_until_it_is_passed():
    waits = (
        "Waiting in store based barrier to initialize process group for rank: 0, key: k:1 "
        "(world_size=8, worker_count=4, timeout=0:30:00)"
    )
    finding = only_finding([waits] * 3)
    assert (finding.cause, finding.state) == ("bootstrap-network", "unknown")
    assert "4 of 8" in finding.summary
    assert not report_on([waits, "Rank 0: Completed store-based barrier for key:k:1"]).findings
