"""The limits that the entries of every kind of source keep to."""

from datetime import datetime

from core.feed.reading import Entry
from core.text.plain import one_line, shorten

MAX_ENTRIES = 5_000
MAX_NAME_CHARACTERS = 120
MAX_TITLE_CHARACTERS = 500
MAX_TEXT_CHARACTERS = 20_000
MAX_MARKUP_CHARACTERS = 10 * MAX_TEXT_CHARACTERS
TOO_MANY_ENTRIES = f"Only the first {MAX_ENTRIES:,} items were read."


def entry(
    *, title: str, text: str, url: str | None, guid: str = "", published: datetime | None = None
) -> Entry:
    if len(text) > MAX_TEXT_CHARACTERS:
        text = text[:MAX_TEXT_CHARACTERS].rsplit(maxsplit=1)[0]
    return Entry(
        title=shorten(title, MAX_TITLE_CHARACTERS),
        text=text,
        url=url,
        guid=one_line(guid) or None,
        published=published,
    )


def source_name(name: str) -> str:
    return shorten(name, MAX_NAME_CHARACTERS)
