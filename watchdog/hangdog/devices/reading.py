"""What one look at the accelerators gives."""

from msgspec import Struct

from hangdog.model.devices import Device
from hangdog.model.events import Event


class Reading(Struct):
    devices: list[Device] = []
    events: list[Event] = []  # each Xid once, in the first reading after it
    gaps: list[str] = []
