"""Flags and configs, and the cells that they make."""

import argparse

import pytest

from hangdog.errors import HangdogError
from repro.regression.matrix import plan_cells
from repro.regression.settings import Settings, add_options, from_options, to_options
from repro.scenario import MITIGATIONS, TRIGGERS
from tests.regression.support import nightly

CONFIG = 'driver = "sim"\ntrials = 3\ntriggers = ["free"]\nranks = [2]\nbudget = "1.5h"\n'
MEANT = Settings(driver="sim", trials=3, triggers=("free",), ranks=(2,), budget=5400)


def settings_of(*flags):
    add_options(parser := argparse.ArgumentParser())
    return from_options(parser.parse_args(list(map(str, flags))))


def names(*flags, gpus=4):
    return [cell.name for cell in plan_cells(settings_of(*flags), gpus)[0]]


@pytest.mark.parametrize(
    "data",
    [
        CONFIG.encode(),
        CONFIG.replace("\n", "\r\n").encode("utf-8-sig"),
        CONFIG.replace("[", "").replace("]", "").encode(),
        CONFIG.replace("triggers", "trigger")
        .replace("3", '"3"')
        .replace('"1.5h"', "5400")
        .encode(),
    ],
)
def test_a_config_reads_the_same_however_it_is_saved(tmp_path, data):
    (tmp_path / "c.toml").write_bytes(data)
    assert settings_of("--config", tmp_path / "c.toml") == MEANT


def test_flags_override_a_config_and_carry_all_of_it_to_a_node(tmp_path):
    (tmp_path / "c.toml").write_text(CONFIG + "command = '-x \"a b\"'\nfail_after = 0.5\n")
    settings = settings_of("--config", tmp_path / "c.toml", "--trigger", "host-alloc")
    assert (settings.triggers, settings.trials) == (("host-alloc",), 3)
    assert settings_of(*to_options(settings)) == settings


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b'triggers = ["lazy"]', ["triggers", "'lazy'", *TRIGGERS]),
        (b"mitigations = []", ["mitigations", *MITIGATIONS]),
        (b'driver = "auto"', ["driver", "real, sim, sim-fixed"]),
        (b"trails = 3", ["'trails'", "trials"]),
        (b"[run]\ntrials = 3", ["'run'", "top level"]),
        (b"trials = true", ["trials", "from 1 to"]),
        (b"trials = 2.5", ["trials", "whole number"]),
        (b"ranks = [4, 1]", ["ranks", "from 2 to 16"]),
        (b"budget = nan", ["budget", "45m"]),
        (b"command = ['a', 'b']", ["command", "one string"]),
        (b"probe = 'true'", ["probe", "no command"]),
        (b"command = 'x'\nprobe = 'http://localhost:port'", ["probe", "HOST:PORT"]),
        (b"trigger = 'free'\ntriggers = 'free'", ["triggers", "also set"]),
        (b"trials: 3", ["not TOML", "line 1"]),
        pytest.param(b"trials = " + b"[" * 5000, ["not TOML"], id="deep"),
        (CONFIG.encode("utf-16"), ["UTF-8"]),
    ],
)
def test_a_bad_config_names_the_key_and_what_is_allowed(tmp_path, data, words):
    (tmp_path / "c.toml").write_bytes(data)
    with pytest.raises(HangdogError) as refusal:
        settings_of("--config", tmp_path / "c.toml")
    assert all(word in str(refusal.value) for word in words), refusal.value


def test_nothing_starts_on_a_bad_value(tmp_path):
    result = nightly("run", "--out", tmp_path / "out", "--mitigation", "pray", code=2)
    assert "--mitigation" in result.stderr and "barrier" in result.stderr
    assert not (tmp_path / "out").exists()


def test_the_default_fits_a_night_and_has_every_trigger_and_mitigation():
    cells, _ = plan_cells(settings := settings_of(), gpus=8)
    assert (settings.driver, len(cells), settings.trials) == ("real", 16, 170)
    assert {(cell.ranks, cell.gpus) for cell in cells} == {(8, 8)}
    assert {cell.trigger for cell in cells if cell.mitigation == "none"} == set(TRIGGERS)
    assert {cell.mitigation for cell in cells} == set(MITIGATIONS)


def test_naming_cells_runs_only_those():
    assert names("--trigger=free") == ["free/none/forced/4"]
    assert names("--mitigation=eager", "--mitigation=eager") == ["lazy-load/eager/forced/4"]
    assert names("--command=true") == ["command"]
    everything = ("--trigger=all", "--mitigation=all", "--schedule=all", "--ranks=2", "--ranks=3")
    assert len(set(names(*everything))) == 4 * 8 * 2 * 2


def test_a_machine_with_few_gpus_gets_what_it_can_run():
    cells, notes = plan_cells(Settings(), gpus=1)
    assert {(cell.ranks, cell.gpus) for cell in cells} == {(4, 1)}
    assert "process-per-gpu" in notes[0]
    with pytest.raises(HangdogError, match="cannot run on one GPU"):
        names("--mitigation=process-per-gpu", gpus=1)
    with pytest.raises(HangdogError, match="from 2 to 2"):
        names("--ranks=4", gpus=2)
