"""Reads the files that users write (TOML) and those that they keep (JSON with a format number)."""

import os
import sys
from typing import Any, TypeVar

import msgspec

from hangdog.errors import HangdogError

_MOST_TOML_BYTES = 1 << 20
_Stored = TypeVar("_Stored")


class _Header(msgspec.Struct):
    format: int


def read_toml(path: str | os.PathLike[str], example: str) -> dict[str, Any]:
    """`example` is the remedy for a file that is not TOML."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    with open(path, "rb") as file:
        data = file.read(_MOST_TOML_BYTES + 1)
    if len(data) > _MOST_TOML_BYTES:
        raise HangdogError(f"{path} is over 1 MiB, too large for a config")
    try:
        return tomllib.loads(data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise HangdogError(f"{path} is not UTF-8 text", "Save it as UTF-8.") from None
    except (ValueError, RecursionError) as error:
        raise HangdogError(f"{path} is not TOML: {error}", example) from None


def decode_stored(data: bytes, kind: type[_Stored], newest: int, name: str) -> _Stored:
    """Refuses a format past `newest`. A damaged document raises msgspec's errors."""
    if (version := msgspec.json.decode(data, type=_Header).format) > newest:
        raise HangdogError(
            f"{name} has format {version}, and this hangdog reads up to {newest}",
            "Upgrade hangdog.",
        )
    return msgspec.json.decode(data, type=kind)
