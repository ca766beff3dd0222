"""Which dumps are of which process, rank, host and moment."""

import re

import pytest

from hangdog.model.snapshot import Snapshot
from hangdog.model.threads import Process, Thread
from hangdog.model.waits import Wait
from hangdog.readers.merge import merge, on_host
from hangdog.readers.names import place_of_file
from hangdog.render.stacks import fold_stacks
from tests.readers.support import analyze, answer, fixture, functions, samples_of, verdict

IN_COLLECTIVE = (
    "    all_reduce (torch/distributed/distributed_c10d.py:2806)\n    step (train.py:9)\n"
)
ELSEWHERE = "    save (checkpoint.py:4)\n    step (train.py:7)\n"


def py_spy(frames=IN_COLLECTIVE, pid=100, title="python train.py"):
    return f'Process {pid}: {title}\nThread {pid} (idle): "MainThread"\n{frames}'


def stack_of(rank):
    return ELSEWHERE if rank == 2 else IN_COLLECTIVE


def blamed(report):
    return [(finding.cause, finding.ranks) for finding in report.findings]


RANK_2_IS_MISSING = [("collective-missing-rank", [2])]


@pytest.mark.parametrize(
    ("path", "place"),
    [
        ("dumps/rank_12.txt", (12, None)),
        ("node03/rank-7.log.gz", (7, "node03")),
        ("out/1/rank.05/stderr", (5, None)),
        ("logs/run_x/attempt_0/3/stderr.log", (3, None)),
        ("nccl_trace_rank_3", (3, None)),
        ("log/workerlog.6", (6, None)),
        ("slurm-12345.out", (None, None)),
        ("llama_tp8.log", (None, None)),
        ("local_rank_1.txt", (None, None)),
        ("rank0_vs_rank1.txt", (None, None)),
    ],
)
def test_what_a_files_name_says(path, place):
    assert place_of_file(path) == place


def test_ranks_from_file_names_though_every_container_has_the_same_pid():
    report = analyze(**{f"rank{rank}.txt": py_spy(stack_of(rank)) for rank in range(12)})
    assert blamed(report) == RANK_2_IS_MISSING
    assert len({thread.id for thread in report.threads}) == 12


@pytest.mark.parametrize(
    "heading", ["Rank {}:", "### rank {}", "==> rank{}.txt <==", "$ cat rank{}"]
)
@pytest.mark.parametrize("headers", [True, False])
def test_ranks_from_headings(heading, headers):
    dumps = (py_spy(stack_of(r), 100 + r) if headers else stack_of(r) for r in range(4))
    text = "".join(f"{heading.format(r)}\n```\n{dump}```\n" for r, dump in enumerate(dumps))
    assert blamed(analyze(text)) == RANK_2_IS_MISSING


def test_ranks_from_titles_with_pipeline_stages_and_a_logger_that_marks_first_lines():
    text = "".join(
        "[2025-10-29 11:25:58 PP0 TP0] "
        + py_spy(stack_of(r), 100 + r, f"sglang::scheduler_PP{r // 2}_TP{r % 2}")
        for r in range(4)
    )
    assert blamed(analyze(text)) == RANK_2_IS_MISSING


def test_the_same_pid_under_two_titles_is_two_processes():
    text = "".join(py_spy(stack_of(rank), title=f"VLLM::Worker_TP{rank}") for rank in range(4))
    report = analyze(text, text)
    assert (len(report.processes), report.state, blamed(report)) == (4, "stall", RANK_2_IS_MISSING)


def test_headings_may_name_the_threads_of_one_process():
    stacks = [part.partition("\n")[2] for part in fixture("launch.gdb.txt").split("\n\n")[1:5]]
    report = analyze("".join(f"rank {3 - n}:\n{stack}\n" for n, stack in enumerate(stacks)))
    assert blamed(report) == [("cuda-lazy-loading", [2])]


@pytest.mark.parametrize("headers", [True, False])
def test_a_file_for_each_thread_is_still_one_process(headers):
    parts = fixture("launch.gdb.txt").split("\n\n")[1:5]
    parts = [part if headers else part.partition("\n")[2] for part in parts]
    assert verdict(analyze(*parts)) == verdict(analyze("\n".join(parts)))
    assert analyze(*parts).findings[0].cause == "cuda-lazy-loading"


