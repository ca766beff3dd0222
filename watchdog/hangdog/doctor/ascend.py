"""Ascend's devices, and the network that HCCL needs between them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from ipaddress import IPv4Network, IPv6Network, ip_network

from hangdog.devices.reading import Reading
from hangdog.diagnosis.engine import diagnose
from hangdog.diagnosis.logs.hccl import UNREACHABLE
from hangdog.doctor.checks import Check, Status
from hangdog.doctor.hccn import Address, Survey
from hangdog.model.events import Event, Kind
from hangdog.model.ranges import numbers_label
from hangdog.model.snapshot import Snapshot

_DEVICE_ADVICE = [
    "Ask a card for its error codes: npu-smi info -t health -i CARD -c 0",
    "In a container, pass /dev/davinci*, /dev/devmm_svm and /dev/hisi_hdc, and mount the driver.",
]
_UNREAD = ["The gaps say what hccn_tool answered. It usually needs root."]
_COMPARE = "Save `hangdog doctor --json` on the other nodes, and give those files to --compare."


def check_devices(reading: Reading) -> Iterator[Check]:
    cards = [device for device in reading.devices if device.vendor == "ascend"]
    troubles = [gap for gap in reading.gaps if gap.startswith("npu-smi")]
    unwell = [card for card in cards if card.health != "OK"]
    if troubles or unwell:
        minor = not troubles and all(card.health == "Warning" for card in unwell)
        summary = "; ".join(troubles + [f"device {c.index} reports {c.health}" for c in unwell])
        yield Check("ascend-devices", "warn" if minor else "fail", summary, _DEVICE_ADVICE)
    elif cards:
        listed = f"{_devices(card.index for card in cards)}: {cards[0].name}"
        yield Check("ascend-devices", "pass", f"driver {cards[0].driver}; {listed}")


def check_network(survey: Survey, peers: Sequence[Address]) -> Iterator[Check]:
    events = survey.events
    if survey.hung:
        yield Check("hccn-tool", "fail", f"it hangs on {_devices(survey.hung)}", _DEVICE_ADVICE)
    # A job on one node needs neither addresses nor links.
    status: Status = "fail" if peers else "warn"
    yield _check_addresses(_of(events, "hccn-address"), status)
    links = _of(events, "hccn-link")
    if down := [_card(event) for event in links if event.word("status") != "UP"]:
        yield _unreachable("hccl-links", status, f"the link is down on {_devices(down)}")
    elif links:
        yield Check("hccl-links", "pass", f"up on {_devices(map(_card, links))}")
    for peer in peers:
        yield _check_pings(events, peer)


def check_tls(events: Sequence[Event], others: Sequence[Event]) -> Iterator[Check]:
    switches = _of([*events, *others], "hccn-tls")
    for finding in diagnose([Snapshot("live", events=switches)]).findings:
        yield Check.failing("hccl-tls", finding)
        return
    if not switches:
        yield Check("hccl-tls", "warn", "the TLS switches could not be read", _UNREAD)
        return
    state = "on" if switches[0].integer("switch") else "off"
    where = "compared" if others else "of this node"
    summary = f"the switch is {state} for the {len(switches)} devices {where}"
    yield Check("hccl-tls", "pass", summary, [] if others else [_COMPARE])


def _check_addresses(answers: Sequence[Event], status: Status) -> Check:
    name = "hccl-addresses"
    placed = [(_card(event), event.word("address")) for event in answers if event.word("address")]
    uses = Counter(address for _, address in placed)
    if shared := [f"{address} (device {card})" for card, address in placed if uses[address] > 1]:
        return _unreachable(name, status, f"devices share an address: {', '.join(shared)}")
    if bare := set(map(_card, answers)).difference(card for card, _ in placed):
        return _unreachable(name, status, f"no address on {_devices(bare)}")
    if not placed:
        return Check(name, "warn", "the addresses could not be read", _UNREAD)
    return Check(name, "pass", ", ".join(f"{card}={address}" for card, address in sorted(placed)))


def _check_pings(events: Sequence[Event], peer: Address) -> Check:
    pings = [e for e in _of(events, "hccn-ping") if e.word("peer") == str(peer)]
    if not pings:
        return Check("hccl-ping", "fail", f"no ping to {peer} could be sent", _UNREAD)
    answered = {_card(event) for event in pings if event.integer("received")}
    clean = {_card(e) for e in pings if e.integer("received") == e.integer("sent")} & answered
    lost = set(map(_card, pings)) - answered
    if not answered:
        return _unreachable("hccl-ping", "fail", f"no device reaches {peer}")
    problems = [f"{_devices(lost)} cannot reach {peer}"] if lost else []
    if lossy := answered - clean:
        problems.append(f"packets to {peer} are lost from {_devices(lossy)}")
    if not problems:
        return Check("hccl-ping", "pass", f"{peer} answers {_devices(clean)} without loss")
    # Many clusters wire cards into separate planes, and a card reaches only its own.
    addresses = [(_card(e), _subnet(e.word("address"))) for e in _of(events, "hccn-address")]
    subnets = {card: net for card, net in addresses if net and net.version == peer.version}
    reaching = {_subnet(str(peer)), *map(subnets.get, answered)}
    if not lossy and not any(subnets.get(card) in (None, *reaching) for card in lost):
        return _unreachable("hccl-ping", "warn", f"{problems[0]}, perhaps from another plane")
    return _unreachable("hccl-ping", "fail", "; ".join(problems))


def _subnet(address: str) -> IPv4Network | IPv6Network | None:
    try:
        return ip_network(f"{address}/{64 if ':' in address else 24}", strict=False)
    except ValueError:
        return None


def _unreachable(name: str, status: Status, summary: str) -> Check:
    return Check(name, status, summary, UNREACHABLE, "hccl-unreachable")


def _of(events: Iterable[Event], kind: Kind) -> list[Event]:
    return [event for event in events if event.kind == kind]


def _card(event: Event) -> int:
    return event.integer("device") or 0


def _devices(numbers: Iterable[int]) -> str:
    return numbers_label("device", numbers)
