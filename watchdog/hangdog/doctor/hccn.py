"""Asks hccn_tool about the network of each Ascend card."""

import os
import time
from collections.abc import Iterable, Sequence
from ipaddress import IPv4Address, IPv6Address

from hangdog.devices.child import Child, last_line
from hangdog.model.events import Event
from hangdog.model.ranges import fold_ranges
from hangdog.readers.lines import Line
from hangdog.readers.logs import LogReader

Address = IPv4Address | IPv6Address

COMMAND_SECONDS = 30.0  # a ping that is lost takes several


class Survey:
    """The cards work side by side, but each on one command at a time, as its ping requires."""

    def __init__(self, tool: str, cards: Iterable[int]) -> None:
        self._tool = tool
        self._cards = list(cards)
        self.events: list[Event] = []
        self.gaps: list[str] = []
        self.hung: list[int] = []  # cards that did not answer in time, and are asked no more

    def run(self, peers: Sequence[Address]) -> None:
        self._ask(self._cards, "-ip", "-g")
        addressed = {e.integer("device") for e in self.events if e.word("address")}
        six = any(peer.version == 6 for peer in peers)
        self._ask([c for c in self._cards if six or c not in addressed], "-ip", "-inet6", "-g")
        self._ask(self._cards, "-link", "-g")
        self._ask(self._cards, "-tls", "-g")
        for peer in peers:
            form = ("-inet6", "-g", "ipv6_address") if peer.version == 6 else ("-g", "address")
            self._ask(self._cards, "-ping", *form, str(peer))

    def _ask(self, cards: Sequence[int], *question: str) -> None:
        deadline = time.monotonic() + COMMAND_SECONDS
        children: dict[int, Child] = {}
        failures: dict[str, list[int]] = {}
        try:
            for card in (card for card in cards if card not in self.hung):
                children[card] = Child([self._tool, "-i", str(card), *question], os.environ)
                children[card].close_input()
            for card, child in children.items():
                if failure := self._read(card, question, child, deadline):
                    failures.setdefault(failure, []).append(card)
        finally:
            for child in children.values():
                child.kill()
        if question[:2] == ("-ip", "-inet6"):
            return  # most cards have no IPv6 address, and older tools no such question
        for failure, failed in failures.items():
            self.gaps.append(
                f"hccn_tool {' '.join(question)}, card {fold_ranges(failed)}: {failure}"
            )

    def _read(
        self, card: int, question: Sequence[str], child: Child, deadline: float
    ) -> str | None:
        """Why there is no answer, if there is none."""
        if not child.read(deadline):
            self.hung.append(card)
            return f"no answer within {COMMAND_SECONDS:g} s"
        reader = LogReader()
        # The answers do not name their card, so the reader gets the command too.
        transcript = f"hccn_tool -i {card} {' '.join(question)}\n"
        for text in (transcript + child.output.decode(errors="replace")).splitlines():
            reader.feed(Line(text, source="hccn_tool"))
        events = [event for event in reader.events() if event.kind.startswith("hccn-")]
        for event in events:
            # The tool may number the card, and spell an address, in its own way.
            event.values |= {"device": card} | (
                {"peer": question[-1]} if "-ping" in question else {}
            )
        self.events += events
        return None if events else last_line(child.output) or "it printed nothing"
