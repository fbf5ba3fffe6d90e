"""Telling what a reply or a file holds from its content, whatever its name or type says."""

import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from adapters.sources.entries import Feed
from adapters.sources.json_feed import is_json_feed, read_json_feed
from adapters.sources.mending import find_root, mend
from adapters.sources.opml import read_opml
from adapters.sources.xml_feed import read_xml_feed
from adapters.web.decoding import decode
from adapters.web.fields import record_of
from core.errors import Problem
from core.feed.reading import Subscriptions
from core.text.plain import count

MAX_FEED_BYTES = 16 * 2**20
MAX_TAGS = 1_000_000  # Parsing time follows the number of tags, not of bytes.

_ENTRY_END = re.compile(r"</(?:item|entry)\s*>|xmlUrl=")
# Parsing holds the GIL: more threads would finish no sooner, and would starve the event loop.
_PARSING = ThreadPoolExecutor(1, thread_name_prefix="feeds")


@dataclass(frozen=True, slots=True)
class OtherText:
    """No feed. If it is a web page, it may point to one."""

    text: str


Content = Feed | Subscriptions | OtherText


async def parse(body: bytes, *, url: str = "", charset: str | None = None) -> Content:
    """Raises Problem for a feed or list that is empty, cut off or damaged."""
    return await asyncio.get_running_loop().run_in_executor(_PARSING, _parse, body, url, charset)


def _parse(body: bytes, url: str, charset: str | None) -> Content:
    text = decode(body, charset).lstrip("\ufeff \t\r\n")
    if not text:
        raise Problem("bad_feed", f"The {'reply' if url else 'file'} is empty.", _remedy(url))
    if text.startswith("{"):
        return _parse_json(text, url)
    root, start = find_root(text) or ("html", 0)
    kind = root.rpartition(":")[2].lower()
    if kind in ("html", "body") or (kind == "rdf" and "channel" not in text):
        return OtherText(text)
    if text.count("<") > MAX_TAGS:
        raise Problem("too_large", f"It has more than {MAX_TAGS:,} tags.", "Use a smaller feed.")
    xml = mend(_whole_element(text[start:], root, url))
    try:
        return read_opml(xml) if kind == "opml" else read_xml_feed(xml, url)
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


def _parse_json(text: str, url: str) -> Content:
    try:
        document = record_of(json.JSONDecoder(strict=False).raw_decode(text)[0])
    except (ValueError, RecursionError) as error:
        line = f" at line {error.lineno:,}" if isinstance(error, json.JSONDecodeError) else ""
        raise Problem("bad_feed", f"Its JSON is cut off or damaged{line}.", _remedy(url)) from error
    return read_json_feed(document, url) if is_json_feed(document) else OtherText(text)


def _remedy(url: str) -> str:
    return "Try again later, or tell its publisher." if url else "Download or export it again."
