"""Making outside text safe to store and short enough to show."""

import re
from collections.abc import Callable
from typing import Any

# C0 and C1 controls, the bidirectional overrides that disguise text, and what Postgres cannot hold.
_UNSAFE = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufeff\ufffe\uffff]"
)
_LINE_BREAK = re.compile("\r\n|[\r\x0b\x0c\x85\u2028\u2029]")


def clean(text: str) -> str:
    """Drop control codes, keeping tabs and line breaks."""
    return _UNSAFE.sub("", _LINE_BREAK.sub("\n", text))


def map_strings(change: Callable[[str], str], value: Any) -> Any:
    """A JSON value with every string in it changed, its keys too."""
    match value:
        case str():
            return change(value)
        case list() | tuple():
            return [map_strings(change, item) for item in value]
        case dict():
            return {map_strings(change, k): map_strings(change, v) for k, v in value.items()}
    return value


def one_line(text: str) -> str:
    return " ".join(clean(text).split())


def shorten(text: str, limit: int) -> str:
    """One line of at most `limit` characters, cut between words where there are any."""
    text = one_line(text)
    if len(text) <= limit:
        return text
    cut = text.rfind(" ", limit // 2, limit)
    return text[: cut if cut > 0 else limit - 1].rstrip(" ,;:") + "…"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"
