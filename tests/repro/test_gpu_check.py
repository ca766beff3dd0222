import json
import socket
import sys

from repro.gpu_check.record import anonymous
from tests.repro.support import fault, run

GPU_CHECK = [sys.executable, "-m", "repro.gpu_check", "--driver", "sim"]


def test_a_failure_is_recorded_and_the_rest_still_runs(tmp_path):
    code = """
        from repro.worker import probes
        probes.PROBES["behind_kernel"] = lambda *_: 1 / 0
    """
    only = ["--only", "behind-kernel/lazy/free", "--only", "*/other-gpu/stream-query"]
    result = run(*GPU_CHECK, "--out", tmp_path, *only, **fault(tmp_path, code))
    assert result.returncode == 0, result.stderr
    (saved,) = tmp_path.glob("*/check.json")
    failed, measured = json.loads(saved.read_text())["checks"]
    assert failed["status"] == "failed" and "ZeroDivisionError" in failed["values"]["reason"]
    assert str(tmp_path) not in saved.read_text()
    assert (measured["status"], measured["values"]["kernel_ending"]) == ("measured", "abort")


def test_a_simulation_never_lands_among_real_results(tmp_path):
    (tmp_path / "results/real").mkdir(parents=True)
    (tmp_path / "link").symlink_to("results/real")
    for out in ("results/real", "results/real/new", "link"):
        result = run(*GPU_CHECK, "--out", tmp_path / out)
        assert result.returncode == 2 and "real hardware only" in result.stderr
    assert not list((tmp_path / "results/real").iterdir())


def test_folders_and_the_host_name_are_taken_out(monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: "gpu")
    assert anonymous(
        {
            "host": "gpu",
            "kind": "gpu",
            "cause": "gpu-fault",
            "path": "/home/a b/libcuda.so.1",
            "lines": ["gpu:41:41 NCCL WARN in /opt/x/init.cc", "PATH=/a/lib:/b/c/lib", "1/2/3"],
        }
    ) == {
        "host": None,
        "kind": "gpu",
        "cause": "gpu-fault",
        "path": "libcuda.so.1",
        "lines": ["HOST:41:41 NCCL WARN in init.cc", "PATH=lib:lib", "1/2/3"],
    }
