"""The harness as users install it: each extra, on the oldest and the newest Python."""

import json
import subprocess
import sys
import tempfile

import pytest

from tests.repro.support import assert_names_the_leader, run
from tests.support import ROOT, require

pytestmark = pytest.mark.timeout(900)


def assert_installs_and_runs(python, requirement):
    with tempfile.TemporaryDirectory() as folder:  # not tmp_path, which would keep 500 MB
        interpreter = require(f"python-{python}/bin/python")
        subprocess.run([interpreter, "-m", "venv", "--without-pip", folder], check=True)
        # Compiling all of SciPy and CuPy would take longer than the rest of the test.
        pip = [sys.executable, "-m", "pip", "--python", f"{folder}/bin/python", "install", "-q"]
        subprocess.run([*pip, "--no-compile", requirement], check=True)
        command = ["env", "-C", "/", f"{folder}/bin/python", "-m", "repro.tp_hang", "--json"]
        result = run(*command, "--driver", "sim", "--mitigation", "all", "--out", f"{folder}/out")
        assert result.returncode == 0, result.stderr + result.stdout[:3000]
        hang, *cured = json.loads(result.stdout)["trials"]
        assert_names_the_leader(hang)
        assert {trial["outcome"] for trial in cured} == {"clean"}
        files = {f["file"] for t in hang["report"]["threads"] for f in t["python_frames"]}
        assert f"{folder}/lib/python{python}/site-packages/repro/worker/block.py" in files


def test_a_built_wheel_with_cuda_12(tmp_path):
    # By way of the source distribution, so that a file missing from either shows.
    build = [sys.executable, "-m", "build", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
    (wheel,) = tmp_path.glob("*.whl")
    assert_installs_and_runs("3.10", f"{wheel}[cu12]")


def test_a_git_url_with_cuda_13():
    # Older pips take no URL without a host.
    url = ROOT.as_uri().replace("file://", "file://localhost", 1)
    assert_installs_and_runs("3.13", f"hangdog[cu13] @ git+{url}")


def test_the_committed_ptx_is_what_the_sources_give(tmp_path):
    kernels = ROOT / "native" / "kernels"
    subprocess.run([sys.executable, kernels / "make_ptx.py", "--out", tmp_path], check=True)
    made = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert made == {path.name: path.read_text() for path in kernels.glob("*.ptx")}
    assert all("\n.version 8.2\n" in text for text in made.values())
