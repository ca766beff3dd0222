"""Whether we may look at a process, and if not, what to change on this machine."""

import os

from hangdog.capture import procfs
from hangdog.capture.arch import USE_GDB, require_supported
from hangdog.errors import HangdogError

CAP_SYS_PTRACE = 1 << 19
_CAP_READ_ANY_FILE = 1 << 1 | 1 << 2  # CAP_DAC_OVERRIDE or CAP_DAC_READ_SEARCH


def process_of(pid: int) -> int:
    """The process that an id belongs to: `top -H` and our own reports show thread ids too."""
    return procfs.number(f"/proc/{pid}/status", "Tgid") or pid


def check(pid: int) -> None:
    """Raise HangdogError, with the remedy, unless the process's stacks can be read."""
    require_supported()
    stat = procfs.stat(f"/proc/{pid}")
    if stat is None:
        raise _missing(pid)
    if stat.flags & procfs.PF_KTHREAD:
        raise HangdogError(
            f"pid {pid} ({stat.name}) is a kernel thread, which has no stack in user space",
            f"Try: sudo cat /proc/{pid}/stack",
        )
    require_native(pid, stat)
    if pid == os.getpid():
        raise HangdogError(f"pid {pid} is hangdog itself")
    folder = procfs.live_folder(pid)
    if folder is None:
        raise HangdogError(
            f"pid {pid} ({stat.name}) has exited, and its parent has not collected it",
            f"Try the parent: hangdog dump {stat.parent}",
        )
    try:
        os.close(os.open(f"{folder}/mem", os.O_RDONLY))
    except PermissionError:
        raise HangdogError(f"no permission to read pid {pid} ({stat.name})", remedy(pid)) from None
    except (FileNotFoundError, ProcessLookupError):
        pass  # that thread has just ended; the capture says what is left


def require_native(pid: int, stat: procfs.Stat) -> None:
    # The address is zero where we may not know it.
    if 0 < stat.stack < 1 << 32:
        raise HangdogError(f"pid {pid} ({stat.name}) is a 32-bit program", USE_GDB)


def _missing(pid: int) -> HangdogError:
    try:
        # Asks the scheduler, which does not hide what /proc's `hidepid` option does.
        hidden = pid > 0 and os.sched_getscheduler(pid) >= 0
    except (OSError, OverflowError):
        hidden = False
    if hidden:
        return HangdogError(f"/proc hides pid {pid} from this user", remedy(pid))
    hints = {
        "kubernetes": "To see another container's, set `shareProcessNamespace: true` on the pod.",
        "docker": "To see another container's, start this one with `--pid=container:NAME`.",
    }
    hint = hints.get(_surroundings(), "")
    return HangdogError(f"no process has pid {pid}", f"List them with `ps -ef`. {hint}".strip())


def _surroundings() -> str:
    if "KUBERNETES_SERVICE_HOST" in os.environ:
        return "kubernetes"
    if os.path.exists("/.dockerenv") or os.path.exists("/run/.containerenv"):
        return "docker"
    unit = procfs.read("/proc/self/cgroup").strip()
    return "systemd" if b"/system.slice/" in unit and unit.endswith(b".service") else "host"


def yama_scope() -> int:
    return int(procfs.read_line("/proc/sys/kernel/yama/ptrace_scope") or 0)


def own_capabilities() -> int:
    return procfs.number("/proc/self/status", "CapEff", 16) or 0


def remedy(pid: int) -> str:
    status = f"/proc/{pid}/status"
    try:
        # The files of a process that is not dumpable belong to root, whoever runs it.
        owner = os.stat(f"/proc/{pid}/mem").st_uid
    except OSError:
        owner = None
    mine = owner == os.geteuid()
    users = set(procfs.numbers(status, "Uid"))
    return explain(
        pid,
        yama=yama_scope(),
        capabilities=own_capabilities(),
        mine=mine,
        other_user=users.pop() if len(users) == 1 and os.geteuid() not in users else None,
        surroundings=_surroundings(),
    )


def explain(
    pid: int, *, yama: int, capabilities: int, mine: bool, other_user: int | None, surroundings: str
) -> str:
    """The reason and the cure, from the facts of a machine."""
    if yama >= 3:
        return (
            "Yama's ptrace_scope is 3, which forbids all tracing until the next boot. "
            "Set kernel.yama.ptrace_scope=1 in /etc/sysctl.d and reboot."
        )
    if capabilities & CAP_SYS_PTRACE and (mine or capabilities & _CAP_READ_ANY_FILE):
        return (
            "We hold the capabilities, so AppArmor, SELinux or a user namespace refuses "
            "(`sudo dmesg | grep -i denied`). Run hangdog on the host, or in the target's profile."
        )
    cures = {
        "kubernetes": "Give this container `securityContext: {runAsUser: 0, capabilities: "
        "{add: [SYS_PTRACE, DAC_READ_SEARCH]}}`.",
        "docker": f"Run `docker exec --privileged -u 0 CONTAINER hangdog dump {pid}`, or start the "
        "container with `--cap-add SYS_PTRACE --cap-add DAC_READ_SEARCH`.",
        "systemd": "Add `AmbientCapabilities=CAP_SYS_PTRACE CAP_DAC_READ_SEARCH` to this unit.",
        "host": f'Run `sudo "$(command -v hangdog)" dump {pid}`.',
    }
    lines = [_reason(yama, mine, other_user), cures[surroundings]]
    if mine and yama:
        lines.append("Or, on the host, until the next boot: sudo sysctl kernel.yama.ptrace_scope=0")
    if mine and yama == 1:
        lines.append(
            "Or start the program with `hangdog run -- COMMAND`, which needs no privilege."
        )
    return "\n".join(lines)


def _reason(yama: int, mine: bool, other_user: int | None) -> str:
    if other_user is not None:
        return f"It belongs to user {other_user}, so this takes SYS_PTRACE and DAC_READ_SEARCH."
    if mine and yama:
        who = "its ancestors" if yama == 1 else "holders of SYS_PTRACE"
        return f"Yama's ptrace_scope is {yama}, which lets only {who} read a process."
    return "It has privileges that we lack, or has made itself not dumpable."
