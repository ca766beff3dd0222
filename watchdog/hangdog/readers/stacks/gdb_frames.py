"""One frame of gdb's, which may be spread over several lines, shortened or remarked on."""

import re
from functools import lru_cache

from hangdog.model.threads import Frame
from hangdog.readers.stacks.frames import native_frame

# People put arrows, bullets and bold type before the frames that they think matter.
FRAME = re.compile(r"(?:[^\w#\s]{1,6} {0,8}){0,2}\\?#(?P<number>\d{1,6})\s+\S")
_HEAD = re.compile(r"#(\d{1,6})\s+(?:(0x[\w.…]{0,20}|\.\.\.|…|X{3,20})\s+in(?:\s+|$))?")
_PLAIN = re.compile(
    r"#(\d{1,6}) +(0x[\da-f]{8,16}) in ([\w?]{1,200}) \(\) from ([\w/.+-]{1,500}\.so[\d.]{0,20})"
)
# A type may hold " (", but never a name and "=".
_ARGUMENTS = re.compile(r" \((?:[\w#@$.]{1,200}=|\.\.\.|…)")
_NO_ARGUMENTS = re.compile(r" \(\)(?![>,:)])")
_STRING = re.compile(r"""'\\?"'|"(?:[^"\\]|\\.)*"?""")  # a value, which may look like a place
_SOURCE = re.compile(r"\) at \S{1,1000}:\d")
# Some builds of gdb write "at" before a library too.
_LIBRARY = re.compile(r" (?:from ?|at )(\S{1,1000}?\.so(?![a-z])\S{0,40})")
# A line's own spaces are gone, so these tell a break between words from one inside a word.
_BREAKS_AFTER = re.compile(r"(?:,|\b(?:at|from|in|void|bool|int|const|unsigned))$")
_BREAKS_BEFORE = re.compile(r"(?:at|from|in|const)\b|\((?:\)|\w{1,80}=|\.\.\.)|\?\?|out>")
_CODE = re.compile(r"::|\w[<(]|\((?:\)|\w{1,80}=)|^\w{0,20} ?in ")
_STARTS_ANEW = re.compile(r"\(\S{0,6}gdb\)|Thread [\d.]{1,12} \(|\[Switching to")


def is_whole(text: str) -> bool:
    """Whether the frame has come to its place, the last thing that gdb prints of it."""
    place = text[text.rfind(")") :]
    return bool(_SOURCE.match(place) or _LIBRARY.match(place, 1))


def continuation(frame: str, text: str) -> str | None:
    """The frame with this line joined on, if the line can only be more of it."""
    if not text:
        return frame
    if FRAME.match(text) or _STARTS_ANEW.match(text):
        return None
    at_a_space = _BREAKS_AFTER.search(frame[-12:]) or _BREAKS_BEFORE.match(text)
    joined = f"{frame} {text}" if at_a_space else frame + text
    if frame.count("(") > frame.count(")") or text.startswith(("at ", "from ")):
        return joined
    if "(" not in frame:  # it ends in its address or its function's name
        unfinished = frame.endswith(" in") or frame.count("<") > frame.count(">")
        return joined if unfinished or _CODE.search(text) else None
    if text in ("at", "from") or text.startswith("(") or frame.endswith((" at", " from")):
        return joined
    return joined if is_whole(joined) and " (" not in text.replace(" ()", "", 1) else None


def plain_frame(text: str) -> tuple[int, Frame] | None:
    """A quick way for most frames: whole, with no arguments, in a library."""
    found = _PLAIN.fullmatch(text)
    return (int(found[1]), native_frame(found[3], found[4], found[2])) if found else None


@lru_cache(maxsize=1024)
def parse_frame(text: str) -> tuple[int, Frame, str] | None:
    """The frame's number, the frame, and the text of its arguments."""
    head = _HEAD.match(text)
    if not head:
        return None
    number, address, body = int(head[1]), head[2], " " + text[head.end() :]
    if body.startswith(" <signal handler called>"):
        return number, native_frame("<signal handler called>"), ""
    body = _STRING.sub("", body)
    library = _LIBRARY.search(
        body, max(body.rfind(") from"), body.rfind(" from "), body.rfind(") at "), 0)
    )
    arguments = _ARGUMENTS.search(body) or _NO_ARGUMENTS.search(body)
    if arguments:
        function, rest = body[: arguments.start()], body[arguments.start() :]
    elif address or library:
        function, rest = re.split(r" (?:at |from |\(|<-)", body)[0], ""
    else:
        return None  # prose, such as "#1 on my list"
    return number, native_frame(function, library and library[1], address), rest
