"""A run's folder under kills, retries, cron and other programs."""

import os
import random
import resource
import shutil
import subprocess
import time

import pytest
from msgspec.structs import replace

from hangdog.errors import HangdogError
from hangdog.render.stored import from_json
from repro.regression.folder import RunFolder
from repro.regression.resume import choose_run
from repro.regression.tally import open_run
from tests.regression.support import (
    BARE,
    CURED,
    FORMAT_1,
    NIGHTLY,
    edit_manifest,
    made_up_manifest,
    manifest,
    nightly,
    records,
    run_command,
)
from tests.support import running, wait_until


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(FORMAT_1, tmp_path / "copy")


def test_a_run_of_format_1_still_opens():
    run = open_run(FORMAT_1)
    assert {name: (t.hangs, t.answers) for name, t in run.tallies.items()} == {
        BARE: (2, 2),
        CURED: (0, 2),
    }
    assert run.manifest.simulated and run.manifest.machine.cuda.build_id and not run.shortfall
    (signature,) = run.tallies[BARE].signatures
    report = from_json((FORMAT_1 / "hangs" / signature / "report.json").read_bytes())
    assert report.findings[0].cause == "cuda-lazy-loading"


def test_a_newer_format_is_refused(copy):
    edit_manifest(copy, format=2, cells="of another shape")
    with pytest.raises(HangdogError, match=r"format 2.*\nUpgrade"):
        open_run(copy)


def test_a_torn_last_line_costs_only_itself_and_other_damage_is_refused(copy):
    whole = (path := copy / "trials.jsonl").read_bytes()
    *earlier, last = whole.splitlines(keepends=True)
    for length in range(len(last)):
        path.write_bytes(b"".join(earlier) + last[:length])
        assert open_run(copy).done == 3
    for damaged in (whole + last, b"\xff\n" + whole, b"".join([*earlier[1:], last])):
        path.write_bytes(damaged)
        with pytest.raises(HangdogError, match="damaged at line"):
            open_run(copy)


def test_kills_at_random_moments_lose_and_repeat_nothing(tmp_path):
    out, moments, kept = tmp_path / "out", random.Random(6), b""
    command = [*NIGHTLY, "run", "--out", out, "--trials", "10", "--command", "true"]
    for _ in range(4):
        with running(*command, ready="Machine", stderr=subprocess.DEVNULL):
            time.sleep(moments.uniform(0, 0.2))
        data = (out / "trials.jsonl").read_bytes() if (out / "trials.jsonl").exists() else b""
        assert data.startswith(kept)
        kept = data[: data.rfind(b"\n") + 1]
    run_command(out, "true", trials=10)
    with open(out / "trials.jsonl", "ab") as file:
        file.write(b'{"cell":"command","number":11,"at":1')
    run_command(out, "true", trials=11)
    assert (out / "trials.jsonl").read_bytes().startswith(kept)
    assert [record["number"] for record in records(out)] == list(range(1, 12))


def test_a_retry_runs_nothing_and_the_next_night_runs_anew(tmp_path):
    run_command(tmp_path, "true")
    first = manifest(tmp_path)["id"]
    assert "Nothing was run" in run_command(tmp_path, "true").stdout
    edit_manifest(tmp_path, ended=time.time() - 16 * 3600)
    assert "is over" in run_command(tmp_path, "true").stdout
    assert manifest(tmp_path)["id"] != first
    assert open_run(tmp_path).done == open_run(tmp_path / "earlier" / first).done == 1


def test_a_run_never_goes_on_with_another_driver_or_other_cells(tmp_path):
    run_command(tmp_path, "true")
    refusal = run_command(tmp_path, "true", "--driver", "sim", trials=2, code=2)
    assert "never mixes two drivers" in refusal.stderr
    assert "other cells" in run_command(tmp_path, "exit 0", trials=2, code=2).stderr
    edit_manifest(tmp_path, machine=manifest(FORMAT_1)["machine"], ended=None, ending=None)
    assert "had another driver" in run_command(tmp_path, "true", trials=2).stdout
    assert [open_run(folder).done for folder in (tmp_path, *tmp_path.glob("earlier/*"))] == [2, 1]


def test_a_kill_while_a_run_is_set_aside_is_made_good(copy):
    (target := copy / "earlier" / manifest(copy)["id"]).mkdir(parents=True)
    (copy / "hangs").rename(target / "hangs")
    with RunFolder(copy) as folder:
        assert folder.current() is None
    assert open_run(target).done == 4


def test_a_second_run_is_kept_out(tmp_path):
    gate, out = tmp_path / "gate", tmp_path / "out"
    os.mkfifo(gate)
    command = [*NIGHTLY, "run", "--out", out, "--trials", "1", "--command", f"cat {gate}"]
    with running(*command, ready="Starting") as first:
        assert "another run is writing" in run_command(out, f"cat {gate}", code=2).stderr
        gate.write_text("")
        wait_until(lambda: first.poll() == 0, "the first run")
    assert len(records(out)) == 1


@pytest.mark.parametrize("name", ["trials.jsonl", "nightly.json", "hangs"])
def test_files_that_are_not_ours_are_left_alone(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(HangdogError), RunFolder(tmp_path):
        pass
    assert (tmp_path / name).read_text() == "mine"


def test_a_budget_ends_the_run_between_trials(tmp_path):
    result = run_command(tmp_path, "sleep 0.1", "--budget", "0.05", trials=50)
    assert "spent its budget after 1 of 50" in result.stdout


def test_an_unfit_machine_is_never_simulated_and_leaves_nothing_to_pass(copy):
    edit_manifest(copy, driver="real", ended=time.time() - 16 * 3600)
    result = nightly("run", "--out", copy, code=2, CUDA_VISIBLE_DEVICES="")
    assert "--driver sim" in result.stderr and "It is kept in" in result.stderr
    with pytest.raises(HangdogError, match="holds no nightly run"):
        open_run(copy)


def test_last_nights_run_does_not_stay_when_a_gpu_is_gone(tmp_path):
    old, new = made_up_manifest([BARE], 1), made_up_manifest([CURED], 1, night=1)
    new.machine = replace(new.machine, gpus=new.machine.gpus[:3])
    with RunFolder(tmp_path) as folder:
        folder.begin(old)
        assert choose_run(folder, new, again=False)[0] is new
    assert (tmp_path / "earlier" / old.id / "nightly.json").exists()


def test_nor_when_too_few_gpus_are_left_for_the_ranks(copy):
    edit_manifest(copy, ended=time.time() - 16 * 3600)
    result = nightly("run", "--out", copy, "--driver=sim", "--gpus=2", "--ranks=4", code=2)
    assert "cannot be 4 with 2 GPUs" in result.stderr and not (copy / "nightly.json").exists()


def test_a_run_that_gave_no_answer_is_tried_again(tmp_path):
    command = f"test -e {tmp_path}/mended"
    run_command(tmp_path / "out", command, code=2)
    (tmp_path / "mended").touch()
    assert "gave no answer" in run_command(tmp_path / "out", command).stdout


def test_a_full_disk_stops_the_run_and_loses_nothing(tmp_path):
    full = subprocess.run(
        [*NIGHTLY, "run", "--out", tmp_path, "--trials", "8", "--command", "true"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (600, 600)),
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )
    assert full.returncode == 2 and "the same command resumes" in full.stderr
    assert 0 < open_run(tmp_path).done < 8
    nightly("compare", tmp_path, tmp_path, code=2)
    run_command(tmp_path, "true", trials=8)
    assert [record["number"] for record in records(tmp_path)] == list(range(1, 9))
