import pytest

from tests.diagnosis.logs.support import report_on
from tests.support import ROOT

PROSE = [
    'If you see "cannot allocate memory in static TLS block", import the library earlier.',
    "Last week the job failed with error code 507018, and the error code is 507011 on a 910B.",
    "Search the log for `Watchdog caught collective operation timeout` or NVRM: Xid lines.",
    "Xid 79 means that the GPU has fallen off the bus.",
    "If the output contains 0.00% packet loss, the ping succeeds; 100.00% packet loss is bad.",
    "for n in 0 1 2 3; do hccn_tool -i $n -tls -g | grep -i switch; done",
    "Many dlopen calls can cause a segmentation fault in the _dl_allocate_tls_init function.",
    "A Segmentation fault (core dumped) is what users see, or Fatal Python error: Aborted in logs.",
    "EI0006 and EI0002 are the timeouts of HCCL.",
    "Filling up shuffle buffer can take a while, and so can Capturing CUDA graphs.",
    "HPU_WARMUP_BUCKET=1 HPU_WARMUP_MODEL_LEN=4096 python -m fastdeploy.entrypoints",
    'The message "ProcessGroupNCCL\'s watchdog got stuck for 480 seconds" is a symptom.',
    "If you see `No available shared memory broadcast block found in 60 seconds`, wait.",
    "The watchdog got stuck, we think, after Connection closed by remote peer was printed.",
]


@pytest.mark.parametrize("text", PROSE)
def test_prose_about_a_fault_is_no_finding(text):
    assert not report_on([text]).findings


def test_our_own_page_of_causes_is_no_finding():
    assert not report_on((ROOT / "docs" / "causes.md").read_text()).findings


def test_a_log_with_no_fault_says_what_to_collect():
    report = report_on(["INFO: Application startup complete."])
    assert (report.state, report.findings) == ("unknown", [])
    assert "hangdog dump PID" in report.gaps[0]
