import pytest

from hangdog.model.events import Event
from tests.diagnosis.logs.support import only_finding, raised, report_on, timeout, verdict


def xid(number, pci="9b", rest="pid=7, name=python, Ch 8"):
    return f"Jan  1 10:00:00 n1 kernel: NVRM: Xid (PCI:0000:{pci}:00): {number}, {rest}"


@pytest.mark.parametrize(
    ("numbers", "root"),
    [((45, 43, 79, 154), 79), ((31, 119, 119), 119), ((13, 43), 13), ((999,), 999)],
)
def test_the_root_xid_is_told_from_its_followers(numbers, root):
    finding = only_finding([xid(number) for number in numbers])
    assert (finding.cause, finding.state, finding.values["xid"]) == ("gpu-fault", "failed", root)


@pytest.mark.parametrize(
    "line", [xid(43), xid(45), xid(63), xid(92), xid(145, rest="RLW_RXPIPE Nonfatal XC0 i0 Link 2")]
)
def test_a_benign_xid_is_no_finding(line):
    assert not report_on([line]).findings


def test_an_applications_xid_needs_no_reset():
    assert "compute-sanitizer" in only_finding([xid(31)]).advice[0]
    assert "reset" in only_finding([xid(48)]).advice[0]


def test_a_fault_comes_first_and_its_echoes_are_dropped():
    assert verdict([timeout(0), "Fatal Python error: Aborted"], [xid(79)]) == ("gpu-fault", [])


def test_nvml_reports_the_same_way():
    finding = only_finding(events=[Event("gpu-lost", values={"gpu": 2})], source="live")
    assert (finding.cause, finding.values) == ("gpu-fault", {"gpu": 2})


def test_the_repeats_of_507018_are_one_finding():
    repeat = [
        "[W a.ts:17] Warning: NPU warning, error code is 507018[Error]: ",
        "[Error]: The aicpu execution is abnormal. ",
        "EH9999: [PID: 9] 2031-03-19-06:12:26.371.588 it failed, runtime result = 507018.[FUNC:A]",
    ]
    end = "[ERROR] 2031-03-19-06:12:27 (PID:9, Device:3, RankID:-1) ERR99999 UNKNOWN application"
    finding = only_finding([*repeat * 7, end])
    assert (finding.cause, finding.count) == ("ascend-aicpu-exception", 7)
    assert finding.values == {"code": 507018, "device": 3}
    assert "finite filter_value" in finding.advice[0]
    assert "may be a compile" in finding.advice[1]


@pytest.mark.parametrize(
    ("code", "cause"), [(507015, "ascend-error"), (507048, "collective-missing-rank")]
)
def test_other_acl_codes(code, cause):
    error = f"RuntimeError: sync:a.cpp:4 NPU function error: aclrtSync, error code is {code}"
    assert only_finding(raised(1, error)).cause == cause


def ping(received):
    return [
        "[root@n2 ~]# hccn_tool -i 4 -ping -g address 192.0.2.20",
        "device 4 PING 192.0.2.20",
        f"3 packets transmitted, {received} received, {100 - received * 100 / 3:.2f}% packet loss",
    ]


def switches(*values):
    return [f"dev_id:{i}, tls switch[{v}](0:disable, 1:enable)" for i, v in enumerate(values)]


def test_a_lost_ping_names_the_device_and_the_peer():
    finding = only_finding(ping(0))
    assert finding.cause == "hccl-unreachable"
    assert "device 4 on n2 cannot reach 192.0.2.20" in finding.summary


@pytest.mark.parametrize(
    "log", [ping(2), ["link status: DOWN"], ["Get ipconf failed, because no ip was preset there!"]]
)
def test_other_faults_of_a_devices_network(log):
    assert only_finding(log).cause == "hccl-unreachable"


@pytest.mark.parametrize(
    "logs",
    [
        [switches(0, 1)],
        [switches(0, 0), switches(1, 1)],
        [switches(0, 0) + switches(1, 1)],
        [['EI0016: [PID: 7] Value Disable for config "tls" is invalid. Expected Value: same']],
    ],
)
def test_tls_switches_that_differ(logs):
    timed_out = ["EI0006: [PID: 7] 2031-01-01-00:00:00.1 Getting socket times out."]
    assert only_finding(*logs, timed_out).cause == "hccl-tls-mismatch"


@pytest.mark.parametrize(
    "log",
    [
        ping(3) + switches(1, 1) + ["link status: UP", "net health status: Init"],
        ping(0) + ping(3),
        [*switches(0, 1), "# hccn_tool -i 0 -tls -s enable 1", *switches(1, 1)],
        ["Get ipconf failed, because no ip was preset there!", "ipv6_address:2001:db8::1"],
    ],
)
def test_a_healthy_or_repaired_network(log):
    assert not report_on(log).findings


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (["wait for device failed, runtime result = 107020."], "ascend-error"),
        (
            ["NPU error, error code is 107020.", "EI0002: The wait of the register times out."],
            "collective-missing-rank",
        ),
        (
            ["hccl fftsplus task timeout occurred during task execution, stream_id:7"],
            "collective-missing-rank",
        ),
        (["EI0016: The ranks' TLS switches are inconsistent."], "hccl-tls-mismatch"),
        (["[ 99.5] INFO: task python:4711 blocked for more than 120 seconds."], "process-stopped"),
    ],
)
def test_timeouts_of_devices_and_of_the_kernel(log, cause):
    assert only_finding(log).cause == cause
