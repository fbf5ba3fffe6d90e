"""Links, dates and JSON values from outside, which may be missing or of the wrong kind."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import urljoin, urlsplit

from core.text.plain import one_line

MAX_URL_CHARACTERS = 2_000

Record = Mapping[str, Any]

_WEEKDAY = re.compile(r"^[^\d\s,]+,\s*")  # In any language.
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[ T](\d\d?):(\d\d)(?::(\d\d))?)?")


def web_link(written: object, base: str = "") -> str | None:
    """An absolute http(s) URL, or None. It is not otherwise changed."""
    if not isinstance(written, str) or not (link := one_line(re.sub(r"[\t\r\n]", "", written))):
        return None
    try:
        if not urlsplit(link).scheme:
            link = urljoin(base, link)
        parts = urlsplit(link)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        return None
    if not usable or " " in parts.netloc or len(link) > MAX_URL_CHARACTERS:
        return None
    return link.replace(" ", "%20")


def moment(written: object) -> datetime | None:
    """A date with its zone; UTC where it names none."""
    # Site generators write year 1, which the mail parser takes for 2001, or 1970 for "no date".
    if not isinstance(written, str) or " 0001 " in written:
        return None
    for read in (datetime.fromisoformat, _mail_date, _year_first):
        with suppress(ValueError, OverflowError):
            found = read(written.strip())
            if not 1970 < found.year < 9999:
                return None
            return found if found.tzinfo else found.replace(tzinfo=UTC)
    return None


def _mail_date(written: str) -> datetime:
    written = _WEEKDAY.sub("", written)
    if ":" not in written:
        written += " 00:00"
    return parsedate_to_datetime(re.sub(r"(?:GMT|UTC)?([+-]\d\d):?(\d\d)$", r"\1\2", written))


def _year_first(written: str) -> datetime:
    if not (found := _YEAR_FIRST.match(written)):
        raise ValueError(written)
    year, month, day, hour, minute, second = (int(part or 0) for part in found.groups())
    return datetime(year, month, day, hour, minute, second, tzinfo=UTC)


def text_of(record: Record, *names: str) -> str:
    """The first of these fields that holds text or a whole number."""
    for name in names:
        value = record.get(name)
        if type(value) in (str, int) and str(value).strip():
            return str(value)
    return ""


def record_of(value: object) -> Record:
    return value if isinstance(value, Mapping) else {}


def records_of(value: object) -> list[Record]:
    return [item for item in value if isinstance(item, Mapping)] if isinstance(value, list) else []
