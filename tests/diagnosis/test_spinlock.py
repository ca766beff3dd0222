from tests.support import build, report_of, running


def test_a_stuck_spinlock_is_not_called_ok():
    with running(build("locks/spinlock.c")) as target:
        report = report_of("dump", target.pid)
    assert (report["state"], report["findings"]) == ("unknown", [])
    assert "pthread_spin_lock" in report["gaps"][0]
