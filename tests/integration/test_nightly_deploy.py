"""What deploy/nightly ships, and a CUDA server of the user's own under `--command`."""

import os
import subprocess
import sys

import yaml

from tests.regression.support import edit_manifest, nightly, records, run_command
from tests.sim.support import program
from tests.support import ROOT, require

DEPLOY = ROOT / "deploy" / "nightly"


def test_the_workflow_passes_actionlint():
    subprocess.run(
        [require("actionlint/bin/actionlint"), DEPLOY / "github-actions.yml"], check=True
    )


def test_the_cronjob_is_valid_and_pinned_to_a_node():
    validator = os.path.join(os.path.dirname(sys.executable), "kubernetes-validate")
    subprocess.run([validator, "--strict", DEPLOY / "cronjob.yaml"], check=True)
    # The validator passes a wrong kind or policy.
    claim, cronjob = yaml.safe_load_all((DEPLOY / "cronjob.yaml").read_text())
    pod = cronjob["spec"]["jobTemplate"]["spec"]["template"]["spec"]
    assert (claim["kind"], cronjob["kind"]) == ("PersistentVolumeClaim", "CronJob")
    assert (cronjob["spec"]["concurrencyPolicy"], pod["restartPolicy"]) == ("Forbid", "Never")
    assert "kubernetes.io/hostname" in pod["nodeSelector"]


def test_the_nightly_script_pins_a_baseline_and_fails_on_a_bad_night(tmp_path):
    def night(command, *more):
        (tmp_path / "server.sh").write_text(command)
        options = ["--node=n1", "--budget=8h", "--trials=1", f"--command=sh {tmp_path}/server.sh"]
        environment = {**os.environ, "PYTHON": sys.executable}
        script = [DEPLOY / "night.sh", out, *options, *more]
        code = subprocess.run(script, env=environment).returncode
        edit_manifest(out / "runs", ended=0)
        return code

    out = tmp_path / "out"
    assert [night("true"), night("false")] == [0, 2]
    assert [record["outcome"] for record in records(out / "baseline")] == ["clean"]
    assert 'errors="1"' in (out / "junit.xml").read_text()
    assert "Runs: 2," in (out / "report.html").read_text()

    # A night that cannot start must not be judged by the night before.
    assert [night("true"), night("true", "--trials=none")] == [0, 2]
    assert not (out / "junit.xml").exists()


def test_a_users_cuda_server_hangs_on_one_driver_and_not_on_the_other(tmp_path):
    log = tmp_path / "log"
    command = f"exec {program('server.c')} first-launch 4 >{log}"
    probe = ("--probe", f"grep -q served {log} && rm {log}")
    for driver, outcome in (("sim-fixed", "clean"), ("sim", "hang")):
        run_command(tmp_path / driver, command, "--driver", driver, *probe)
        (record,) = records(tmp_path / driver)
        assert record["outcome"] == outcome
    assert record["signature"].startswith("cuda-lazy-loading")
    assert "SIMULATED" in (tmp_path / "sim/hangs" / record["signature"] / "report.txt").read_text()
    result = nightly("compare", tmp_path / "sim", tmp_path / "sim-fixed")
    assert f"This covers only: {command}" in result.stdout
