"""`hangdog doctor`: checks of a machine, or of a process, before a job."""

import argparse
import ipaddress
import os

from hangdog.capture import access
from hangdog.doctor.examine import examine
from hangdog.doctor.hccn import Address
from hangdog.doctor.text import to_text
from hangdog.errors import HangdogError
from hangdog.files import write_stdout
from hangdog.model.events import Event
from hangdog.render.stored import from_json, to_json

MAX_PEERS = 64


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "pid", nargs="?", type=int, metavar="PID", help="check it and its descendants"
    )
    parser.add_argument("--json", action="store_true", help="print the checks as JSON")
    for option, kind, name, purpose in (
        ("--peer", _address, "ADDRESS", "ping these from every Ascend device"),
        ("--compare", _path, "PATH", "other nodes' `doctor --json` or hccn_tool output, for TLS"),
        ("--libraries", _path, "PATH", "search these files and folders for libraries"),
    ):
        parser.add_argument(
            option, nargs="+", action="extend", default=[], type=kind, metavar=name, help=purpose
        )


def run(args: argparse.Namespace) -> int:
    peers = list(dict.fromkeys(args.peer))
    if len(peers) > MAX_PEERS:
        raise HangdogError(f"at most {MAX_PEERS} peers can be pinged in one run")
    pid = None if args.pid is None else access.process_of(args.pid)
    if pid is not None and not os.path.exists(f"/proc/{pid}"):
        access.check(pid)  # says why it cannot be seen
    others = [event for path in args.compare for event in _switches(path)]
    checkup = examine(pid, peers, others, args.libraries)
    write_stdout(to_json(checkup) if args.json else to_text(checkup).encode())
    return int(checkup.state == "failed")


def _switches(path: str) -> list[Event]:
    from hangdog.capture.core import read_core
    from hangdog.readers.evidence import Evidence

    evidence = Evidence(read_core, from_json)
    evidence.read([path])
    events = [e for sample in evidence.samples() for e in sample.events if e.kind == "hccn-tls"]
    if not events:
        raise HangdogError(
            f"{path} holds no TLS switch",
            "On that node, save `hangdog doctor --json` or `hccn_tool -i 0 -tls -g`.",
        )
    return events


def _address(text: str) -> Address:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        address = None
    # Python takes any text after a "%" as an IPv6 zone.
    if address is None or "%" in text or address.is_multicast or address.is_unspecified:
        raise argparse.ArgumentTypeError(f"{text!r} is not the IPv4 or IPv6 address of a device")
    return address


def _path(text: str) -> str:
    if not os.path.exists(text):
        raise argparse.ArgumentTypeError(f"{text!r} does not exist")
    return text
