"""RSS and Atom, read by feedparser."""

import io
import re
from itertools import islice

from adapters.sources.entries import (
    MAX_ENTRIES,
    MAX_MARKUP_CHARACTERS,
    TOO_MANY_ENTRIES,
    Feed,
    entry,
    link_base,
)
from adapters.web.fields import Record, moment, record_of, records_of, text_of, web_link
from adapters.web.markup import markup_line, markup_text, paragraphs, unescape
from core.feed.reading import Entry

_ENTRY_START = re.compile(r"<(?:item|entry)[\s/>]")
# What arXiv, WordPress and Reddit wrap around every item's own words.
_BOILERPLATE = re.compile(
    r"\AarXiv:\S+ Announce Type: \S+\s+Abstract:\s*"
    r"|^The post .{1,500} (?:appeared first|first appeared) on .{1,200}\Z"
    r"|submitted by /u/\S+(?: to r/\S+)?\s+\[link\] \[comments\]\Z",
    re.MULTILINE,
)
# bioRxiv and medRxiv leave their typesetter's list marks in abstracts.
_LIST_MARKS = re.compile(r"(?:(?:(?<=\.)n)?C_LI|O_LI)+")


def read_xml_feed(xml: str, url: str) -> Feed:
    """`xml` is mended, and starts at its root. `url` is where it was fetched, or empty."""
    import feedparser

    surplus = next(islice(_ENTRY_START.finditer(xml), MAX_ENTRIES, None), None)
    parsed = feedparser.parse(
        # A stream, since feedparser opens anything else that could be a URL or a file name.
        io.BytesIO((xml[: surplus.start()] if surplus else xml).encode()),
        # The markup only ever becomes plain text, and these two cost more than the parsing.
        sanitize_html=False,
        resolve_relative_uris=False,
    )
    base = link_base(url, site=parsed.feed.get("link"), own=_link(parsed.feed, "self"))
    # feedparser names OpenSearch's element by whatever prefix the feed gave it.
    total = text_of(parsed.feed, *(name for name in parsed.feed if name.endswith("totalresults")))
    return Feed(
        title=_title(parsed.feed),
        entries=tuple(_entry(item, base) for item in parsed.entries),
        notes=(TOO_MANY_ENTRIES,) if surplus else (),
        total_results=int(total) if re.fullmatch(r"\d{1,12}", total) else None,
    )


def _entry(item: Record, base: str) -> Entry:
    dates = (moment(item[name]) for name in ("published", "created", "updated") if name in item)
    return entry(
        title=_title(item),
        text=_unwrapped(_text(item)),
        url=_url(item, base),
        guid=text_of(item, "id"),
        published=next(filter(None, dates), None),
    )


def _unwrapped(text: str) -> str:
    if "O_LI" in text and "C_LI" in text:
        text = paragraphs(_LIST_MARKS.sub("\n\n", text))
    return _BOILERPLATE.sub("", text).strip()


def _title(item: Record) -> str:
    title = text_of(item, "title")[:MAX_MARKUP_CHARACTERS]
    return markup_line(title) if _is_html(record_of(item.get("title_detail"))) else unescape(title)


def _text(item: Record) -> str:
    """The longest that is offered: a summary is often only the start of the content."""
    summary = item.get("summary_detail") or {"value": item.get("summary"), "type": "text/html"}
    return max(map(_plain, [summary, *records_of(item.get("content"))]), key=len)


def _plain(content: Record) -> str:
    value = text_of(content, "value")[:MAX_MARKUP_CHARACTERS]
    if _is_html(content) or "</" in value:  # Many publishers send HTML and call it text.
        return markup_text(value)
    return paragraphs(unescape(value))


def _is_html(content: Record) -> bool:
    return "html" in text_of(content, "type")


def _url(item: Record, base: str) -> str | None:
    if written := _link(item, "alternate"):
        return web_link(written, base)
    # Here feedparser's `link` is a guid that claims to be one: only an absolute one is believed.
    return web_link(item.get("link")) or web_link(_link(item, "enclosure"), base)


def _link(item: Record, relation: str) -> str | None:
    links = [
        link
        for link in records_of(item.get("links"))
        if link.get("rel") == relation and link.get("href")
    ]
    return text_of(max(links, key=_is_html), "href") if links else None
