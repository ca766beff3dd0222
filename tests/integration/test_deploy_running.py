"""The shipped command lines, with only the privileges that their files grant, on real hangs."""

import contextlib
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.integration import deployed
from tests.integration.deployed import DEPLOY, INCIDENTS, INSTALLED, Grant, grant
from tests.sidecar.support import Dog
from tests.support import PROGRAMS, build, require, wait_until

pytestmark = pytest.mark.timeout(600)

SERVER = Grant(["vllm", "serve"], user=1234, writable=("/tmp",))
WATCHERS = pytest.mark.parametrize("name", ["sidecar", "unit"])
# Deadlocks at once, in a program that no other user or container has a path to.
LAUNCHER = f"""#!/bin/sh -e
cd "$(mktemp -d)"
if [ "$2" = python ]; then
    cp /opt/python/bin/python3 .
    export PYTHONHOME=/opt/python
    exec ./python3 {INSTALLED}/interpreter.py gil_crossed "$0" "$@" {INSTALLED}/libnative.so
fi
cp {INSTALLED}/mutexes .
exec ./mutexes crossed plain "$0" "$@"
"""


@pytest.fixture(scope="module")
def image():
    with deployed.image() as built:
        folder = built.path(INSTALLED)
        (folder / "vllm").write_text(LAUNCHER)
        shutil.copy(build("locks/mutexes.c"), folder)
        shutil.copy(build("locks/native.c", "-shared", "-fPIC"), folder)
        shutil.copy(PROGRAMS / "locks" / "interpreter.py", folder)
        built.run("chmod", "-R", "755", INSTALLED)
        yield built


@pytest.fixture
def pod(image):
    with deployed.pod(image) as namespaces:
        yield namespaces


@contextlib.contextmanager
def server_in(pod, model="native"):
    with pod.start(SERVER._replace(command=[*SERVER.command, model])) as server:
        assert server.stdout.readline() == "ready\n"
        yield server


@contextlib.contextmanager
def dog_in(pod, granted):
    with pod.start(granted, stderr=subprocess.STDOUT) as process:
        yield Dog(process, process.stdout, pod.path(INCIDENTS))


def get(pod, path):
    url = f"http://127.0.0.1:9747{path}"
    text = pod.run(require("curl"), "-s", "--noproxy", "*", "-w", "%{http_code}", url)
    return int(text[-3:]), text[:-3]


def assert_names_the_holders(dog):
    assert dog.logged("hang")["cause"] == "lock-cycle"
    (report,) = dog.saved()
    names = {thread["id"]: thread["name"] for thread in report["threads"]}
    edges = {(names[w["waiter"]], *map(names.get, w["holders"])) for w in report["waits"]}
    assert edges == {("a", "b"), ("b", "a")}
    assert {wait["evidence"] for wait in report["waits"]} == {"observed"}
    # Unwound to the end, through the program's own frames.
    main = next(thread for thread in report["threads"] if thread["name"] == "a")
    assert "__libc_start_main" in [frame["function"] for frame in main["frames"]]
    assert not dog.all("error")


def assert_confined(pod, dog, granted):
    status = dict(re.findall(r"(\w+):\s+(\S+)", pod.run("cat", f"/proc/{dog.pid}/status")))
    assert (int(status["Uid"]), status["NoNewPrivs"]) == (granted.user, "1")
    assert int(status["CapEff"], 16).bit_count() == len(granted.capabilities)
    folders = [f"/proc/{dog.pid}/root{folder}" for folder in ("/etc", "/opt/hangdog")]
    assert pod.run("find", *folders, "-maxdepth", 0, "-writable") == ""


@WATCHERS
def test_by_default_the_holder_is_named_and_the_server_left_alone(pod, name):
    with dog_in(pod, grant(name)) as dog:
        assert_confined(pod, dog, grant(name))
        dog.logged("waiting")
        with server_in(pod) as server:
            assert_names_the_holders(dog)
            assert (get(pod, "/healthz")[0], get(pod, "/livez")[0]) == (503, 200)
            assert server.poll() is None and not dog.all("kill")


@WATCHERS
def test_the_recipe_kills_after_the_report_and_follows_the_replacement(pod, name):
    with dog_in(pod, grant(name, restart=True)) as dog:
        with server_in(pod) as server:
            assert server.wait(60) == -signal.SIGKILL
        assert_names_the_holders(dog)
        wait_until(lambda: get(pod, "/healthz")[0] == 200, "the 503 to clear")
        with server_in(pod):
            dog.logged("watching", count=2)


@WATCHERS
def test_python_frames_are_read_from_another_container(pod, name):
    with server_in(pod, "python"), dog_in(pod, grant(name)) as dog:
        assert dog.logged("hang")["cause"] == "gil-cycle"
        (report,) = dog.saved()
    frames = [frame for thread in report["threads"] for frame in thread["python_frames"]]
    assert "gil_crossed" in [frame["function"] for frame in frames], report["gaps"]


