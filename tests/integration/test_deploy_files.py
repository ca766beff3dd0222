"""The files of watchdog/deploy, by their own validators and for what those let pass."""

import argparse
import re
import subprocess
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

import pytest
import yaml

from hangdog.sidecar.options import DEFAULT_LISTEN, read_options
from tests.integration.deployed import (
    DEPLOY,
    INCIDENTS,
    grant,
    instructions,
    manifest,
    pod_of,
    unit,
)
from tests.support import require

PORT = DEFAULT_LISTEN[1]
MANIFESTS = pytest.mark.parametrize("name", ["sidecar", "entrypoint"])
RECIPES = pytest.mark.parametrize("restart", [False, True], ids=["report", "restart"])


def probes(container):
    return {key: value["httpGet"] for key, value in container.items() if key.endswith("Probe")}


def test_the_image_is_not_root_and_leaves_a_servers_settings_alone():
    steps = instructions()
    server, sidecar = [at for at, (keyword, _) in enumerate(steps) if keyword == "FROM"][-2:]
    assert steps[server:sidecar] == [
        ("FROM", "${BASE} AS server"),
        ("COPY", "--from=install /opt/hangdog /opt/hangdog"),
    ]
    assert dict(steps[sidecar:]).items() >= {"USER": "65532:65532", "EXPOSE": str(PORT)}.items()


@MANIFESTS
@RECIPES
def test_a_manifest_is_valid(name, restart, tmp_path):
    path = tmp_path / "manifest.yaml"
    path.write_text(manifest(name, restart))
    validator = Path(sys.executable).with_name("kubernetes-validate")
    subprocess.run([validator, "--strict", "--kubernetes-version=1.29", path], check=True)
    # The validator passes a wrong kind, and names that refer to nothing.
    deployment = yaml.safe_load(path.read_text())
    assert (deployment["apiVersion"], deployment["kind"]) == ("apps/v1", "Deployment")
    template = deployment["spec"]["template"]
    assert deployment["spec"]["selector"]["matchLabels"] == template["metadata"]["labels"]
    pod = template["spec"]
    containers = pod.get("initContainers", []) + pod["containers"]
    mounted = {mount["name"] for container in containers for mount in container["volumeMounts"]}
    assert mounted == {volume["name"] for volume in pod["volumes"]}
    assert {"name": "hangdog", "containerPort": PORT} in containers[0]["ports"]
    assert containers[0]["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}


@MANIFESTS
@RECIPES
def test_no_probe_or_limit_lets_hangdog_take_the_server_down(name, restart):
    pod = pod_of(name, restart)
    (server,) = pod["containers"]
    assert probes(server) == {"readinessProbe": {"path": "/health", "port": "http"}}
    assert {"name": "http", "containerPort": 8000} in server["ports"]
    assert {"name": "incidents", "emptyDir": {}} in pod["volumes"]


def test_the_sidecar_is_a_native_one_that_probes_only_itself():
    (sidecar,) = pod_of("sidecar")["initContainers"]
    assert (sidecar["restartPolicy"], sidecar["image"]) == (
        "Always",
        f"hangdog:{version('hangdog')}",
    )
    assert probes(sidecar) == {"livenessProbe": {"path": "/livez", "port": "hangdog"}}
    assert "cpu" not in sidecar["resources"]["limits"]


@RECIPES
def test_the_entry_point_keeps_to_the_restricted_standard(restart):
    pod = pod_of("entrypoint", restart)
    context = pod["containers"][0]["securityContext"]
    assert context["runAsNonRoot"] and context["runAsUser"] > 0
    assert context["capabilities"] == {"drop": ["ALL"]}
    assert not [key for key in (*pod, *context) if key.startswith(("host", "privileged"))]
    assert all("emptyDir" in volume for volume in pod["volumes"])


def test_the_unit_is_tied_to_no_other():
    ties = "Requi|Wants|BindsTo|PartOf|Upholds|Propagat|On[A-Z]|Conflicts|.*Action|ExecStop"
    assert not [key for key in unit(restart=True) if re.match(ties, key)]


@pytest.mark.parametrize("name", ["sidecar", "entrypoint", "unit"])
@RECIPES
def test_the_real_parser_takes_each_command_line_and_only_a_recipe_kills(name, restart):
    granted = grant(name, restart)
    _, subcommand, *arguments = granted.command
    parser = argparse.ArgumentParser(allow_abbrev=False)
    import_module(f"hangdog.commands.{subcommand}").configure(parser)
    options = read_options(parser.parse_args(arguments))
    assert (options.kill, options.out) == (restart, INCIDENTS)
    assert options.listen == ("127.0.0.1" if name == "unit" else "0.0.0.0", PORT)
    needed = {"SYS_PTRACE", "DAC_READ_SEARCH", *["KILL"] * restart}
    assert granted.capabilities == (set() if name == "entrypoint" else needed)


def test_the_alerts_pass_their_cases_and_each_has_one():
    folder = DEPLOY / "prometheus"
    for arguments in (("check", "config", "prometheus.yml"), ("test", "rules", "alerts.test.yml")):
        subprocess.run([require("promtool"), *arguments], cwd=folder, check=True)
    alerts = re.findall(r"alert: (\w+)", (folder / "alerts.yml").read_text())
    tested = re.findall(r'alertname="(\w+)"', (folder / "alerts.test.yml").read_text())
    assert set(alerts) == set(tested)
