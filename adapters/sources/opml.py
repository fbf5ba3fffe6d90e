"""OPML: the list of subscriptions that feed readers export."""

import re
from urllib.parse import urlsplit

from adapters.sources.addresses import web_address
from adapters.sources.entries import source_name
from adapters.web.fields import Record, text_of
from core.errors import Problem
from core.feed.reading import Subscriptions
from core.text.plain import count

MAX_SUBSCRIPTIONS = 2_000

_HEAD = re.compile(r"<head\b.*?(?:</head\s*>|(?=<body\b|<outline\b)|\Z)", re.IGNORECASE | re.DOTALL)


def read_opml(xml: str) -> Subscriptions:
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
