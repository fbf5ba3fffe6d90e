"""Telling what a reply or a file holds from its content, whatever its name or type says."""

import asyncio
import html
import io
import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from html.entities import html5
from itertools import islice
from urllib.parse import urlsplit

from adapters.files.formats.html import fragment_blocks, fragment_line, text_blocks
from adapters.sources.entries import (
    MAX_ENTRIES,
    MAX_MARKUP_CHARACTERS,
    TOO_MANY_ENTRIES,
    entry,
    source_name,
    web_address,
)
from adapters.web.decoding import decode, unescape
from adapters.web.replies import (
    Record,
    moment,
    record_of,
    records_of,
    text_of,
    unknown_zone,
    web_link,
)
from core.base.errors import Problem
from core.base.outside.documents import Block
from core.base.outside.sources import FeedEntry, Listing, Subscriptions
from core.base.text.plain import count

MAX_FEED_BYTES = 16 * 2**20
MAX_TAGS = 1_000_000  # Parsing time follows the number of tags, not of bytes.

_ENTRY_END = re.compile(r"</(?:item|entry)\s*>|xmlUrl=")
# Parsing holds the GIL: more threads would finish no sooner, and would starve the event loop.
_PARSING = ThreadPoolExecutor(1, thread_name_prefix="feeds")

Content = Listing | Subscriptions | str  # Text is no feed. If it is a page, it may point to one.


async def parse(body: bytes, *, url: str = "", charset: str | None = None) -> Content:
    """Raises Problem for a feed or list that is empty, cut off or damaged."""
    return await asyncio.get_running_loop().run_in_executor(_PARSING, _parse, body, url, charset)


def _parse(body: bytes, url: str, charset: str | None) -> Content:
    doubts: list[str] = []
    content = _content(decode(body, charset, doubts.append).lstrip("\ufeff \t\r\n"), url)
    if isinstance(content, str):
        return content
    return replace(content, notes=(*content.notes, *(f"In it, {doubt}" for doubt in doubts)))


def _content(text: str, url: str) -> Content:
    if not text:
        raise Problem("bad_feed", f"The {'reply' if url else 'file'} is empty.", _remedy(url))
    if text.startswith("{"):
        return _read_json(text, url)
    # The outermost element, past whatever a server printed before it.
    roots = ((m["name"], m.start()) for m in _ROOT.finditer(text, 0, _LONGEST_PROLOG) if m["name"])
    root, start = next(roots, ("html", 0))
    kind = root.rpartition(":")[2].lower()
    if kind in ("html", "body") or (kind == "rdf" and "channel" not in text):
        return text
    if text.count("<") > MAX_TAGS:
        raise Problem("too_large", f"It has more than {MAX_TAGS:,} tags.", "Use a smaller feed.")
    xml = _mend(_whole_element(text[start:], root, url))
    try:
        return _read_opml(xml) if kind == "opml" else _read_xml_feed(xml, url)
    except (ValueError, LookupError, AttributeError, TypeError, AssertionError) as error:
        # Both parsers promise to take anything, and both trip over some misplaced elements.
        raise Problem("bad_feed", "Its XML is too damaged to read.", _remedy(url)) from error


def _whole_element(xml: str, root: str, url: str) -> str:
    """Without what caches and servers print after the end."""
    ends = list(re.finditer(rf"</{root}\s*>|\A<{root}[^<>]*/>", xml, re.IGNORECASE))
    if ends:
        return xml[: ends[-1].end()]
    whole = len(_ENTRY_END.findall(xml))
    where = f"after {count(whole, 'item')}" if whole else "before its first item"
    what = "OPML file" if root.lower() == "opml" else "feed"
    raise Problem("truncated_feed", f"The {what} is cut off {where}.", _remedy(url))


def _remedy(url: str) -> str:
    return "Try again later, or tell its publisher." if url else "Download or export it again."


def _link_base(url: str, *, site: object, own: object) -> str:
    """What relative links start from: the feed's address, unless another host serves its site."""
    url = url or web_link(own) or ""
    home = web_link(site, url)
    return home if home and urlsplit(home).netloc != urlsplit(url).netloc else url


