"""gpu-check on the simulator. This tests its code; the answers are the model's own."""

import json
import socket
import sys

from hangdog.render.stored import from_json
from tests.repro.support import fault, processes_marked, run
from tests.support import ROOT

GPU_CHECK = [sys.executable, "-m", "repro.gpu_check", "--driver", "sim"]


def checks(folder, *arguments, code=0, **variables):
    result = run(*GPU_CHECK, "--out", folder / "out", *arguments, **variables)
    assert result.returncode == code, result.stdout + result.stderr
    (saved,) = folder.glob("out/*/check.json")
    return {check["name"]: check for check in json.loads(saved.read_text())["checks"]}


def test_each_kind_of_check_on_one_gpu(tmp_path):
    names = ["trial/*/lazy-load/none", "*/eager/*-launch", "*/eager/first-gemm", "*/lazy/first-l*"]
    names += ["beside-load/*/warm-*", "*/copy", "*/stream-sync", "sigkill", "nccl/*"]
    found = checks(tmp_path, "--gpus", 1, *(f"--only={name}" for name in names))
    assert {check["status"] for check in found.values()} == {"measured"}
    values = {name: check["values"] for name, check in found.items()}
    assert values["trial/1-gpu/lazy-load/none"]["gpu_busy"] == [100]
    assert values["behind-kernel/lazy/first-launch"]["blocked"]
    assert not values["behind-kernel/eager/first-launch"]["blocked"]
    assert values["behind-kernel/eager/first-gemm"]["blocked"]
    lock = values["beside-load/same-gpu/warm-launch"]
    assert (lock["lock"], lock["mode"], lock["holders"]) == ("rwlock", "read", ["loader"])
    assert values["sigkill"]["seconds_to_exit"] < values["sigkill"]["seconds_to_next_kernel"]
    assert "collective-missing-rank" in values["nccl/missing-rank"]["causes"]

    reports = list(tmp_path.rglob("report.json"))
    assert len(reports) == sum(bool(check["capture"]) for check in found.values()) >= 5
    assert all(from_json(path.read_bytes()).threads for path in reports)
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        text = path.read_text()
        assert "SIMULATED" in text, path
        for private in (str(ROOT), sys.base_prefix + "/", "/tmp/", f'"{socket.gethostname()}"'):
            assert private not in text, path


def test_the_budget_ends_a_check_that_does_not(tmp_path):
    code = """
        from repro.worker import probes
        probes.PROBES["behind_kernel"] = lambda *_: time.sleep(100)
    """
    variables = {"MARKER": str(tmp_path), **fault(tmp_path, code)}
    found = checks(tmp_path, "--only", "behind-kernel/*", "--budget", 3, code=2, **variables)
    assert [check["values"] for check in found.values()] == [{"reason": "out of time"}] * 18
    assert not processes_marked(f"MARKER={tmp_path}")


def test_a_hang_that_gets_no_verdict_keeps_its_samples(tmp_path):
    # Only the kernel's time limit ends it: the peers are held back, and wait for no lock.
    code = """
        from repro.worker import rank, schedule
        rank.SPIN_LIMIT_SECONDS = 4
        referee = schedule.ForcedSchedule.referee
        def late(self):
            self._off.wait()
            time.sleep(5)
            referee(self)
        schedule.ForcedSchedule.referee = late
    """
    only = "--only", "trial/*/lazy-load/none"
    (check,) = checks(tmp_path, "--gpus", 1, *only, **fault(tmp_path, code)).values()
    assert check["values"]["outcome"] == "inconclusive"
    assert list(tmp_path.glob(f"out/*/{check['capture']}/samples.json"))


def test_ras_is_saved_as_text_and_as_json(tmp_path):
    # The stand-in NCCL has no RAS, so the worker serves the two answers itself.
    code = r"""
        import socket, threading
        def serve(server):
            while True:
                with server.accept()[0] as client, client.makefile() as lines:
                    answer = b"Job summary\n"
                    while "STATUS" not in (line := lines.readline()):
                        answer = b"{}\n" if "json" in line else answer
                        client.sendall(b"SERVER PROTOCOL 2\n" if "CLIENT" in line else b"OK\n")
                    client.sendall(answer)
        if os.environ.get("NCCL_RAS_ENABLE") != "0":
            address = os.environ["NCCL_RAS_ADDR"]
            server = socket.create_server(("127.0.0.1", int(address.partition(":")[2])))
            threading.Thread(target=serve, args=[server], daemon=True).start()
    """
    (check,) = checks(tmp_path, "--only", "nccl/*", **fault(tmp_path, code)).values()
    (capture,) = tmp_path.glob(f"out/*/{check['capture']}")
    assert (capture / "ras.txt").read_text() == "Job summary\n"
    assert (capture / "ras.json").read_text() == "{}\n"
