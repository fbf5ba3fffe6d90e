"""The addresses of a source's links. A model sees and writes short ones, and code copies the real.

Real ones would take a good part of a prompt, and their digits would vouch for figures.
"""

import hashlib
import re
from collections.abc import Iterable

from core.base.text.links import host_of
from core.base.text.sentences import Sentence

_LETTERS = str.maketrans("0123456789", "ghjkmnpqrs")


def _short(address: str) -> str:
    """A mail address stays as it is."""
    if not (host := host_of(address)):
        return address
    letters = hashlib.sha256(address.encode()).hexdigest()[:6].translate(_LETTERS)
    return f"https://{host}/~{letters}"


def with_links(unit: Sentence) -> str:
    """Its text, with a short address after the words of each link."""
    text = unit.text
    for at, address in reversed(unit.excerpt.links):
        if 0 < (at := at - unit.start) <= unit.end - unit.start:
            text = f"{text[:at]} <{_short(address)}>{text[at:]}"
    return text


def addresses_in(units: Iterable[Sentence]) -> dict[str, str]:
    """By their short forms."""
    return {
        _short(address): address
        for unit in units
        for at, address in unit.excerpt.links
        if unit.start < at <= unit.end
    }


def in_full(text: str, addresses: dict[str, str]) -> str:
    for short, address in addresses.items():
        if short != address and (path := short.removeprefix("https://")) in text:
            written = rf"[<`]?(?:https?://)?(?:www\.)?{re.escape(path)}[>`]?"
            text = re.sub(written, address.replace("\\", "%5C"), text)
    return text
