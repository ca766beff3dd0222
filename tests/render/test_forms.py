import json
import stat

import pytest
from msgspec.structs import replace

from hangdog.errors import HangdogError
from hangdog.model.labels import short_name
from hangdog.model.ranges import fold_ranges
from hangdog.render.graph import picture
from hangdog.render.html import to_html
from hangdog.render.stored import from_json, save, to_json
from hangdog.render.text import to_text
from tests.diagnosis.scenes import APP, LIBC, driver_hang, over_time, stack, thread

HOSTILE = "<script>x</script>\x1b[2J\n\u202e"


def pool(size):
    frames = stack((LIBC, "epoll_wait"), (APP, "pool_worker"))
    return [thread(1000 + n, frames, syscall="epoll_wait") for n in range(size)]


def test_identical_stacks_fold_and_idle_threads_take_one_line():
    report = over_time(driver_hang(others=pool(500)))
    text = to_text(report)
    assert text.count("pthread_rwlock_wrlock") == 1
    assert "500 idle threads" in text
    assert "pool_worker" not in text
    assert to_text(report, all_threads=True).count("pool_worker") == 1


def test_a_targets_text_stays_text():
    sample = driver_hang(gaps=[HOSTILE])
    sample.threads[2] = replace(sample.threads[2], name=HOSTILE, truncated=HOSTILE)
    report = over_time(sample)
    for output in to_text(report), to_html(report):
        assert "\\x1b[2J\\n\\u202e" in output
        assert not {"\x1b", "\u202e"} & set(output)
    assert "<script>" not in to_html(report)


def test_the_picture_closes_the_cycle_through_the_gpu():
    drawn = picture(over_time(driver_hang()))
    labels = [box.label for box in drawn.boxes]
    assert labels == ["threads 1, 2", "rwlock 0x40c0", "thread 3", "its GPU", "a collective"]
    assert sorted(arrow.inferred for arrow in drawn.arrows) == [False] * 2 + [True] * 3


def test_a_saved_report_is_private_and_opens_whole(tmp_path):
    report = over_time(driver_hang(others=pool(500), gaps=['"threads":[],"gaps":']))
    save(report, tmp_path / "out")
    modes = {p.name: stat.S_IMODE(p.stat().st_mode) for p in tmp_path.rglob("*")}
    assert modes == {"out": 0o700, "report.json": 0o600, "report.txt": 0o600, "report.html": 0o600}
    assert from_json((tmp_path / "out" / "report.json").read_bytes()) == report


def test_what_is_not_known_is_null():
    document = json.loads(to_json(over_time(driver_hang())))
    assert document["format"] == 1
    assert document["threads"][0]["rank"] is None
    assert document["threads"][0]["frames"][1]["function"] is None


@pytest.mark.parametrize(
    ("data", "why"), [(b'{"format": 99}', "format 99"), (b'{"format": 1,', "whole")]
)
def test_a_report_that_cannot_be_read_says_why(data, why):
    with pytest.raises(HangdogError, match=why):
        from_json(data)


def test_names():
    assert fold_ranges([6, 0, 1, 3, 4, 5]) == "0, 1, 3-6"
    assert short_name("void ft::invoke<ft::Silu, float>(float*, int) const") == "ft::invoke"
