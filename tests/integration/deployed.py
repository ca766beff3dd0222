"""Runs what watchdog/deploy describes with no engine, kubelet or systemd: namespaces and setpriv.

Every path, port and command line is the shipped one. The namespaces keep them off the machine, and
keep --match from seeing any process but the test's own.
"""

import contextlib
import re
import shlex
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import yaml

from tests.support import ROOT, require, running

DEPLOY = ROOT / "watchdog" / "deploy"
INCIDENTS = "/var/lib/hangdog"
INSTALLED = "/opt/programs"
PATH = f"{INSTALLED}:/opt/python/bin:/usr/sbin:/usr/bin:/sbin:/bin"
FIRST_DYNAMIC_USER = 61184


class Grant(NamedTuple):
    """What a file starts, and all that it allows."""

    command: list[str]
    user: int
    capabilities: set[str] = frozenset()
    writable: tuple[str, ...] = ()
    is_pid_1: bool = False


def instructions():
    """The Dockerfile's, as (keyword, the rest)."""
    text = (DEPLOY / "Dockerfile").read_text().replace("\\\n", " ")
    return re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE)


def manifest(name, restart=False):
    path = DEPLOY / "kubernetes" / f"{name}.yaml"
    if not restart:
        return path.read_text()
    kubectl = [require("kubectl/bin/kubectl"), "patch", "--local", "--type=json", "--output=yaml"]
    patch = path.with_name(f"{name}-restart.patch.yaml")
    return subprocess.check_output([*kubectl, "-f", path, "--patch-file", patch], text=True)


def pod_of(name, restart=False):
    return yaml.safe_load(manifest(name, restart))["spec"]["template"]["spec"]


def unit(restart=False):
    """Each setting's words, from all the lines that set it."""
    settings = defaultdict(list)
    for name in ["hangdog.service", "restart.conf"][: 1 + restart]:
        text = (DEPLOY / "systemd" / name).read_text().replace("\\\n", " ")
        for key, value in re.findall(r"^(\w+)=(.*)", text, re.MULTILINE):
            settings[key] += shlex.split(value)
    return dict(settings)


def grant(name, restart=False):
    return _unit_grant(unit(restart)) if name == "unit" else _pod_grant(pod_of(name, restart))


def _pod_grant(pod):
    container = pod.get("initContainers", pod["containers"])[0]
    context = container["securityContext"]
    assert context["readOnlyRootFilesystem"] and not context["allowPrivilegeEscalation"]
    assert context["capabilities"]["drop"] == ["ALL"]
    added = set(context["capabilities"].get("add", ()))
    entry_point = yaml.safe_load(dict(instructions())["ENTRYPOINT"])
    return Grant(
        container.get("command", entry_point) + container["args"],
        context["runAsUser"],
        added if context["runAsUser"] == 0 else set(),  # Kubernetes has no ambient ones
        tuple(mount["mountPath"] for mount in container["volumeMounts"]),
        is_pid_1=not pod.get("shareProcessNamespace"),
    )


def _unit_grant(settings):
    assert (settings["DynamicUser"], settings["ProtectSystem"]) == (["yes"], ["strict"])
    assert settings["AmbientCapabilities"] == settings["CapabilityBoundingSet"]
    values = dict(pair.split("=", 1) for pair in settings["Environment"])
    command = []
    for word in settings["ExecStart"]:
        if re.fullmatch(r"\$\w+", word):
            command += shlex.split(values[word[1:]])
        else:
            command.append(re.sub(r"\$\{(\w+)\}", lambda found: values[found[1]], word))
    capabilities = {name.removeprefix("CAP_") for name in settings["AmbientCapabilities"]}
    writable = (f"/var/lib/{settings['StateDirectory'][0]}", "/tmp", "/var/tmp")
    return Grant(command, FIRST_DYNAMIC_USER, capabilities, writable)


class Namespaces:
    """Those of a process that does nothing but hold them."""

    def __init__(self, pid):
        self.pid = pid
        own = [f"--{kind}" for kind in ("mount", "net")]
        self.enter = ["nsenter", f"--target={pid}", *own, f"--pid=/proc/{pid}/ns/pid_for_children"]

    def path(self, inside):
        return Path(f"/proc/{self.pid}/root{inside}")

    def run(self, *command, **options):
        options = {"stdout": subprocess.PIPE, "text": True, "check": True, **options}
        return subprocess.run([*self.enter, *map(str, command)], **options).stdout

    def start(self, granted, **options):
        return running(*self.enter, *_confined(granted), ready=None, **options)


@contextlib.contextmanager
def _holding(unshare, setup):
    with running(*unshare, "sh", "-ec", f"{setup}\necho ready; exec cat") as holder:
        yield Namespaces(holder.pid)


@contextlib.contextmanager
def image():
    """Replays the Dockerfile's RUN lines in a private /opt, and keeps what the image keeps."""
    python = Path(require("python-3.12/bin/python")).parent.parent
    setup = f"""
        mount -t tmpfs tmpfs /mnt; mkdir -m 755 /mnt/upper /mnt/work
        mount -t overlay overlay -o lowerdir=/opt,upperdir=/mnt/upper,workdir=/mnt/work /opt
        mkdir /opt/python {INSTALLED}
        mount --bind -o ro {shlex.quote(str(python))} /opt/python"""
    with _holding([require("unshare"), "--mount"], setup) as built:
        _copy_context(built.path("/opt/source"))
        for script in (rest for keyword, rest in instructions() if keyword == "RUN"):
            built.run("sh", "-ec", f"umask 022; PATH={PATH}; {script}")
        built.run("rm", "-r", "/opt/source", "/opt/wheel")
        yield built


def _copy_context(folder):
    rules = (ROOT / ".dockerignore").read_text().splitlines()
    assert "*" in rules
    for source in (path for rule in rules if rule[0] == "!" for path in ROOT.glob(rule[1:])):
        target = folder / source.relative_to(ROOT)
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(source, target)


def pod(built):
    """A network, a set of pids and a volume for incidents, which outlast their containers."""
    setup = f"""
        ip link set lo up
        mount -t tmpfs -o mode=755 tmpfs /var/lib; mkdir {INCIDENTS}
        mount -t tmpfs tmpfs {INCIDENTS}"""
    inside = ["nsenter", f"--target={built.pid}", "--mount"]
    return _holding([*inside, "unshare", "--net", "--pid", "--fork", "--mount-proc"], setup)


def _confined(granted):
    frozen = {"/", "/opt", "/tmp", "/var/tmp", "/dev/shm", INCIDENTS} - set(granted.writable)
    script = [f"mount --rbind {path} {path}" for path in sorted(frozen - {"/"})]
    script += [f"mount -o remount,bind,ro {path}" for path in frozen]
    script += [f"mount -t tmpfs tmpfs {path}" for path in set(granted.writable) - {INCIDENTS}]
    kept = ",".join(["-all", *(f"+{name.lower()}" for name in granted.capabilities)])
    ambient = kept if granted.user else "-all"
    return [
        *("unshare", "--mount", *["--pid", "--fork", "--mount-proc"] * granted.is_pid_1),
        *("sh", "-ec", "\n".join([*script, 'exec "$@"']), "sh", "env", "-i", f"PATH={PATH}"),
        *("setpriv", f"--reuid={granted.user}", f"--regid={granted.user}", "--clear-groups"),
        *("--no-new-privs", f"--bounding-set={kept}"),
        *(f"--inh-caps={ambient}", f"--ambient-caps={ambient}", *granted.command),
    ]
