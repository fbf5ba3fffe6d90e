"""Figures that name rather than count: dates, times, versions and codes."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from core.evidence.units import CURRENCY, any_of

Parts = tuple[int | str | None, ...]


@dataclass(frozen=True, slots=True)
class Label:
    text: str
    start: int
    kind: str
    # Year, month and day, or a version's numbers. "03/04/2024" has two readings.
    readings: tuple[Parts, ...]
    faint: bool = False  # It has other uses or spellings, so its absence proves nothing.


_MONTH_NAMES = (
    "january jan januar janvier enero",
    "february feb februar février febrero",
    "march mar märz mars marzo",
    "april apr avril abril",
    "may mai mayo",
    "june jun juni juin junio",
    "july jul juli juillet julio",
    "august aug août agosto",
    "september sep sept septembre septiembre",
    "october oct oktober octobre octubre",
    "november nov novembre noviembre",
    "december dec dezember décembre diciembre",
)
_MONTHS = {name: n for n, names in enumerate(_MONTH_NAMES, start=1) for name in names.split()}
_FULL_MONTH = any_of(names.split()[0].title() for names in _MONTH_NAMES)
# "12 may fail" is no date.
_MONTH = rf"(?P<month>(?!may(?! [0-9]))(?i:{any_of(_MONTHS)}))\b"
_DAY = r"(?:3[01]|[12][0-9]|0?[1-9])"
_DAYS = rf"(?P<day>{_DAY})(?:st|nd|rd|th|er)?(?: ?[-–] ?(?P<last>{_DAY})(?:st|nd|rd|th)?)?"
_YEAR = r"(?P<year>[12][0-9]{3})"
_THEN_YEAR = rf"(?:\.?,? (?:of |de )?{_YEAR})?"
_START = r"(?<![0-9A-Za-z.])"
_END = r"(?![0-9A-Za-z%]|[.,][0-9])"
_FREQUENCIES = {"annually": "yearly", "nightly": "daily"}


def _number(written: str | None) -> int | None:
    if written is None:
        return None
    return int(written) if written.isdigit() else _MONTHS[written.casefold()]


def _date(match: re.Match[str]) -> Iterator[Label]:
    found = match.groupdict()
    year, month, day, last = (_number(found.get(key)) for key in ("year", "month", "day", "last"))
    for each in (day, last) if last else (day,):
        yield Label(match[0], match.start(), "date", ((year, month, each),), not (year or day))


def _numeric_date(match: re.Match[str]) -> Iterator[Label]:
    first, second, year = int(match[1]), int(match[3]), int(match[4])
    year += 2000 if year < 100 else 0
    day_first, month_first = (year, second, first), (year, first, second)
    readings = (day_first,) if match[2] == "." else (day_first, month_first)
    yield Label(match[0], match.start(), "date", readings)


def _time(match: re.Match[str]) -> Iterator[Label]:
    hour, half = int(match["hour"]), match.groupdict().get("half")
    if half:
        hour = hour % 12 + (12 if half in "pP" else 0)
    yield Label(match[0], match.start(), "time", ((hour, int(match["minute"] or 0)),))


def _version(match: re.Match[str]) -> Iterator[Label]:
    numbers = tuple(int(number) for number in match["numbers"].split("."))
    yield Label(match[0], match.start(), "version", (numbers,))


def _code(match: re.Match[str]) -> Iterator[Label]:
    rest = re.sub("[-_]", "", match[2].lower())
    yield Label(match[0], match.start(), f"code {match[1].lower()}", ((rest,),), faint=True)


def _word(match: re.Match[str]) -> Iterator[Label]:
    word = _FREQUENCIES.get(match[0].lower(), match[0].lower())
    yield Label(match[0], match.start(), str(match.lastgroup), ((word,),), faint=True)


_READERS: list[tuple[str, Callable[[re.Match[str]], Iterator[Label]]]] = [
    (rf"{_START}{_YEAR}[-/](?P<month>1[0-2]|0?[1-9])[-/](?P<day>{_DAY})(?![0-9])T?", _date),
    (rf"{_YEAR} ?年(?: ?(?P<month>1[0-2]|0?[1-9]) ?月(?: ?(?P<day>{_DAY}) ?[日号])?)?", _date),
    (rf"(?<![0-9])(?P<month>1[0-2]|0?[1-9])月(?:(?P<day>{_DAY})[日号])?", _date),
    (rf"{_START}({_DAY})([-/.])({_DAY})\2([12][0-9]{{3}}|(?<=/)[0-9]{{2}}){_END}", _numeric_date),
    (rf"{_START}{_DAYS}\.?[ -](?:of |de )?{_MONTH}(?:(?:\.?,? |-)(?:de )?{_YEAR})?{_END}", _date),
    (rf"\b{_MONTH}\.? (?:the )?{_DAYS}{_THEN_YEAR}{_END}", _date),
    (rf"\b{_MONTH}\.?,? (?:of |de )?{_YEAR}{_END}", _date),
    (rf"(?<=[a-z] )(?P<month>{_FULL_MONTH})\b", _date),
    (
        rf"{_START}(?P<hour>1[0-2]|0?[1-9])(?:[:.](?P<minute>[0-5][0-9]))?"
        r" ?(?P<half>[apAP])\.?(?:m|(?<=[AP])M|(?<=[AP]\.)M)\b",
        _time,
    ),
    (rf"{_START}(?P<hour>2[0-3]|[01]?[0-9]):(?P<minute>[0-5][0-9])(?::[0-5][0-9])?{_END}", _time),
    (r"\b(?i:v|version |release )(?P<numbers>[0-9]{1,9}(?:\.[0-9]{1,9})*)(?![0-9])", _version),
    (
        rf"{_START}(?![0-9]{{1,3}}(?:\.[0-9]{{3}})+(?![0-9]|\.[0-9]))"
        rf"(?P<numbers>[0-9]{{1,9}}(?:\.[0-9]{{1,9}}){{2,}})(?![0-9])",
        _version,
    ),
    (
        rf"(?<![0-9A-Za-z])(?!(?:{CURRENCY})[0-9])([A-Z][A-Za-z]*(?=-)|[A-Za-z]+(?!-))"
        r"-?([0-9](?:[0-9A-Za-z]|[-_.](?=[0-9]))*)",
        _code,
    ),
    (r"(?i:\b(?P<weekday>(?:mon|tues|wednes|thurs|fri|satur|sun)day))", _word),
    (r"(?i:\b(?P<frequency>(?:hour|dai|night|week|month|quarter|year|annual)ly)\b)", _word),
]
_PATTERNS = [(re.compile(pattern), read) for pattern, read in _READERS]


def find_labels(text: str) -> tuple[list[Label], str]:
    """The labels, and the text with their places blanked so that no digit is read twice."""
    labels: list[Label] = []
    for pattern, read in _PATTERNS:
        matches = list(pattern.finditer(text))
        labels += [label for match in matches for label in read(match)]
        if matches and read is not _word:
            text = pattern.sub(lambda match: "\0" * len(match[0]), text)
    return labels, text
