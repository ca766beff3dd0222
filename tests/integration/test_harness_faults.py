"""A slow, stuck, dying or killed worker, and a killed supervisor."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from repro.drivers import installed_folder
from repro.scenario import Scenario
from repro.trial import run_trial
from tests.repro.support import (
    TP_HANG,
    assert_names_the_leader,
    fault,
    processes_marked,
    series_of,
    trial_of,
)
from tests.support import running, wait_until

# Makes one rank do something of ours before a step of its first iteration.
BEFORE_STEP = """
    from repro.worker.block import Block
    step, seen = Block.{step}, []
    def slow(self):
        if open("/proc/thread-self/comm").read() == "rank-{rank}\\n" and not seen:
            seen.append(self)
            {action}
        step(self)
    Block.{step} = slow
"""


def before(folder, rank, step, action):
    return fault(folder, BEFORE_STEP.format(rank=rank, step=step, action=action))


def test_a_leader_that_waits_long_for_a_cpu_still_hangs(tmp_path):
    # On its way into the trigger it spends a second behind a busy loop, at the lowest priority.
    code = """
        import subprocess
        from repro.worker.block import Block
        cores = os.sched_getaffinity(0)
        loop = ["taskset", "-c", str(min(cores)), "sh", "-c", "echo; while :; do :; done"]
        hog = subprocess.Popen(["timeout", "--foreground", "60", *loop], stdout=subprocess.PIPE)
        hog.stdout.readline()
        activate = Block.activate
        def starved(self):
            os.sched_setaffinity(0, [min(cores)])
            os.nice(19)
            end = time.monotonic() + 1
            while time.monotonic() < end:
                os.sched_yield()
            hog.terminate()
            os.sched_setaffinity(0, cores)
            activate(self)
        Block.activate = starved
    """
    assert trial_of(**fault(tmp_path, code))["outcome"] == "hang"


def test_a_slow_peer_is_no_hang(tmp_path):
    variables = before(tmp_path, 0, "score", "time.sleep(2)")
    assert trial_of("--mitigation", "process-per-gpu", **variables)["outcome"] == "clean"


def test_a_slow_peer_does_not_hide_the_hang(tmp_path):
    assert_names_the_leader(trial_of(**before(tmp_path, 0, "project_in", "time.sleep(1)")))


def test_a_leader_that_never_gets_ahead_is_inconclusive(tmp_path):
    code = 'os.environ["NCCL_LAUNCH_MODE"] = "GROUP"  # as nccl.conf would'
    trial = trial_of(code=2, **fault(tmp_path, code))
    assert (trial["outcome"], trial["race"]) == ("inconclusive", "missed")


def test_a_timeout_alone_is_inconclusive(tmp_path):
    variables = before(tmp_path, 0, "project_in", "time.sleep(100)")
    trial = trial_of("--timeout", 4, code=2, **variables)
    assert (trial["outcome"], trial["report"]) == ("inconclusive", None)


def test_the_kernels_time_limit_is_neither_a_cure_nor_an_abort(tmp_path):
    code = """
        from repro.gpu.spin import SpinGroup
        launch = SpinGroup.launch
        def impatient(self, stream, rank, sequence, *rest):
            self._limit_ns = 10**7 if sequence == 2 else 30 * 10**9
            launch(self, stream, rank, sequence, *rest)
        SpinGroup.launch = impatient
    """
    trial = trial_of("--gpus", 1, code=2, **fault(tmp_path, code))
    assert (trial["outcome"], trial["kernel_ending"]) == ("inconclusive", "limit")


def test_the_abort_needs_no_call_that_the_lock_could_hold_up(tmp_path):
    code = """
        from repro.gpu.cuda import Stream, allocate
        make_current = Stream.make_current
        Stream.make_current = lambda self: (make_current(self), allocate(8))
    """
    assert_names_the_leader(trial_of(**fault(tmp_path, code)))


def test_a_driver_replaced_on_disk_still_gives_the_verdict(tmp_path):
    copy = shutil.copytree(installed_folder("hangdog_sim"), tmp_path / "hangdog_sim")
    code = f"""
        import pathlib
        from repro import drivers
        folder = drivers.installed_folder
        drivers.installed_folder = lambda name: (
            pathlib.Path("{copy}") if name == "hangdog_sim" else folder(name)
        )
        from repro.worker.schedule import ForcedSchedule
        referee = ForcedSchedule.referee
        def after_an_upgrade(self):
            os.replace("{copy}/libnvidia-ml.so.1", "{copy}/libcuda.so.1")
            referee(self)
        ForcedSchedule.referee = after_an_upgrade
    """
    assert_names_the_leader(trial_of("--timeout", 10, **fault(tmp_path, code)))


def test_an_abort_that_frees_nothing_is_recorded(tmp_path, monkeypatch):
    code = """
        from repro.gpu.spin import SpinGroup
        SpinGroup.abort = lambda self: time.sleep(100)
    """
    monkeypatch.setattr("repro.trial._RELEASE_SECONDS", 0.5)
    for name, value in {"MARKER": str(tmp_path), **fault(tmp_path, code)}.items():
        monkeypatch.setenv(name, value)
    trial = run_trial(Scenario(gpus=1), "sim").trial
    assert (trial.outcome, trial.released_by_abort) == ("hang", False)
    assert not processes_marked(f"MARKER={tmp_path}")


@pytest.mark.parametrize("mitigation", ["barrier", "process-per-gpu"])
def test_a_crash_is_an_error_and_the_next_trial_runs(tmp_path, mitigation):
    variables = before(tmp_path, 1, "score", "os.kill(os.getpid(), 9)")
    series = series_of("--mitigation", mitigation, "--trials", 2, code=2, **variables)
    assert [(t["outcome"], t["gpu_lost"]) for t in series["trials"]] == [("error", False)] * 2


def test_a_gpu_that_does_not_come_back_ends_the_run(tmp_path):
    gone = tmp_path / "gone"
    variables = before(tmp_path, 1, "project_in", f"open('{gone}', 'w'); os._exit(3)")
    with open(tmp_path / "sitecustomize.py", "a") as file:
        file.write(f"    if os.path.exists('{gone}'): os.environ['HANGDOG_SIM_GPUS'] = '0'\n")
    (trial,) = series_of("--trials", 5, code=2, **variables)["trials"]
    assert (trial["outcome"], trial["gpu_lost"]) == ("error", True)


@pytest.mark.parametrize(
    ("mitigation", "number"),
    [
        ("warmup", signal.SIGINT),
        ("process-per-gpu", signal.SIGTERM),
        ("process-per-gpu", signal.SIGKILL),
    ],
)
def test_no_process_outlives_the_supervisor(tmp_path, mitigation, number):
    # The second trial stops with the leader's collective spinning.
    first, stuck, scratch = tmp_path / "first", tmp_path / "stuck", tmp_path / "scratch"
    scratch.mkdir()
    action = (
        f"os.path.exists('{first}') and (open('{stuck}', 'w'), time.sleep(100)); "
        f"open('{first}', 'w')"
    )
    variables = {"TMPDIR": str(scratch), **before(tmp_path, 0, "score", action)}
    command = [*TP_HANG, "--driver", "sim", "--mitigation", mitigation, "--trials", 2, "--json"]
    options = {"env": os.environ | variables, "stderr": subprocess.PIPE}
    # A shell's background jobs inherit an ignored SIGINT.
    with running("env", "--default-signal=INT", *command, ready=None, **options) as supervisor:
        wait_until(stuck.exists, "the second trial", timeout=60)
        assert len(processes_marked(str(scratch))) >= (2 if mitigation == "warmup" else 6)
        supervisor.send_signal(number)
        output, complaints = supervisor.communicate()
        wait_until(lambda: not processes_marked(str(scratch)), "the workers to die")
    if number != signal.SIGKILL:
        assert supervisor.returncode == 128 + number and "Traceback" not in complaints
        assert [trial["outcome"] for trial in json.loads(output)["trials"]] == ["clean"]
    assert not list(scratch.iterdir())
