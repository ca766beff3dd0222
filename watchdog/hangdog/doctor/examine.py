"""Runs the checks that apply to this machine, and to a process if one is given."""

import glob
import os
import time
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from hangdog.capture.abandon import Job
from hangdog.capture.tree import Tree
from hangdog.devices.installed import find_tool
from hangdog.devices.reader import DeviceReader
from hangdog.devices.reading import Reading
from hangdog.doctor import ascend, exposure, gaudi, glibc, nvidia, permission, static_tls, subject
from hangdog.doctor.checks import Check, Checkup
from hangdog.doctor.hccn import Address, Survey
from hangdog.doctor.library import Library
from hangdog.errors import HangdogError
from hangdog.model.events import Event
from hangdog.model.report import Finding

DEVICE_SECONDS = 20.0
FILE_SECONDS = 60.0  # libraries often lie on a network file system
_USUAL_CARDS = range(8)


def examine(
    pid: int | None, peers: Sequence[Address], others: Sequence[Event], libraries: Sequence[str]
) -> Checkup:
    """`others` are other nodes' TLS switches, and `libraries` files and folders to search."""
    checks = [permission.check(pid)]
    with DeviceReader() as reader:
        reader.start()
        reading = reader.finish(DEVICE_SECONDS)
    checks += nvidia.check_machine(reading)
    checks += gaudi.check_machine(reading)
    checks += ascend.check_devices(reading)
    network = _survey(reading, peers)
    if network:
        checks += ascend.check_network(network, peers)
    events = [replace(e, host=os.uname().nodename) for e in network.events] if network else []
    if network or others:
        checks += ascend.check_tls(events, others)
    found, gaps = _check_subjects(pid, libraries, reading)
    checks += found
    failed = [check for check in checks if check.status == "fail"]
    gaps = list(dict.fromkeys([*(network.gaps if network else ()), *gaps]))
    return Checkup(
        state="failed" if failed else "unknown" if gaps else "ok",
        findings=_findings(failed),
        gaps=gaps,
        time=time.time(),
        devices=reading.devices,
        events=reading.events + events,
        host=os.uname().nodename,
        checks=checks,
    )


def _survey(reading: Reading, peers: Sequence[Address]) -> Survey | None:
    cards = [device for device in reading.devices if device.vendor == "ascend"]
    tool = find_tool("hccn_tool", os.environ)
    if peers and not tool:
        raise HangdogError(
            "--peer pings from Ascend devices, and hccn_tool is not installed here",
            "Run this on the host, or mount /usr/local/Ascend/driver into the container.",
        )
    # The 310s, which are for inference, have no network port.
    if not tool or (cards and not peers and all("310" in (card.name or "") for card in cards)):
        return None
    nodes = (int(path.removeprefix("/dev/davinci")) for path in glob.glob("/dev/davinci[0-9]*"))
    survey = Survey(tool, sorted({card.index for card in cards} or set(nodes) or _USUAL_CARDS))
    survey.run(peers)
    return survey


def _check_subjects(
    pid: int | None, paths: Sequence[str], reading: Reading
) -> tuple[list[Check], list[str]]:
    checks: dict[tuple[str, str], Check] = {}  # processes with the same result share one
    gaps: list[str] = []

    def work() -> None:
        for one in _subjects(pid, paths, gaps):
            gaps.extend(one.gaps)
            try:
                for check in _check_subject(one, reading):
                    check = checks.setdefault((check.name, check.summary), check)
                    check.pids += [one.pid] if one.pid else []
            except OSError as error:
                gaps.append(f"{error.filename} could not be read: {error.strerror}")

    job = Job(work)
    if not job.wait(time.monotonic() + FILE_SECONDS):
        gaps.append(f"reading libraries took over {FILE_SECONDS:g} s; is a mount dead?")
    if job.error:
        raise job.error
    return list(checks.values()), gaps


def _subjects(pid: int | None, paths: Sequence[str], gaps: list[str]) -> Iterator[subject.Subject]:
    if pid is None or paths:
        yield subject.of_shell(paths)
    known: dict[tuple[str, int], Library] = {}
    for member in Tree([pid]).members() if pid else ():
        try:
            yield subject.of_process(member, known)
        except PermissionError:
            gaps.append(f"pid {member} was not checked: no permission")
        except (FileNotFoundError, ProcessLookupError):
            pass  # it has exited


def _check_subject(one: subject.Subject, reading: Reading) -> Iterator[Check]:
    gpus = [device for device in reading.devices if device.vendor == "nvidia"]
    yield from nvidia.check_libraries(one, gpus)
    yield from exposure.check(one, gpus)
    yield from gaudi.check_fastdeploy(one, [d for d in reading.devices if d.vendor == "gaudi"])
    if libc := glibc.among(one.system):
        yield glibc.check(libc)
        yield static_tls.check(one.loaded_late, libc.tunable_tls, one.environment)


def _findings(failed: Sequence[Check]) -> list[Finding]:
    findings: dict[str, Finding] = {}
    for check in failed:
        if check.cause in findings:
            findings[check.cause].details.append(check.summary)
        elif check.cause:
            findings[check.cause] = Finding(
                cause=check.cause,
                state="failed",
                evidence="observed",
                summary=check.summary,
                advice=check.advice,
            )
    return list(findings.values())
