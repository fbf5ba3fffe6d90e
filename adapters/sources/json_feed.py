"""JSON Feed 1 and 1.1."""

from adapters.sources.entries import (
    MAX_ENTRIES,
    MAX_MARKUP_CHARACTERS,
    TOO_MANY_ENTRIES,
    Feed,
    entry,
    link_base,
)
from adapters.web.fields import Record, moment, records_of, text_of, web_link
from adapters.web.markup import markup_text, paragraphs, unescape
from core.feed.reading import Entry


def is_json_feed(document: Record) -> bool:
    named = "jsonfeed.org" in text_of(document, "version")
    return named or ("title" in document and isinstance(document.get("items"), list))


def read_json_feed(document: Record, url: str) -> Feed:
    base = link_base(url, site=document.get("home_page_url"), own=document.get("feed_url"))
    items = records_of(document.get("items"))
    return Feed(
        title=unescape(text_of(document, "title")),
        entries=tuple(_entry(item, base) for item in items[:MAX_ENTRIES]),
        notes=(TOO_MANY_ENTRIES,) if len(items) > MAX_ENTRIES else (),
    )


def _entry(item: Record, base: str) -> Entry:
    markup = text_of(item, "content_html")[:MAX_MARKUP_CHARACTERS]
    plain = text_of(item, "content_text", "summary")[:MAX_MARKUP_CHARACTERS]
    return entry(
        title=unescape(text_of(item, "title")),
        text=markup_text(markup) or paragraphs(plain),
        url=web_link(text_of(item, "url", "external_url"), base) or web_link(item.get("id")),
        guid=text_of(item, "id"),
        published=moment(item.get("date_published")) or moment(item.get("date_modified")),
    )