def _read_json(text: str, url: str) -> Content:
    try:
        feed = record_of(json.JSONDecoder(strict=False).raw_decode(text)[0])
    except (ValueError, RecursionError) as error:
        line = f" at line {error.lineno:,}" if isinstance(error, json.JSONDecodeError) else ""
        raise Problem("bad_feed", f"Its JSON is cut off or damaged{line}.", _remedy(url)) from error
    looks_like_one = "title" in feed and isinstance(feed.get("items"), list)
    if not (looks_like_one or "jsonfeed.org" in text_of(feed, "version")):
        return text
    base = _link_base(url, site=feed.get("home_page_url"), own=feed.get("feed_url"))
    items = records_of(feed.get("items"))
    return Listing(
        address=url,
        name=unescape(text_of(feed, "title")),
        entries=tuple(_json_entry(item, base) for item in items[:MAX_ENTRIES]),
        notes=(TOO_MANY_ENTRIES,) if len(items) > MAX_ENTRIES else (),
    )


def _json_entry(item: Record, base: str) -> FeedEntry:
    markup = text_of(item, "content_html")[:MAX_MARKUP_CHARACTERS]
    plain = text_of(item, "content_text", "summary")[:MAX_MARKUP_CHARACTERS]
    return entry(
        title=unescape(text_of(item, "title")),
        blocks=fragment_blocks(markup) or text_blocks(plain),
        url=web_link(text_of(item, "url", "external_url"), base) or web_link(item.get("id")),
        guid=text_of(item, "id"),
        published=moment(item.get("date_published")) or moment(item.get("date_modified")),
    )


_ROOT = re.compile(
    r"<!--.*?(?:-->|\Z)|<(?P<name>(?:\w{1,20}:)?(?:rss|feed|rdf|opml|html|body))(?=[\s>/]|\Z)",
    re.IGNORECASE | re.DOTALL,
)
_LONGEST_PROLOG = 65_536
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_FAULT = re.compile(
    r"""(?P<verbatim><!\[CDATA\[.*?(?:\]\]>|\Z)|<!--.*?(?:-->|\Z))
    | <(?P<field>title|description|content:encoded)>
      (?P<raw>[^<]*+(?>(?:<(?!/?(?P=field)|!\[CDATA)[^<]*+)+))</(?P=field)>
    | (?P<unread></?)(?i:(?:[\w.:-]*[:_])?(?:author|creator|contributor|managingEditor|owner
      |publisher|webMaster|category|subject|keywords|tags))(?=[\s/>])
    | &(?!(?:amp|lt|gt|quot|apos);)(?P<entity>\#\d{1,7};|\#[xX][\da-fA-F]{1,6};|\w{1,32};)?
    | <(?![^\W\d]|[/?])""",
    re.DOTALL | re.VERBOSE,
)


def _mend(xml: str) -> str:
    """Escape stray `&` and `<`, and spell out HTML's entities.

    Any other entity becomes its own name as text, so none is ever expanded or fetched.
    """
    return _FAULT.sub(_mended, _FORBIDDEN.sub("", xml))


def _mended(fault: re.Match[str]) -> str:
    if fault["verbatim"]:
        return "" if fault[0].startswith("<!--") else fault[0]
    if field := fault["field"]:
        return f"<{field}>{_mend(fault['raw'].replace('<', '&lt;'))}</{field}>"
    if fault["unread"]:
        # feedparser takes quadratic time over people and categories: minutes for one long name.
        return f"{fault['unread']}unread"
    entity = fault["entity"]
    if entity and (entity.startswith("#") or entity in html5):
        return html.escape(_FORBIDDEN.sub("", html.unescape(fault[0])))
    return html.escape(fault[0])


MAX_SUBSCRIPTIONS = 2_000

_HEAD = re.compile(r"<head\b.*?(?:</head\s*>|(?=<body\b|<outline\b)|\Z)", re.IGNORECASE | re.DOTALL)


def _read_opml(xml: str) -> Subscriptions:
    import listparser

    # listparser reads it as HTML, which takes bytes for Latin-1 and lets a `<title/>` run on.
    parsed = listparser.parse(_HEAD.sub("", xml, count=1).encode("ascii", "xmlcharrefreplace"))
    feeds: dict[str, str] = {}
    left_out = list(parsed["lists"])
    for outline in (*parsed["feeds"], *parsed["opportunities"]):
        if address := web_address(outline["url"]):
            feeds.setdefault(address, _name(outline) or urlsplit(address).hostname or "")
        else:
            left_out.append(outline)
    notes = [_left_out(left_out)] if left_out else []
    if not feeds:
        cause = " ".join(["The OPML file lists no feed on the web.", *notes])
        raise Problem("empty_list", cause, "Export it again from your feed reader.")
    if len(feeds) > MAX_SUBSCRIPTIONS:
        notes.append(f"Only the first {MAX_SUBSCRIPTIONS:,} subscriptions were read.")
    return Subscriptions(feeds=tuple(feeds.items())[:MAX_SUBSCRIPTIONS], notes=tuple(notes))


