"""Rejoins the lines that a terminal broke at its right edge."""

import re
from itertools import pairwise

from hangdog.readers.prefixes import has_prefix
from hangdog.readers.stacks.gdb_frames import FRAME

# Stands where a joined piece was, so that later lines keep their numbers.
JOINED = "\0"

_DIGITS = str.maketrans("123456789", "000000000")
_WIDTHS = range(30, 500)
_USUAL_WIDTHS = (80, 100, 120, 132, 160)
_NUMBER = re.compile(r" {0,6}\d{1,7}:")
_LABEL = re.compile(r"(?m)^(?: {1,6}\d{1,4}|\d{1,2}): ")
_STACK_LINE = re.compile(
    r"\s{0,8}(?:(?:\* )?(?:frame|thread) #\d|(?:Current t|T)hread [\dX]|Process \d|[TP]ID \d"
    r'|Traceback |File "|\((?:gdb|lldb|Python|C)\)|Python v\d|Timeout \(|\[(?:Switching|Inferior))'
)
_OTHER_START = re.compile(
    r"\s{2}|[│╭╰]|\[[A-Z]\w{0,8}[\] ]|\[?\w{1,32}@[a-z]|[$#] |"
    r"[\w.]{1,80}(?:Error|Exception|Interrupt)\b|$"
)


def unwrap(text: str) -> str:
    lines = text.split("\n")
    numbered = len(_LABEL.findall(text)) > 1
    width = _width(lines, numbered)
    if width is None:
        return text
    first = 0  # of the pieces of one line
    for index in range(1, len(lines) + 1):
        if index < len(lines) and _continues(lines[index - 1], lines[index], width, numbered):
            continue
        if index - first > 1:
            # Copying drops a space that fell in the last column.
            pieces = [piece.ljust(width) for piece in lines[first : index - 1]]
            whole = "".join([*pieces, lines[index - 1]])
            lines[first:index] = [whole, *[JOINED] * len(pieces)]
        first = index
    return "\n".join(lines)


def _is_output(line: str) -> bool:
    return bool(FRAME.match(line.lstrip()) or _STACK_LINE.match(line) or has_prefix(line))


def _continues(line: str, following: str, width: int, numbered: bool) -> bool:
    if not width - 1 <= len(line) <= width or not following:
        return False
    if line[:6].translate(_DIGITS) == following[:6].translate(_DIGITS):
        return False  # two lines of one kind
    if _NUMBER.match(following):
        return not numbered  # srun's label, or the end of a number that was broken
    return not (_OTHER_START.match(following) or _is_output(following))


def _width(lines: list[str], numbered: bool) -> int | None:
    """No output is wider than the terminal, though the prose around it may be."""
    by_length = sorted(lines, key=len, reverse=True)
    widest = next((line for line in by_length[:2000] if _is_output(line)), "")
    for width in dict.fromkeys((len(widest), len(by_length[0]))):
        if width not in _WIDTHS:
            continue
        endings = {
            line[-12:].translate(_DIGITS)
            for line, following in pairwise(lines)
            if len(line) == width and _continues(line, following, width, numbered)
        }
        # The longest line may just be a repeated one. Broken lines end in different ways.
        if len(endings) > 1 or (endings and width in _USUAL_WIDTHS and width == len(widest)):
            return width
    return None
