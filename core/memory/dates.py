"""The days that a question asks about: "on 8 May 2023", "in June", "last week"."""

import calendar
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta

_MONTHS = """january february march april may june july august september october november
december""".split()  # noqa: SIM905
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS)
_DAY = r"\d{1,2}(?!\d)"
_ORDINAL = "(?:st|nd|rd|th)?"
_WRITTEN = re.compile(
    rf"\b(?:(?P<lead>in|of|during|since|last|this|early|late|mid)[ -])?"
    rf"(?:(?P<before>{_DAY}){_ORDINAL} (?:of )?)?(?P<month>{_MONTH})\b\.?"
    rf"(?: (?P<after>{_DAY}){_ORDINAL})?(?:,? ?(?P<year>(?:19|20)\d\d)\b)?"
)
_ISO = re.compile(r"\b(\d{4})-(\d\d)-(\d\d)\b")
_YEAR = re.compile(r"\b(?:in|of|during) ((?:19|20)\d\d)\b")
_AGO = re.compile(r"\b(\d{1,3}) (day|week)s? ago\b")
_RELATIVE = re.compile(r"\b(?:today|yesterday|(?:this|last) (?:week|month|year))\b")
# People tell of things some days after they happened, and seldom long before.
_DAYS_TO_TELL, _DAYS_AHEAD = 7, 1.5


@dataclass(frozen=True, slots=True)
class Period:
    first: date
    last: date

    def nearness(self, day: date) -> float:
        """1 within the period, and falling by half every few days outside it."""
        late, early = (day - self.last).days, (self.first - day).days
        return float(0.5 ** max(0, late / _DAYS_TO_TELL, early / _DAYS_AHEAD))

    @property
    def told_until(self) -> date:
        return self.last + timedelta(days=_DAYS_TO_TELL + 1)


def periods_in(question: str, today: date, latest: date) -> list[Period]:
    """A month with no year is the last such month up to `latest`, the newest memory's day."""
    text = question.lower()
    exact = [*_iso(text), *_written(text, latest), *_relative(text, today)]
    return exact or [_year(int(year)) for year in _YEAR.findall(text)]


def _iso(text: str) -> Iterator[Period]:
    for year, month, day in _ISO.findall(text):
        with suppress(ValueError):
            if 1900 <= int(year) < 2100:
                yield _days(date(int(year), int(month), int(day)))


def _written(text: str, latest: date) -> Iterator[Period]:
    for found in _WRITTEN.finditer(text):
        day = found["before"] or found["after"]
        if not (day or found["year"] or found["lead"]):
            continue  # "May I ask" names no month.
        month = [name[:3] for name in _MONTHS].index(found["month"][:3]) + 1
        year = int(found["year"] or latest.year - (month > latest.month))
        with suppress(ValueError):
            yield _days(date(year, month, int(day))) if day else _month(date(year, month, 1))


def _relative(text: str, today: date) -> Iterator[Period]:
    monday = today - timedelta(days=today.weekday())
    named = {
        "today": _days(today),
        "yesterday": _days(today - timedelta(days=1)),
        "this week": _days(monday, 7),
        "last week": _days(monday - timedelta(days=7), 7),
        "this month": _month(today),
        "last month": _month(today.replace(day=1) - timedelta(days=1)),
        "this year": _year(today.year),
        "last year": _year(today.year - 1),
    }
    yield from (named[words] for words in _RELATIVE.findall(text))
    for number, unit in _AGO.findall(text):
        length = 7 if unit == "week" else 1
        yield _days(today - timedelta(days=int(number) * length + length // 2), length)


def _days(first: date, length: int = 1) -> Period:
    return Period(first, first + timedelta(days=length - 1))


def _month(day: date) -> Period:
    return _days(day.replace(day=1), calendar.monthrange(day.year, day.month)[1])


def _year(year: int) -> Period:
    return Period(date(year, 1, 1), date(year, 12, 31))
