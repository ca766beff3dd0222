"""Following a server's log."""

import os

from hangdog.sidecar.journal import entry
from hangdog.sidecar.signals.log import LogSignal
from hangdog.sidecar.signals.tail import MOST_BYTES, Tail
from hangdog.sidecar.suspicion import NEVER, Observation


def append(path, text):
    with open(path, "a") as file:
        file.write(text)


def test_a_log_that_is_late_rotated_emptied_and_flooded(tmp_path):
    path = tmp_path / "log"
    tail = Tail(str(path))
    assert tail.read() == "" and "No such file" in tail.fault
    append(path, "one\ntw")
    assert tail.read().split() == ["one"] and not tail.fault
    append(path, "o\n")
    path.rename(tmp_path / "old")
    append(path, "three\n")
    assert tail.read().split() == ["two", "three"]
    path.write_text("longer than before\n")
    assert tail.read() == "longer than before"
    append(path, "x" * 10 * MOST_BYTES + "\nlast\n")
    assert len(flood := tail.read()) <= MOST_BYTES and flood.endswith("last")
    tail.close()


def test_a_pipe_keeps_its_lines():
    reader, writer = os.pipe()
    with open(reader, "rb", buffering=0) as pipe, open(writer, "wb", buffering=0) as server:
        server.write(b"mine\n")
        tail = Tail(f"/proc/self/fd/{writer}")
        assert tail.read() == "" and "no regular file" in tail.fault
        assert pipe.read(10) == b"mine\n"


def follow(path, *texts):
    """One text every ten seconds, after a first reading at zero."""
    signal = LogSignal(str(path), stall=5)
    for number, text in enumerate(("", *texts)):
        append(path, text)
        signal.sense(10.0 * number, seen := Observation(), counts_work=True)
    signal.tail.close()
    return seen


def bucket(number):
    return f"INFO 01-02 03:04:05 [runner.py:1] [Warmup][Prompt][{number}/12]\n"


def test_warm_up_buckets_give_the_time_left_until_they_end(tmp_path):
    seen = follow(tmp_path / "a", bucket(1), bucket(2), bucket(3), bucket(3))
    assert seen.progress.at == 30 and seen.phase[:3] == ("warming up buckets", 2, 12)
    assert 100 <= round(seen.phase.seconds_left) <= 150
    assert follow(tmp_path / "b", bucket(1), "Warmup finished in 3 secs\n").phase is None


def test_a_filling_shuffle_buffer_is_progress(tmp_path):
    line = "Filling up shuffle buffer (this may take a while): {} of 1000\n"
    seen = follow(tmp_path / "log", line.format(100), line.format(200))
    assert (seen.progress.at, round(seen.phase.seconds_left)) == (20, 80)


def test_old_errors_streamed_headers_and_our_own_lines_count_for_nothing(tmp_path):
    alarm = "Hang detected after 300 seconds.\n"
    append(tmp_path / "log", alarm)
    own = entry("error", "hang", report=alarm).decode()
    seen = follow(tmp_path / "log", 'INFO: 1 - "POST /v1/completions HTTP/1.1" 200 OK\n', own)
    assert (seen.progress.at, seen.suspicions) == (NEVER, [])
    assert "engine-timeout" not in [event.kind for event in seen.events]
    assert follow(tmp_path / "other", alarm).suspicions
