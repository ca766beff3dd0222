"""Typed reads of the target's memory."""

from struct import Struct

from hangdog.capture.arch import whole_words
from hangdog.capture.view import ProcessView
from hangdog.capture.waits import layout


def fields(view: ProcessView, address: int, shape: Struct) -> tuple[int, ...] | None:
    data = view.read(address, shape.size) if is_pointer(address) else b""
    return shape.unpack(data) if len(data) == shape.size else None


def number(view: ProcessView, address: int, shape: Struct = layout.WORD) -> int | None:
    values = fields(view, address, shape)
    return values[0] if values else None


def pointers(view: ProcessView, address: int, size: int) -> list[int]:
    """The eight-byte words from `address` on, as far as they can be read."""
    return whole_words(view.read(address, size)) if is_pointer(address) else []


def is_pointer(value: int) -> bool:
    return layout.LOWEST_ADDRESS <= value < layout.HIGHEST_ADDRESS
