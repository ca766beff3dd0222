"""Takes off what terminals, pagers and Markdown add to a paste."""

import re

# Escape sequences, and what is left of colours where the escape was dropped or spelled out.
_COLOUR = re.compile(
    r"\x1b(?:\[[0-?]{0,40}[@-~]|\(B|\][^\x07\x1b\n]{0,500}(?:\x07|\x1b\\))"
    r"|(?:\^\[|\\(?:x1[bB]|033|e|u001[bB])|#033|ESC|[\ufffd␛←])\[[\d;]{0,20}[mK]"
    r"|\[m(?![\w\]-])"
    r"|\[(?:[0-4]|0[01]|22|[39]\d|\d{1,2}(?:;\d{1,3}){1,5})m(?!s?\])"
)
_REMNANT = re.compile(r"\[[\d;]{0,30}[mK]")  # quick to search for, and in each of those
_QUOTE = re.compile(r"(?m)^ {0,3}(?:(?:>|&gt;)(?: |$|(?=[>#`\[])))+")
_TICKS = re.compile(r"(?m)^[ \t]{0,8}(?:```[a-z]{0,12}$|`+)|(?<!`)`+(?= {0,4}$)")
_TAGS = re.compile(r"</?(?:details|summary|pre|code|p) ?/?>|<br ?/?>(?=\n)")
_BREAK = re.compile(r"<br ?/?>")
# Editors make a link of whatever looks like a domain: libcuda.so, or train.py.
_LINK = re.compile(r"\[([\w.+-]{1,100})\]\(https?://[^\s)]{1,200}\)")
_PAGER = re.compile(
    r"---?Type <(?:RET|return)> (?:for more, q to quit, c to continue without paging--"
    r"|to continue, or q <return> to quit---)(?:[cq]? ?\n)?"
)
_ESCAPES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "\xa0": " ", "\\_": "_"}
_ESCAPED_STACK = re.compile(r"\\n(?:#1 {1,4}\w|Thread \w{1,20} \()")
_AFTER_PAGER = re.compile(r"\s{0,8}#\d|Thread \d|\n|\(gdb\)|Quit| {2}|\Z")


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text) if "\x1b" in text or _REMNANT.search(text) else text


def is_mostly_quoted(text: str) -> bool:
    return 2 * (text.count("\n>") + text.count("\n`")) > text.count("\n")


def without_markdown(text: str) -> str:
    """The lines without quotation marks, fences, backticks and HTML."""
    if ">" in text or "&gt;" in text:
        text = _BREAK.sub("\r", _TAGS.sub("", _QUOTE.sub("", text)))
    if "](http" in text:
        text = _LINK.sub(r"\1", text)
    if "`" in text:
        text = _TICKS.sub("", text)
    for entity, character in _ESCAPES.items():
        text = text.replace(entity, character)
    return text


def without_escaped_lines(text: str) -> str:
    """A stack that a logger wrote as one string. A carriage return ends a line without counting."""

    def unescaped(line: str) -> str:
        if line.startswith("#") or not _ESCAPED_STACK.search(line):
            return line
        return line.replace("\\n", "\r").replace('\\"', '"')

    return "\n".join(map(unescaped, text.split("\n"))) if _ESCAPED_STACK.search(text) else text


def without_pager(text: str) -> str:
    """The lines without gdb's prompt for more. One that it cut in two is made whole."""

    def gap(prompt: re.Match[str]) -> str:
        alone = prompt.start() == 0 or text[prompt.start() - 1] == "\n"
        ends_line = prompt[0].endswith("\n")
        return "\n" if _AFTER_PAGER.match(text, prompt.end()) or (alone and ends_line) else ""

    return _PAGER.sub(gap, text) if "-Type <" in text else text
