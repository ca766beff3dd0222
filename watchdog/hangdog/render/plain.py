"""Keeps a target's text from acting on the reader's terminal."""


def printable(text: str) -> str:
    """The text with control characters, newlines included, spelled out as escapes."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