@pytest.mark.parametrize("missing", ["SYS_PTRACE", "DAC_READ_SEARCH", "KILL"])
def test_each_capability_is_needed(pod, missing):
    full = grant("sidecar", restart=True)
    fewer = full._replace(capabilities=full.capabilities - {missing})
    with server_in(pod) as server, dog_in(pod, fewer) as dog:
        if missing == "KILL":
            assert "CAP_KILL" in dog.logged("error")["message"]
        else:
            assert "locks" in dog.logged("signals")["off"]
            wanted = 'hangdog_signal_live{signal="locks"} 0'
            wait_until(lambda: wanted in get(pod, "/metrics")[1], "what the alert asks for")
        assert server.poll() is None


def test_a_sidecar_that_dies_leaves_the_server_running(pod):
    granted = grant("sidecar", restart=True)
    with pod.start(SERVER._replace(command=["sh", "-c", "cat; :", "vllm", "serve"])) as server:
        for number in ("KILL", "TERM"):
            with dog_in(pod, granted) as dog:
                dog.logged("watching")
                pod.run("sh", "-c", f"kill -{number} {dog.pid}")
                dog.process.wait(30)
            print("alive", file=server.stdin, flush=True)
            assert server.stdout.readline() == "alive\n"


@pytest.mark.parametrize("restart", [False, True], ids=["report", "restart"])
def test_the_entry_point_needs_no_privilege(pod, restart):
    granted = grant("entrypoint", restart)
    with dog_in(pod, granted) as dog:
        assert_names_the_holders(dog)
        if restart:
            assert dog.process.wait(30) == 128 + signal.SIGKILL
        else:
            assert get(pod, "/healthz")[0] == 503 and dog.process.poll() is None


def test_the_entry_point_outlives_its_watcher(pod):
    granted = grant("entrypoint", restart=True)
    own = granted.command[: granted.command.index("--") + 1]
    # The server's parent is the watcher.
    script = 'read go; kill -KILL "$PPID"; read go; exit 7'
    with dog_in(pod, granted._replace(command=[*own, "sh", "-c", script])) as dog:
        print(file=dog.process.stdin, flush=True)
        dog.logged("start", count=2)
        print(file=dog.process.stdin, flush=True)
        assert dog.process.wait(30) == 7


def test_every_metric_that_an_alert_names_is_exported(pod):
    with server_in(pod), dog_in(pod, grant("unit")) as dog:
        dog.logged("hang")
        _, page = get(pod, "/metrics")
    subprocess.run([require("promtool"), "check", "metrics"], input=page, text=True, check=True)
    samples = [s for family in text_string_to_metric_families(page) for s in family.samples]
    exported = {(s.name, *pair) for s in samples for pair in [("", ""), *s.labels.items()]}
    groups = yaml.safe_load((DEPLOY / "prometheus" / "alerts.yml").read_text())["groups"]
    for rule in (rule for group in groups for rule in group["rules"]):
        named = re.findall(r'(hangdog_\w+)(?:\{(\w+)="(\w+)"\})?', rule["expr"])
        assert named and set(named) <= exported, rule["alert"]


@pytest.mark.parametrize("restart", [False, True], ids=["report", "restart"])
def test_systemd_accepts_the_unit(image, restart, tmp_path):
    path = shutil.copy(DEPLOY / "systemd" / "hangdog.service", tmp_path)
    if restart:
        Path(f"{path}.d").mkdir()
        shutil.copy(DEPLOY / "systemd" / "restart.conf", f"{path}.d")
    verify = [require("systemd-analyze"), "verify", "--recursive-errors=no", path]
    assert image.run(*verify, stderr=subprocess.STDOUT) == ""


def system_calls(names):
    for name in names:
        if name.startswith("@"):
            group = subprocess.check_output(["systemd-analyze", "syscall-filter", name], text=True)
            yield from system_calls(re.findall(r"^ +([@\w-]+)$", group, re.MULTILINE))
        else:
            yield name


def test_the_units_filters_allow_every_call_up_to_a_kill(pod):
    granted, settings = grant("unit", restart=True), deployed.unit()
    trace = f"{INCIDENTS}/.trace"
    command = [require("strace"), "-f", "-qq", "-o", trace, *granted.command]
    with server_in(pod) as server, dog_in(pod, granted._replace(command=command)) as dog:
        server.wait(120)
        assert_names_the_holders(dog)
        calls = pod.path(trace).read_text()
    made = set(re.findall(r"^\d+ +(\w+)\(", calls, re.MULTILINE))
    assert {"futex", "fsync"} <= made and "SIGKILL" in calls
    assert made <= set(system_calls(settings["SystemCallFilter"]))
    assert set(re.findall(r"socket\((AF_\w+)", calls)) <= set(settings["RestrictAddressFamilies"])
