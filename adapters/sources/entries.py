"""What every kind of source is read into, and the limits that its entries keep to."""

from dataclasses import dataclass
from datetime import datetime
from urllib.parse import urlsplit

from adapters.web.fields import web_link
from core.feed.reading import Entry
from core.text.plain import one_line, shorten

MAX_ENTRIES = 5_000
MAX_NAME_CHARACTERS = 120
MAX_TITLE_CHARACTERS = 500
MAX_TEXT_CHARACTERS = 20_000
MAX_MARKUP_CHARACTERS = 10 * MAX_TEXT_CHARACTERS
TOO_MANY_ENTRIES = f"Only the first {MAX_ENTRIES:,} items were read."


@dataclass(frozen=True, slots=True)
class Feed:
    title: str
    entries: tuple[Entry, ...]
    notes: tuple[str, ...] = ()
    total_results: int | None = None  # Where the feed is one page of a search.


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


def link_base(url: str, *, site: object, own: object) -> str:
    """What relative links start from: the feed's address, unless another host serves its site."""
    url = url or web_link(own) or ""
    home = web_link(site, url)
    return home if home and urlsplit(home).netloc != urlsplit(url).netloc else url


def source_name(name: str) -> str:
    return shorten(name, MAX_NAME_CHARACTERS)
