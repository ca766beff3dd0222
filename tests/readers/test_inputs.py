"""`hangdog analyze` on every kind of input, good and bad."""

import gzip
import io
import os
import random
import tarfile
import threading

import pytest

from hangdog.errors import HangdogError
from hangdog.readers import blocks, inputs, search, text
from hangdog.readers.stacks import collector
from hangdog.render.stored import from_json, save, to_json
from tests.readers.support import FIXTURES, analyze, answer, fixture
from tests.support import hangdog, report_of

HANG = fixture("launch.gdb.txt")
NOISE = "INFO 10-30 17:32:00 [loggers.py:123] 200 OK\n"
XID = "NVRM: Xid (PCI:0000:9b:00): 79, pid=1234, name=python, GPU has fallen off the bus.\n"


def causes(report):
    return [finding["cause"] for finding in report["findings"]]


def tar():
    with tarfile.open(fileobj=(data := io.BytesIO()), mode="w:gz") as archive:
        archive.add(FIXTURES / "launch.gdb.txt", "dump.txt")
    return data.getvalue()


def test_gzip_on_standard_input():
    report = report_of("analyze", "-", input=gzip.compress(HANG.encode()), text=False)
    assert causes(report) == ["cuda-lazy-loading"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (gzip.compress(b""), "it is empty"),
        (random.Random(0).randbytes(5000), "it is binary"),
        (b"\0" * 5000, "it is binary"),
        (b"\x7fELF" + b"\1" * 100, "not a core file"),
        (HANG.encode("utf-16"), "UTF-16"),
        (HANG.encode("utf-16-le"), "UTF-16"),
        (tar(), "tar archive"),
        (gzip.compress(gzip.compress(b"text")), "gzip twice"),
        (b"\x1f\x8b" + b"x" * 100, "damaged"),
        (gzip.compress(b"\n" * (8 << 20)) * 40, "500 times its size"),
        (b"x" * (18 << 20), "line longer than 16 MB"),
        (fixture("gil.py-spy.json")[:900].encode(), "not the JSON that py-spy writes"),
        (b'{"format": 1, "state": "ok", "threads": [{', "not a whole hangdog report"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause_and_loses_no_other(content, cause):
    with pytest.raises(HangdogError, match=f"bad: .*{cause}"):
        analyze(bad=content)
    report = analyze(bad=content, good=HANG)
    assert report.findings[0].cause == "cuda-lazy-loading"
    assert any("bad: " in gap and cause in gap for gap in report.gaps)


def test_what_cannot_be_read_at_all_exits_with_2(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "folder").mkdir()
    with open(tmp_path / "huge", "w") as file:
        file.write(NOISE * 30_000)
        file.truncate(inputs.MAX_BYTES + 1)
    result = hangdog("analyze", "missing", "loop", "huge", "/dev/zero", "folder", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, "")
    for cause in ("No such file", "symbolic links", "larger than 16 GB", "a device"):
        assert cause in result.stderr


def test_a_folder_with_loops_pipes_and_links_is_read_once(tmp_path):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / os.fsdecode(b"caf\xe9.gz")).write_bytes(gzip.compress(HANG.encode()))
    (tmp_path / "deep" / "up").symlink_to("..")
    (tmp_path / "again").symlink_to(os.fsdecode(b"deep/caf\xe9.gz"))
    (tmp_path / "dmesg").write_text(XID)
    os.mkfifo(tmp_path / "pipe")
    report = report_of("analyze", tmp_path, tmp_path / "deep")
    assert causes(report) == ["gpu-fault", "cuda-lazy-loading"]
    assert {thread["motion"] for thread in report["threads"]} == {None}


def test_a_named_pipe_is_read_if_it_has_a_writer(tmp_path, monkeypatch):
    def contents():
        with inputs.opened(str(pipe)) as file:
            return b"".join(inputs.chunks(file))

    os.mkfifo(pipe := tmp_path / "pipe")
    monkeypatch.setattr(inputs, "_WRITER_SECONDS", 0)
    assert contents() == b""
    monkeypatch.setattr(inputs, "_WRITER_SECONDS", 60)
    threading.Thread(target=pipe.write_text, args=[HANG], daemon=True).start()
    assert contents() == HANG.encode()


def test_what_came_before_the_damage_in_a_gzip_file_is_kept():
    report = analyze(gzip.compress((HANG + "".join(map(str, range(9000)))).encode())[:-2000])
    assert report.findings[0].cause == "cuda-lazy-loading"
    assert any("cut short" in gap for gap in report.gaps)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("before_the_edge", [1, 700, 5000])
def test_a_dump_across_two_blocks_of_a_large_log(before_the_edge, newline):
    count = ((2 << 20) - before_the_edge) // len(NOISE.replace("\n", newline))
    report = analyze((NOISE * count + HANG + NOISE * 100 + XID).replace("\n", newline))
    assert answer(report)[1] == answer(analyze(HANG))[1]
    assert [event.line for event in report.events] == [count + HANG.count("\n") + 101]


def test_a_long_line_and_a_long_progress_bar_cost_nothing_else():
    report = analyze(
        XID[:-1] + "x" * 100_000 + "\n" + "\r 10%|#  | 1/9 [00:01]" * 200_000 + "\n" + HANG
    )
    assert [finding.cause for finding in report.findings] == ["gpu-fault", "cuda-lazy-loading"]
    assert any("first 64 KB" in gap for gap in report.gaps)


def test_a_flood_is_thinned_and_hides_nothing_else(monkeypatch):
    monkeypatch.setattr(search, "FLOOD", 10)
    flood = (XID.replace(": 79,", ": 31,") + NOISE * 99) * 500
    monkeypatch.setattr(text, "_LAST_BLOCKS", 0)
    report = analyze(flood + HANG + flood)
    assert answer(report)[1] == answer(analyze(HANG))[1]
    assert 10 < max(event.count for event in report.events) < 300
    assert any("a message repeats" in gap for gap in report.gaps)


def _py_spy(pid, function="step"):
    frames = "".join(f"    {function} (lib/model.py:{line})\n" for line in range(30))
    return f'Process {pid}: python\nThread {pid} (idle): "MainThread"\n{frames}'


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(inputs, "CHUNK", 4096)
    monkeypatch.setattr(blocks, "CHUNK", 4096)
    monkeypatch.setattr(search, "FLOOD", 10)


def test_a_floods_end_is_read_in_full(small_blocks):
    flood = XID.replace(": 79,", ": 31,")
    assert analyze(flood * 500 + XID + flood * 5).findings[0].values["xid"] == 79


def test_the_frames_of_many_ranks_are_no_flood(small_blocks):
    report = analyze("".join(map(_py_spy, range(100, 200))))
    assert [len(thread.python_frames) for thread in report.threads] == [30] * 100
    assert not any("repeats" in gap for gap in report.gaps)


def test_of_endless_dumps_the_last_are_read(small_blocks, monkeypatch):
    monkeypatch.setattr(text, "MOST_REPLACED", 10)
    dumps = (_py_spy(7) + _py_spy(8)) * 100 + XID + _py_spy(7) * 50 + _py_spy(8, "last")
    report = analyze(dumps + NOISE * 2000)
    stacks = [(t.pid, t.python_frames[0].function, len(t.python_frames)) for t in report.threads]
    assert stacks == [(7, "step", 30), (8, "last", 30)]
    assert report.findings[0].cause == "gpu-fault"
    assert any("very many dumps" in gap for gap in report.gaps)


def test_too_many_threads_are_refused(monkeypatch):
    monkeypatch.setattr(collector, "MAX_THREADS", 5)
    assert any("more than 5 threads" in gap for gap in analyze(HANG).gaps)


def test_a_saved_report_opens_whole(tmp_path):
    saved = analyze(HANG + XID, HANG)
    save(saved, tmp_path / "incident")
    for paths in ([tmp_path], [tmp_path / "incident/report.json"], tmp_path.glob("*/*")):
        result = hangdog("analyze", *paths, "--json", text=False)
        assert (result.returncode, from_json(result.stdout)) == (1, saved)


def test_saved_reports_merge_and_keep_what_their_samples_showed():
    def twice(text):
        lines = text.splitlines(keepends=True)
        return analyze("".join(f"2025-10-29T11:25:{s}Z {x}" for s in (10, 30) for x in lines))

    saved = [twice(HANG), twice(fixture("loader.gdb.txt"))]
    report = analyze(*map(to_json, saved), fixture("idle.py-spy.txt"))
    assert sorted((f.cause, f.state) for f in report.findings) == [
        ("cuda-lazy-loading", "deadlock"),
        ("loader-lock", "deadlock"),
    ]
    assert report.span == 20
    assert len({thread.id for thread in report.threads}) == 9 + 2 + 4