def test_the_same_pid_on_two_hosts():
    report = analyze(**{"node1/dump.txt": py_spy(), "node2/dump.txt": py_spy()})
    assert [process.host for process in report.processes] == ["node1", "node2"]
    assert len({thread.id for thread in report.threads}) == 2


@pytest.mark.parametrize("name", ["launch.gdb.txt", "launch.lldb.txt", "launch.eu-stack.txt"])
def test_two_dumps_of_a_process_are_two_samples_and_settle_the_state(name):
    once, text = analyze(fixture(name)), fixture(name)
    assert once.state == "unknown"
    for twice in (analyze(text, text), analyze(text + text)):
        # It is a deadlock only with a collective in it, and eu-stack does not name NCCL.
        assert twice.state == ("stall" if "eu-stack" in name else "deadlock")
        assert answer(twice)[1] == answer(once)[1]


def test_a_second_sample_that_has_moved_and_a_process_seen_once():
    report = analyze(py_spy(), py_spy(pid=7), py_spy(ELSEWHERE))
    assert {t.pid: (t.motion, functions(t)[0]) for t in report.threads} == {
        100: ("moving", "save"),
        7: (None, "all_reduce"),
    }


def test_periodic_dumps_keep_the_latest_few():
    text = fixture("lock.faulthandler.txt")
    samples = samples_of(text * 50 + text.replace("line 8 in g", "line 8 in last"))
    assert [len(sample.threads) for sample in samples] == [2] * 5
    assert functions(samples[-1].threads[1])[0] == "last"


def test_two_tools_complete_each_other_and_are_one_sample():
    native = "Thread 1 (LWP 100):\n#0  0x10 in poll () from /lib/libc.so.6\n#1  0x20 in main ()\n"
    (sample,) = samples_of(py_spy(ELSEWHERE), native)
    assert list(map(functions, sample.threads)) == [["poll", "main", "save", "step"]]


def test_a_dump_with_native_frames_is_not_compared_with_one_without():
    native = py_spy("    poll (libc.so.6)\n" + ELSEWHERE)
    gdb = "Thread 1 (LWP 100):\n#0  0x10 in __poll () at poll.c:1\n#1  0x20 in main ()\n"
    assert len(samples_of(py_spy(ELSEWHERE), native, gdb)) == 1
    assert [thread.motion for thread in analyze(native, gdb, native).threads] == ["still"]


def test_processes_one_after_another_are_told_apart_by_their_main_threads():
    text = fixture("lock.faulthandler.txt").partition("\n")[2]
    report = analyze(text + text.replace("0x00007f", "0x00007e"))
    assert (len(report.processes), len(report.threads)) == (2, 4)


def test_merging_snapshots_renames_every_reference():
    part = Snapshot(
        "live",
        processes=[Process("p1", 1), Process("p2", 2, parent="p1")],
        threads=[Thread("t1", "p1"), Thread("t2", "p2")],
        waits=[Wait("t1", "waitpid", holders=["t2"])],
        gaps=["no NVML"],
    )
    first, last = merge([on_host(part, "a"), on_host(part, "a"), on_host(part, "b")])
    assert [thread.id for thread in first.threads] == ["a/t1", "a/t2"]
    assert [(w.waiter, w.holders) for w in last.waits] == [("a/t1", ["a/t2"]), ("b/t1", ["b/t2"])]
    assert [process.parent for process in last.processes] == [None, "a/p1", None, "b/p1"]
    assert last.gaps == ["a: no NVML", "b: no NVML"]
    assert merge([last]) == [last]


def test_nameless_frames_fold_although_each_rank_has_other_addresses():
    dump = fixture("healthy.gdb-stripped.txt")
    ranks = {f"rank{n}.txt": re.sub("0x00007f..", f"0x00007f{n:02x}", dump) for n in range(8)}
    groups = fold_stacks(analyze(**ranks))
    assert {len({thread.rank for thread in group.threads}) for group in groups} == {8}
