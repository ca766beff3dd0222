"""Ascend devices that cannot reach each other, or whose TLS switches differ."""

from collections import defaultdict
from collections.abc import Iterator

from hangdog.diagnosis.logs.log import Log, earlier, last_by_source, listed, on_host, quoted
from hangdog.model.events import Event
from hangdog.model.ranges import numbers_label
from hangdog.model.report import Finding

UNREACHABLE = [
    "Check each device's address and link on both nodes: for i in {0..7}; do hccn_tool -i $i -ip "
    "-g; hccn_tool -i $i -link -g; done. For IPv6, use -ip -inet6 -g.",
    "Check the network between them: netmask, gateway (hccn_tool -i 0 -gateway -g), cables.",
    "Ping again until it prints 0.00% packet loss: hccn_tool -i 0 -ping -g address PEER, or "
    "hccn_tool -i 0 -ping -inet6 -g ipv6_address PEER",
    "Then compare the TLS switches of all nodes: hccn_tool -i 0 -tls -g",
]
TLS_MISMATCH = [
    "Give every device of every node the same TLS switch: for i in {0..7}; do hccn_tool -i $i -tls "
    "-s enable 1; done. With 0 in place of 1 the traffic is not protected.",
    "With TLS on, install the same certificates everywhere, and check that none has expired.",
    "Check on each node: seq 0 7 | xargs -I N hccn_tool -i N -tls -g | grep switch",
]
_NO_FAULT = ("Success", "Init")  # Init: no address to probe has been set


def find(log: Log) -> Iterator[Finding]:
    yield from _tls(log)
    faults = [(event, fault) for event in _network(log) if (fault := _fault(event))]
    if faults:
        yield Finding(
            cause="hccl-unreachable",
            state="failed",
            evidence="observed",
            summary=listed((f"{_device(event)} {fault}" for event, fault in faults), "; "),
            details=quoted(event for event, _ in faults),
            advice=UNREACHABLE,
        )


def _network(log: Log) -> list[Event]:
    addresses = log.of("hccn-address")
    # A device with an IPv6 address has none of the other kind, and the reverse.
    placed = {(e.source, e.host, e.word("device")) for e in addresses if e.word("address")}
    bare = [e for e in addresses if (e.source, e.host, e.word("device")) not in placed]
    pings = {(e.source, e.host, e.word("device"), e.word("peer")): e for e in log.of("hccn-ping")}
    unnamed = [event for event in log.of("hccn-ping") if not event.word("peer")]
    return [*pings.values(), *unnamed, *log.of("hccn-link", "hccn-health"), *bare]


def _fault(event: Event) -> str | None:
    status, peer = event.word("status"), event.word("peer") or "its peer"
    if event.kind == "hccn-ping":
        sent, received = event.integer("sent") or 0, event.integer("received") or 0
        verb = "loses packets to" if received else "cannot reach"
        return f"{verb} {peer} ({received} of {sent} pings answered)" if received < sent else None
    if event.kind == "hccn-link":
        return "has its link down" if status == "DOWN" else None
    if event.kind == "hccn-health":
        return None if status.startswith(_NO_FAULT) else f"fails its network check ({status})"
    return "has no address"


def _device(event: Event) -> str:
    device = event.word("device")
    return (f"device {device}" if device else "a device") + on_host(event)


def _tls(log: Log) -> Iterator[Finding]:
    readings = _since_last_change(log)
    sides = [[e for e in readings if e.integer("switch") == switch] for switch in (0, 1)]
    refused = log.of("hccl-tls-differs")
    if all(sides):
        where = f"off for {_devices(sides[0])}; on for {_devices(sides[1])}"
    elif refused:
        off, on = refused[0].word("disabled"), refused[0].word("enabled")
        where = f"off for {off}; on for {on}" if off else "HCCL refused to connect them"
    else:
        return
    yield Finding(
        cause="hccl-tls-mismatch",
        state="failed",
        evidence="observed",
        summary=f"the devices' TLS switches differ: {where}",
        details=quoted([*refused, *(side[0] for side in sides if side)]),
        advice=TLS_MISMATCH,
    )


def _since_last_change(log: Log) -> list[Event]:
    """A session that sets the switches and reads them again is judged by its second reading."""
    changes = last_by_source(log.of("hccn-tls-set"))
    readings = log.of("hccn-tls")
    new = [e for e in readings if e.source in changes and earlier(changes[e.source], e)]
    renewed = {(event.source, event.host) for event in new}
    return new + [event for event in readings if (event.source, event.host) not in renewed]


def _devices(events: list[Event]) -> str:
    nodes: defaultdict[str, list[int]] = defaultdict(list)
    for event in events:
        node = on_host(event) or (f" in {event.source}" if event.source else "")
        nodes[node] += [device] if (device := event.integer("device")) is not None else []
    return listed(
        (numbers_label("device", ids) if ids else "a device") + node for node, ids in nodes.items()
    )
