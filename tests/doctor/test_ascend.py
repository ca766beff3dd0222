"""Through stand-ins for npu-smi and hccn_tool. No packet is sent."""

import json

import pytest

from hangdog.doctor import hccn
from tests.devices.stand_ins import install, npu_table, printing
from tests.support import PROGRAMS, hangdog, report_of

PEER, PEER6 = "192.0.2.20", "2001:db8::20"


@pytest.fixture
def node(tmp_path):
    def describe(health=("OK", "OK"), **variables):
        install(tmp_path, "npu-smi", printing(npu_table(health)))
        path = install(tmp_path, "hccn_tool", (PROGRAMS / "doctor/hccn_tool.sh").read_text())
        return {**path, "CALLS": str(tmp_path / "calls"), **variables}

    return describe


def statuses(checkup):
    ours = (c for c in checkup["checks"] if c["name"].startswith(("ascend", "hccl")))
    return {check["name"]: check["status"] for check in ours}


def test_a_healthy_node_passes_and_pings_nobody_unasked(doctor, node, tmp_path):
    checkup = doctor(environment=node())
    names = ("ascend-devices", "hccl-addresses", "hccl-links", "hccl-tls")
    assert statuses(checkup) == dict.fromkeys(names, "pass")
    assert checkup["named"]["hccl-addresses"]["summary"] == "0=192.0.2.10, 1=192.0.2.11"
    assert checkup["gaps"] == []
    assert "ping" not in (tmp_path / "calls").read_text()


@pytest.mark.parametrize(
    ("variables", "peer", "status", "words"),
    [
        ({}, PEER, "pass", "answers devices 0, 1"),
        ({"SUBNETS": "2001:db8:: 2001:db8::"}, PEER6, "pass", "answers devices 0, 1"),
        ({"REACH": f"*>{PEER}=0"}, PEER, "fail", f"no device reaches {PEER}"),
        ({"REACH": f"*>{PEER6}=0"}, PEER6, "fail", f"no device reaches {PEER6}"),
        ({"REACH": f"1>{PEER}=0"}, PEER, "fail", "device 1 cannot reach"),
        ({"REACH": f"0>{PEER}=2"}, PEER, "fail", "lost from device 0"),
        ({"REACH": f"1>{PEER}=0", "SUBNETS": "192.0.2. 203.0.113."}, PEER, "warn", "another plane"),
    ],
)
def test_pings(doctor, node, variables, peer, status, words):
    checkup = doctor("--peer", peer, environment=node(**variables))
    check = checkup["named"]["hccl-ping"]
    assert check["status"] == status and words in check["summary"]
    assert [f["cause"] for f in checkup["findings"]] == ["hccl-unreachable"] * (status == "fail")


@pytest.mark.parametrize(
    ("variables", "name"),
    [({"SUBNETS": "192.0.2. none"}, "hccl-addresses"), ({"DOWN": "1"}, "hccl-links")],
)
def test_a_missing_address_or_link_fails_only_a_job_with_peers(doctor, node, variables, name):
    alone = doctor(environment=node(**variables))["named"][name]
    assert alone["status"] == "warn" and "device 1" in alone["summary"]
    assert statuses(doctor("--peer", PEER, environment=node(**variables)))[name] == "fail"


@pytest.mark.parametrize(("health", "status"), [("Warning", "warn"), ("Critical", "fail")])
def test_health(doctor, node, health, status):
    check = doctor(environment=node(("OK", health)))["named"]["ascend-devices"]
    assert (check["status"], check["summary"]) == (status, f"device 1 reports {health}")


def test_tls_switches_are_compared_with_saved_checkups_and_pasted_output(doctor, node, tmp_path):
    saved, pasted = tmp_path / "a.json", tmp_path / "b.txt"
    saved.write_text(json.dumps(doctor(environment=node(TLS="1 1"))))
    pasted.write_text("dev_id:0, tls switch[1](0:disable, 1:enable)\n")
    same = doctor("--compare", saved, pasted, environment=node(TLS="1 1"))
    assert same["named"]["hccl-tls"]["summary"] == "the switch is on for the 5 devices compared"
    for other in (saved, pasted):
        differing = doctor("--compare", other, environment=node())
        assert [finding["cause"] for finding in differing["findings"]] == ["hccl-tls-mismatch"]
    (tmp_path / "c.json").write_text(json.dumps(doctor(environment=node())))
    analysis = report_of("analyze", saved, tmp_path / "c.json")
    assert analysis["findings"][0]["cause"] == "hccl-tls-mismatch"


def test_switches_that_differ_within_a_node(doctor, node):
    check = doctor(environment=node(TLS="0 1"))["named"]["hccl-tls"]
    assert check["status"] == "fail" and "off for device 0" in check["summary"]


def test_a_card_that_never_answers_is_asked_once(doctor, node, tmp_path, monkeypatch):
    monkeypatch.setattr(hccn, "COMMAND_SECONDS", 2)
    checkup = doctor("--peer", PEER, environment=node(HUNG="0"))
    assert checkup["gaps"] == ["hccn_tool -ip -g, card 0: no answer within 2 s"]
    assert checkup["named"]["hccn-tool"]["status"] == "fail"
    assert checkup["named"]["hccl-addresses"]["summary"] == "1=192.0.2.11"
    assert [c for c in (tmp_path / "calls").read_text().splitlines() if c[0] == "0"] == ["0 -ip -g"]


def test_a_tool_that_refuses_passes_nothing(doctor, node, tmp_path):
    environment = node()
    install(tmp_path, "hccn_tool", "echo Permission denied; exit 1")
    checkup = doctor("--peer", PEER, environment=environment)
    assert statuses(checkup) == {
        "ascend-devices": "pass",
        "hccl-addresses": "warn",
        "hccl-ping": "fail",
        "hccl-tls": "warn",
    }
    assert checkup["findings"] == []
    assert "hccn_tool -tls -g, card 0, 1: Permission denied" in checkup["gaps"]


@pytest.mark.parametrize("peer", ["node2", "192.0.2.1; id", "2001:db8::1%a b", "0.0.0.0"])
def test_only_an_address_reaches_the_tool(node, tmp_path, peer):
    result = hangdog("doctor", "--peer", peer, env=node())
    assert result.returncode == 2 and "is not the IPv4 or IPv6 address" in result.stderr
    assert not (tmp_path / "calls").exists()
