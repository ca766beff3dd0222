import os
import threading

import pytest

from hangdog.doctor import examine, permission, subject
from hangdog.doctor.checks import Check, Checkup
from hangdog.doctor.text import to_text
from tests.devices.stand_ins import install
from tests.support import hangdog

CAP_SYS_PTRACE = 1 << 19


def test_checks_for_absent_hardware_are_left_out(doctor):
    names = set(doctor()["named"]) - {"nvidia-driver", "first-launch-hang"}  # on a GPU machine
    assert names == {"permission", "glibc-tls-race", "static-tls"}


def test_the_text_gives_each_remedy_and_no_control_character(tmp_path):
    environment = os.environ | install(tmp_path, "hl-smi", r"printf 'no \033[2Jdriver'; exit 1")
    result = hangdog("doctor", "--libraries", tmp_path, env=environment)
    assert result.returncode == 1
    assert "FAIL  gaudi-devices" in result.stdout and "1. Run hl-smi" in result.stdout
    assert "\033" not in result.stdout
    assert result.stdout.splitlines()[-1].startswith("FAILED")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["4194304"], "no process has pid 4194304"),
        (["0"], "no process has pid 0"),
        (["--peer", "127.0.0.1"], "hccn_tool is not installed"),
        (["--compare", __file__], "holds no TLS switch"),
        (["--libraries", "/nonexistent"], "does not exist"),
    ],
)
def test_what_it_cannot_look_at_is_exit_2(arguments, words):
    result = hangdog("doctor", *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr and "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("yama", "capabilities", "status"),
    [(0, 0, "pass"), (1, 0, "warn"), (2, CAP_SYS_PTRACE, "pass"), (3, CAP_SYS_PTRACE, "warn")],
)
def test_the_ptrace_policy(yama, capabilities, status):
    check = permission.check_policy(yama, capabilities)
    assert (check.status, bool(check.advice)) == (status, status == "warn")


def test_a_search_that_never_ends_is_a_gap(doctor, monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(subject, "of_shell", lambda _: released.wait(60))
    monkeypatch.setattr(examine, "FILE_SECONDS", 0.05)
    checkup = doctor()
    released.set()
    assert "permission" in checkup["named"]
    assert checkup["gaps"] == ["reading libraries took over 0.05 s; is a mount dead?"]


def test_the_same_advice_is_printed_once():
    checks = [Check("hccl-ping", "fail", peer, ["Check the cables.", "Ping."]) for peer in "ab"]
    text = to_text(Checkup(state="failed", host="node1", checks=checks))
    assert (text.count("Check the cables."), text.count("as above")) == (1, 1)
