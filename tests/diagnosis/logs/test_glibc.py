import pytest

from hangdog.model.threads import Frame, Process, Thread
from tests.diagnosis.logs.support import only_finding, raised, report_on, torchrun_summary


def test_static_tls_names_the_library_in_each_remedy():
    error = "ImportError: /opt/libgomp-1a.so.1: cannot allocate memory in static TLS block"
    finding = only_finding(raised(1, error) + torchrun_summary(1, 1, [0]))
    assert (finding.cause, finding.ranks) == ("static-tls-exhausted", [1])
    assert "Import" in finding.advice[0]
    assert "LD_PRELOAD=/opt/libgomp-1a.so.1" in finding.advice[1]
    assert "optional_static_tls" in finding.advice[2]


def test_the_loaders_assertion_is_the_race():
    line = "Inconsistency detected by ld.so: dl-tls.c: 481: _dl_allocate_tls_init: Assertion `a'"
    assert only_finding([line, "Aborted (core dumped)"]).cause == "glibc-tls-race"


@pytest.mark.parametrize(
    ("above", "source", "crashed"),
    [
        ([], "text", True),
        (["raise", "handler", "<signal handler called>"], "core", True),
        (["__lll_lock_wait", "pthread_mutex_lock"], "text", False),
        ([], "live", False),
    ],
)
def test_the_race_in_a_stack(above, source, crashed):
    names = [*above, "__GI__dl_allocate_tls_init", "pthread_create", "main"]
    thread = Thread("t1", "p1", frames=tuple(map(Frame, names)))
    report = report_on(source=source, threads=[thread], processes=[Process("p1")])
    blamed = [finding.threads for finding in report.findings if finding.cause == "glibc-tls-race"]
    assert blamed == [["t1"]] * crashed


def test_a_path_is_normalised_and_a_long_sentence_does_not_crowd_out_the_error():
    path = "/opt/" + "deep/" * 40 + "../libgomp.so.1"
    finding = only_finding([f"{'So ' * 40}{path}: cannot allocate memory in static TLS block"])
    assert finding.advice[1].endswith("LD_PRELOAD=/opt/" + "deep/" * 39 + "libgomp.so.1")
    assert finding.details[0].endswith("in static TLS block")
