"""Native stacks of stripped, optimised programs."""

import shutil
import subprocess

import msgspec
import pytest

from hangdog.capture import target
from hangdog.capture.live import Capturer
from hangdog.capture.unwind import MAX_FRAMES
from tests.capture.targets import (
    FRAME_POINTERS,
    assert_shapes,
    by_name,
    capture,
    functions,
    shapes_library,
    shapes_program,
    witness,
)
from tests.support import build, require, running, wait_until


@pytest.fixture(scope="module")
def shapes():
    with running(shapes_program()) as process:
        return capture(process.pid)


@pytest.mark.parametrize(
    "flags",
    [*FRAME_POINTERS.values(), ["-O0"], ["-no-pie"], ["-Wl,--build-id=none", "-fcf-protection"]],
    ids=" ".join,
)
def test_every_shape_of_stack_is_whole(flags):
    with running(shapes_program(*flags)) as process:
        snapshot = capture(process.pid)
    assert_shapes(by_name(snapshot), "shapes")
    assert snapshot.gaps == []


def test_only_a_guessed_frame_is_marked_inferred(shapes):
    threads = by_name(shapes)
    assert not any(frame.inferred for frame in threads["plain"].frames + threads["signal"].frames)
    assert [f.function for f in threads["alloca"].frames if f.inferred] == ["littered_alloca"]


def test_a_nameless_frame_has_its_module_offset_entry_and_build_id(shapes):
    frame = by_name(shapes)["nameless"].frames[2]
    notes = subprocess.check_output([require("readelf"), "-n", shapes_program()], text=True)
    assert (frame.function, frame.module) == (None, "shapes")
    assert f"Build ID: {frame.build_id}\n" in notes
    assert 0 < frame.address - frame.entry < 32
    assert shapes_program().read_bytes()[frame.offset - 5] == 0xE8  # the call that it is in


def test_a_stack_that_is_cut_short_says_why(shapes):
    threads = by_name(shapes)
    assert len(threads["deep"].frames) == MAX_FRAMES
    assert "deep" in threads["deep"].truncated
    assert functions(threads["corrupt"])[1:3] == ["inner", "corrupt"]
    assert "corrupt" in threads["corrupt"].truncated


def test_a_corrupt_return_address_is_memory_and_stays_out(shapes):
    stored = msgspec.json.encode(shapes).decode()
    assert "5ec2e7" not in stored
    assert str(0x5EC2E75EC2E7) not in stored


def test_a_name_that_looks_like_more_fields_is_only_a_name(shapes):
    assert by_name(shapes)["a) R (\x1b[2J\n\\xff"].state == "sleeping"


def test_a_runner_is_unwound_through_the_vdso():
    def in_vdso():
        thread = by_name(capturer.snapshot())["clock"]
        return thread if thread.frames and thread.frames[0].module == "linux-vdso.so.1" else None

    with witness("clock") as process, Capturer([process.pid]) as capturer:
        thread = wait_until(in_vdso, "a sample in the vdso")
    assert "read_clock" in functions(thread)
    assert thread.truncated is None
    assert len(thread.frame_digests) == len(thread.frames)


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_a_library_that_is_gone_is_read_from_memory(fate, tmp_path, monkeypatch):
    paths_of = target.Target._paths_of
    # As for anyone without CAP_SYS_ADMIN.
    monkeypatch.setattr(
        target.Target, "_paths_of", lambda *a: [p for p in paths_of(*a) if "map_files" not in p]
    )
    library = tmp_path / "a name.so"
    shutil.copy(shapes_library(), library)
    with running(build("capture/load.c", "-ldl"), library) as process:
        library.unlink()
        if fate == "replaced":
            shutil.copy(shapes_program(), library)
        snapshot = capture(process.pid)
    assert_shapes(by_name(snapshot), "libshapes.so.1")
    [listed] = [found for found in snapshot.processes[0].libraries if found.deleted]
    assert (listed.module, listed.path) == ("libshapes.so.1", str(library))


def test_a_library_that_is_emptied_between_samples_does_not_kill_us(tmp_path):
    library = tmp_path / "libshapes.so"
    shutil.copy(shapes_library(), library)
    with running(build("capture/load.c", "-ldl"), library) as process:
        with Capturer([process.pid]) as capturer:
            before = capturer.snapshot()
            library.write_bytes(b"")
            after = capturer.snapshot()
        assert capture(process.pid).gaps == []
    assert [thread.id for thread in after.threads] == [thread.id for thread in before.threads]
