"""A real Slurm of several nodes on this machine's loopback. It needs root."""

import contextlib
import os
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.support import require, running, wait_until

CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
SlurmUser=root
AuthInfo=socket={folder}/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdSpoolDir={folder}/%n
SlurmdPidFile={folder}/%n.pid
SlurmdLogFile={folder}/%n.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
ReturnToService=2
KillWait=1
PartitionName=all Nodes=ALL Default=YES State=UP
"""
NODE = "NodeName={name} NodeHostname={host} NodeAddr=127.0.0.1 Port={port} CPUs={cpus}\n"
QUIET = {"ready": None, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


class Cluster:
    def __init__(self, folder):
        self.folder = folder  # holds the daemons' logs and each job's output
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("SLURM_")}
        self.environment = {**inherited, "SLURM_CONF": str(folder / "slurm.conf")}
        self.nodes = {}  # each node's slurmd, by name

    def run(self, *command, check=True):
        """The output of one of Slurm's commands."""
        result = subprocess.run(
            list(map(str, command)), env=self.environment, capture_output=True, text=True
        )
        assert not (check and result.returncode), result.stderr
        return result.stdout

    def submit(self, script, *options):
        """Queue a shell script and give its job id."""
        output = f"--output={self.folder}/%j.out"
        return self.run("sbatch", "--parsable", output, *options, "--wrap", script).strip()

    def output(self, job):
        path = self.folder / f"{job}.out"
        return path.read_text() if path.exists() else ""

    def steps(self, job):
        return self.run("squeue", "--noheader", "--steps", f"--jobs={job}", "--format=%i").split()

    def cancel_jobs(self):
        if jobs := self._jobs():
            self.run("scancel", *jobs, check=False)
        wait_until(lambda: not self._jobs(), "the jobs to end", timeout=60)

    @contextlib.contextmanager
    def frozen(self, node):
        """The node takes connections and never answers, as a machine that has hung does."""
        self.nodes[node].send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.nodes[node].send_signal(signal.SIGCONT)

    def _jobs(self):
        return self.run("squeue", "--noheader", "--format=%A").split()

    def _idle_nodes(self):
        rows = self.run("sinfo", "--noheader", "--Node", "--format=%N %t", check=False)
        return {row.split()[0] for row in rows.splitlines() if row.endswith(" idle")}


@contextlib.contextmanager
def cluster(nodes=("n1", "n2"), cpus=2, settings=""):
    """Start the daemons; afterwards end every job, then them. `settings` joins slurm.conf."""
    munged, slurmctld, slurmd = map(require, ("munged", "slurmctld", "slurmd"))
    # Not pytest's tmp_path: a socket's path must be short.
    with tempfile.TemporaryDirectory(prefix="slurm-") as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        _configure(folder, nodes, cpus, settings)
        result = Cluster(folder)

        def start(*command):
            return stack.enter_context(running(*command, env=result.environment, **QUIET))

        files = {"socket": "sock", "key-file": "key", "pid-file": "pid", "seed-file": "seed"}
        start(munged, "-F", *(f"--{option}={folder}/munge.{end}" for option, end in files.items()))
        wait_until((folder / "munge.sock").exists, "munged")
        start(slurmctld, "-D", "-c")
        result.nodes = {node: start(slurmd, "-D", "-N", node) for node in nodes}
        wait_until(lambda: result._idle_nodes() == set(nodes), "the nodes to register")
        stack.callback(result.cancel_jobs)
        yield result


def _configure(folder, nodes, cpus, settings):
    folder.chmod(0o755)  # munged insists that its socket can be reached
    (folder / "munge.key").touch(mode=0o600)
    (folder / "munge.key").write_bytes(os.urandom(128))
    host = socket.gethostname().partition(".")[0]
    controller, *ports = _free_ports(1 + len(nodes))
    text = CONFIGURATION.format(host=host, port=controller, folder=folder)
    for name, port in zip(nodes, ports, strict=True):
        text += NODE.format(name=name, host=host, port=port, cpus=cpus)
        (folder / name).mkdir()
    (folder / "state").mkdir()
    (folder / "slurm.conf").write_text(text + settings)


def _free_ports(count):
    with contextlib.ExitStack() as stack:
        held = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [server.getsockname()[1] for server in held]
