import pytest

from tests.diagnosis.logs.support import only_finding, report_on

READY = "INFO:     Application startup complete."
WAITING = (
    "INFO 01-01 10:01:00 [shm.py:4] No available shared memory broadcast block found in 60 seconds."
)
COMPILING = "(Worker_TP1 pid=8) INFO 01-01 10:00:00 [b.py:5] Dynamo bytecode transform time: 9.1 s"
LOCK = 'baton.py:5: UserWarning: Waited on lock file "/cache/ext/lock" for 600 seconds.'
FILLING = [
    f"2031-01-01 10:00:{10 * step}.000000: I shuffle_dataset_op.cc:1] Filling up shuffle buffer "
    f"(this may take a while): {400 * step} of 4000"
    for step in (1, 2, 3, 4, 5)
]


def bar(done):
    return f"Capturing CUDA graphs (decode, FULL):  {done}0%|##  | {done}/10 [00:20<00:45, 1it/s]"


def bucket(second, text):
    return f"INFO     2031-01-01 10:00:{second:02},000 77 hpu_model_runner.py[line:9] {text}"


def test_a_filling_buffer_is_slow():
    finding = only_finding(FILLING)
    assert (finding.cause, finding.state) == ("input-starvation", "slow")
    assert finding.values == {"done": 2000, "total": 4000, "rate": 40, "seconds_left": 50}


@pytest.mark.parametrize("separator", ["\n", " "])
def test_a_buffer_that_outlasted_the_device_gets_a_size_that_fits(separator):
    failure = ["[ERROR] RUNTIME(6)model execute error, retCode=0x91", "Fatal Python error: Aborted"]
    finding = only_finding(separator.join(FILLING + failure))
    assert (finding.cause, finding.state) == ("input-starvation", "failed")
    assert "buffer_size=1500" in finding.advice[0]
    assert "enable_data_pre_proc=False" in finding.advice[1]


def test_a_data_loaders_timeout():
    finding = only_finding(["RuntimeError: DataLoader timed out after 30 seconds"])
    assert (finding.cause, finding.state) == ("input-starvation", "failed")


def test_a_bar_gives_the_time_left():
    finding = only_finding([bar(1), bar(3), WAITING])
    assert (finding.cause, finding.state) == ("warming-up", "slow")
    assert (finding.values["done"], finding.values["seconds_left"]) == (3, 45)


def test_fastdeploys_decode_buckets_are_counted_against_their_list():
    log = [
        bucket(0, "Warmup prefill_batch: 1, prefill_length: 128, context_len: 0 start"),
        bucket(4, "warmup prefill_batch: 1, prefill_length: 128, context_len: 0 done"),
        bucket(5, "warmup decode_batchs: [4, 32], decode_block_nums: [16, 32, 48] start"),
        bucket(10, "warmup decode_batch: 4, decode_block_num: 16 start"),
        bucket(20, "Warmup decode_batch: 4, decode_block_num: 16 done"),
    ]
    assert only_finding(log[:2]).values["done"] == 1
    values = only_finding(log).values
    assert (values["done"], values["total"], values["seconds_left"]) == (1, 5, 40)
    assert not report_on([*log, bucket(59, "Warmup bucket done")]).findings


def test_the_rank_that_still_compiles_is_named():
    other = COMPILING.replace("TP1 pid=8", "TP0 pid=7")
    done = other.replace("Dynamo bytecode transform time: 9.1 s", "torch.compile took 20.1 s")
    finding = only_finding([COMPILING, other, done, WAITING])
    assert (finding.cause, finding.state, finding.ranks) == ("compiling", "slow", [1])


def test_a_build_lock_with_no_build():
    finding = only_finding([LOCK])
    assert (finding.cause, finding.values["path"]) == ("jit-file-lock", "/cache/ext/lock")
    assert only_finding([LOCK], ["Building extension module ops..."]).cause == "compiling"


@pytest.mark.parametrize("before", [READY, bar(3)])
def test_an_engine_that_waits_decides_nothing(before):
    report = report_on([before, WAITING, WAITING, WAITING])
    assert report.state == "unknown"
    assert "hangdog dump" in report.gaps[0]


@pytest.mark.parametrize(
    "line",
    [
        "[2031-01-01 10:05:00 TP0] Scheduler watchdog timeout (self.watchdog_timeout=300)",
        "ERROR 01-01 10:05:00 [core.py:7] TimeoutError: RPC call to execute_model timed out.",
    ],
)
def test_a_servers_own_watchdog_blames_no_rank(line):
    fatal = "ERROR 01-01 10:05:00 [core.py:7] EngineCore encountered a fatal error."
    chained = ["Traceback (most recent call last):", "TimeoutError"]
    finding = only_finding([bar(3), fatal, *chained, line])
    assert (finding.cause, finding.state, finding.ranks) == ("no-progress", "stall", [])


@pytest.mark.parametrize(
    "log",
    [
        [bar(3), bar(10)],
        [
            bar(3),
            "(Worker_TP0 pid=7) INFO 01-01 10:00:00 [r.py:1] Graph capturing finished in 9 secs",
        ],
        [COMPILING, WAITING, READY],
        [WAITING, "INFO 01-01 10:02:00 [l.py:1] Avg generation throughput: 31.0 tokens/s"],
        [*FILLING, "2031-01-01 10:01:40.0: I shuffle_dataset_op.cc:2] Shuffle buffer filled."],
        [*FILLING, "Epoch 1: loss: 0.93"],
        [LOCK, "Loading extension module ops..."],
    ],
)
def test_nothing_is_found_once_the_phase_is_over(log):
    assert not report_on(log).findings


def test_a_quotation_ends_with_its_record_where_a_log_is_on_one_line():
    record = "[2024-01-01 10:00:{0}0.5: I op.cc:1] "
    record += "Filling up shuffle buffer (this may take a while): {0} of 9"
    line = " ".join(map(record.format, (1, 2, 3))) + " [2024-01-01 10:00:40.5: W other"
    assert only_finding([line]).details[0].endswith(": 3 of 9")
