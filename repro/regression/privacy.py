"""Keeps secrets, host names and this machine's folders out of a run, which gets passed around."""

import os
import re
import shlex
import sys
from collections.abc import Iterable
from itertools import groupby
from typing import Any

import msgspec

from hangdog.model.report import Report
from hangdog.secrets import MASK, mask_command, mask_text

_SHORTEST_SECRET = 4  # anything shorter is in innocent text too


def masked_command(command: str) -> str:
    for secret in _secrets_of(command):
        command = command.replace(secret, MASK)
    return mask_text(command)


class Scrubber:
    """Knows the secrets of the user's commands, so it finds them where a program echoes them."""

    def __init__(self, commands: Iterable[str]) -> None:
        self._secrets = [secret for command in commands for secret in _secrets_of(command)]
        home = os.path.expanduser("~")
        # Which of the system's libraries was loaded is worth knowing, and is nobody's secret.
        pythons = [p for p in (sys.prefix, sys.base_prefix) if p not in ("/usr", "/usr/local")]
        roots = {*sys.path, *pythons, _source_root()}
        self._folders = {**dict.fromkeys(roots, ""), home: "~/"}
        folders = sorted((f for f in self._folders if len(f) > 1), key=len, reverse=True)
        self._paths = re.compile(rf"(?<![\w./~-])({'|'.join(map(re.escape, folders))})/")

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return self._paths.sub(lambda match: self._folders[match[1]], text)

    def report(self, report: Report) -> Report:
        return msgspec.convert(self._walk(msgspec.to_builtins(report)), Report)

    def _walk(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._field(key, item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._walk(item) for item in value]
        return self.text(value) if isinstance(value, str) else value

    def _field(self, key: str, value: Any) -> Any:
        if key == "host":
            return None
        # These hold our own words, and a password may happen to be one of them.
        ours = ("state", "cause", "evidence", "kind", "motion", "source", "vendor", "signature")
        return value if key in ours else self._walk(value)


def _source_root() -> str:
    """Where `repro` is, which an editable install does not put on sys.path."""
    return os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))


def _secrets_of(line: str) -> list[str]:
    secrets: set[str] = set()
    for words in _simple_commands(line):
        for word, masked in zip(words, mask_command(words), strict=True):
            pattern = "(.+?)".join(map(re.escape, masked.split(MASK)))
            if word != masked and (match := re.fullmatch(pattern, word, re.DOTALL)):
                secrets.update(match.groups())
    return sorted((s for s in secrets if len(s) >= _SHORTEST_SECRET), key=len, reverse=True)


def _simple_commands(line: str) -> list[list[str]]:
    """The words between the shell's operators."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:  # an odd quote, as in a comment or a here-document
        words = line.split()
    runs = groupby(words, lambda word: bool(word.strip(lexer.punctuation_chars)))
    return [list(run) for is_word, run in runs if is_word]