def _name(outline: Record) -> str:
    return source_name(text_of(outline, "title"))


def _left_out(outlines: list[Record]) -> str:
    names = ", ".join(_name(outline) or "(no name)" for outline in outlines[:5])
    more = " and others" if len(outlines) > 5 else ""
    return (
        f"Left out {count(len(outlines), 'entry', 'entries')} with no http(s) feed: {names}{more}."
    )


_ENTRY_START = re.compile(r"<(?:item|entry)[\s/>]")
# What arXiv, WordPress and Reddit wrap around every item's own words.
_BOILERPLATE = re.compile(
    r"\AarXiv:\S+ Announce Type: \S+\s+Abstract:\s*"
    r"|^The post .{1,500} (?:appeared first|first appeared) on .{1,200}\Z"
    r"|(?:submitted by /u/\S+(?: to r/\S+)?\s*|\A)(?:\[link\] \[comments\])?\Z",
)
# bioRxiv and medRxiv leave their typesetter's list marks in abstracts.
_LIST_MARKS = re.compile(r"(?:(?:(?<=\.)n)?C_LI|O_LI)+")


def _read_xml_feed(xml: str, url: str) -> Listing:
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
    base = _link_base(url, site=parsed.feed.get("link"), own=_link(parsed.feed, "self"))
    zones = {unknown_zone(date) for item in parsed.entries for date in _dates(item)[:1]} - {""}
    unclear = [
        f"Times in {each} were read as UTC: that zone is not clear." for each in sorted(zones)
    ]
    return Listing(
        address=url,
        name=_title(parsed.feed),
        entries=tuple(_xml_entry(item, base) for item in parsed.entries),
        notes=(*[TOO_MANY_ENTRIES] * bool(surplus), *unclear[:3]),
    )


def _dates(item: Record) -> list[str]:
    return [item[name] for name in ("published", "created", "updated") if name in item]


def _xml_entry(item: Record, base: str) -> FeedEntry:
    return entry(
        title=_title(item),
        blocks=_unwrapped(_blocks(item)),
        url=_url(item, base),
        guid=text_of(item, "id"),
        published=next(filter(None, map(moment, _dates(item))), None),
    )


def _unwrapped(blocks: tuple[Block, ...]) -> list[Block]:
    own = list(blocks)
    for end in {0, len(own) - 2, len(own) - 1} & {*range(len(own))}:
        own[end] = replace(own[end], text=_BOILERPLATE.sub("", own[end].text).strip("\n").rstrip())
    return [block for block in own if block.text]


def _title(item: Record) -> str:
    title = text_of(item, "title")[:MAX_MARKUP_CHARACTERS]
    is_html = _is_html(record_of(item.get("title_detail"))) or "</" in title
    return fragment_line(title) if is_html else unescape(title)


def _blocks(item: Record) -> tuple[Block, ...]:
    """The longest that is offered: a summary is often only the start of the content."""
    summary = item.get("summary_detail") or {"value": item.get("summary"), "type": "text/html"}
    offered = map(_blocks_of, [summary, *records_of(item.get("content"))])
    return max(offered, key=lambda blocks: sum(len(block.text) for block in blocks))


def _blocks_of(content: Record) -> tuple[Block, ...]:
    value = text_of(content, "value")[:MAX_MARKUP_CHARACTERS]
    if "O_LI" in value and "C_LI" in value:
        value = _LIST_MARKS.sub("\n\n", value)
    if _is_html(content) or "</" in value:  # Many publishers send HTML and call it text.
        return fragment_blocks(value)
    return text_blocks(unescape(value))


def _is_html(content: Record) -> bool:
    return "html" in text_of(content, "type")


def _url(item: Record, base: str) -> str | None:
    if written := _link(item, "alternate"):
        return web_link(written, base)
    # Here feedparser's `link` is a guid that claims to be one: only an absolute one is believed.
    return web_link(item.get("link")) or web_link(_link(item, "enclosure"), base)


def _link(item: Record, relation: str) -> str | None:
    links = [each for each in records_of(item.get("links")) if each.get("rel") == relation]
    best = max((each for each in links if each.get("href")), key=_is_html, default=None)
    return text_of(best, "href") if best else None
