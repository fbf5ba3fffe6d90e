"""Figures that tell which one of a series a sentence is about."""

import re
from dataclasses import dataclass

from core.evidence.comparison import Figure
from core.evidence.contrast.kinds import NAME_BEFORE, date_of, kind_of, noun_after, number_of
from core.evidence.contrast.statements import before
from core.evidence.contrast.vocabulary import concept
from core.evidence.labels import Label
from core.text.terms import STOP_WORDS

PERIODS = ("year", "part of year", "month")
_TAKES_EFFECT = re.compile(
    r"\b(?:from|since|starting|beginning|effective|as of)(?: on| in)? $", re.I
)
_NAME_AFTER = re.compile(r" of (?:the )?([A-Z]\w*)")
_NAME_OF_RELEASE = re.compile(r"\b(?!The\b)([A-Z]\w*)(?: [a-z]+){1,3} $")
_PART_OF_YEAR = re.compile(
    r"\b(?:[QH](?P<digit>[1-4])|(?P<nth>first|second|third|fourth)[ -](?:quarter|half)"
    r"|(?P<season>spring|summer|autumn|winter))\b",
    re.IGNORECASE,
)
_NTH = ("first", "second", "third", "fourth", "spring", "summer", "autumn", "winter")


@dataclass(frozen=True, slots=True)
class Edition:
    """Which one of a series is meant: a version, a model, a year, a quarter or a month."""

    series: str
    number: tuple[int, ...]
    text: str


def editions_of(named: list[Figure], text: str) -> tuple[Edition, ...]:
    """A day from which something holds names no edition of it."""
    standing = (each for each in named if not _takes_effect(each, text))
    found = [edition for each in standing for edition in _editions(each, text)]
    return (*found, *map(_part_of_year, _PART_OF_YEAR.finditer(text)))


def _takes_effect(figure: Figure, text: str) -> bool:
    return kind_of(figure, text) == "date" and bool(before(_TAKES_EFFECT, text, figure.start))


def yearly(figure: Figure, text: str) -> str:
    """The series of which a year names one, as in "the 2026 edition"."""
    named = figure.text.isdecimal() and text.endswith(("the ", "The ", "its "), 0, figure.start)
    return noun_after(figure, text) if named else ""


def _editions(figure: Figure, text: str) -> list[Edition]:
    kind = kind_of(figure, text)
    if kind == "date":
        year, month = date_of(figure)[:2]
        parts = (("year", year), ("month", month), (yearly(figure, text), year))
        return [
            Edition(name, (n,), figure.text) for name, n in parts if name and isinstance(n, int)
        ]
    numbers = number_of(figure)
    if isinstance(figure, Label) and kind == "code":
        series = figure.kind.split()[1]
        if series in ("q", "h"):
            return []
        return [Edition("year" if series == "fy" else f"model {series}", numbers, figure.text)]
    name = before(NAME_BEFORE, text, figure.start)
    if name and name[1].lower() not in STOP_WORDS:
        return [Edition(concept(name[1].lower()), numbers, name[0] + figure.text)]
    # "Version 3.1 of CardSafe", or "the latest Tessel release is v2.3".
    name = _NAME_AFTER.match(text, figure.start + len(figure.text))
    name = name or before(_NAME_OF_RELEASE, text, figure.start)
    return [Edition(concept(name[1].lower()) if name else "", numbers, figure.text)]


def _part_of_year(match: re.Match[str]) -> Edition:
    word = (match["nth"] or match["season"] or "").casefold()
    number = _NTH.index(word) % 4 + 1 if word in _NTH else int(match["digit"] or 0)
    return Edition("part of year", (number,), match[0])
