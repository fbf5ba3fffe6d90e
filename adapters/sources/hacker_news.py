"""The newest Hacker News stories for a query, through Algolia's API."""

import re
from urllib.parse import urlencode

from adapters.files.formats.html import fragment_blocks
from adapters.sources.entries import MAX_MARKUP_CHARACTERS, entry
from adapters.sources.feeds import Cursor, PacedService, Page, catch_up
from adapters.web.replies import Record, moment, record_of, records_of, text_of, web_link
from core.base.errors import Problem
from core.base.outside.sources import FeedEntry, Listing

PAGE_SIZE = 100
MOST_STORIES = 1_000  # Algolia gives no more for one query.

_POINTS = re.compile(r"\bpoints>(=?)(\d+)\b")


async def read(service: PacedService, url: str, query: str, cursor: Cursor) -> Listing:
    # Algolia refuses `points` in numericFilters, although its manual lists it. Stories earn their
    # points long after they are posted, so all that it gives are sifted each time.
    least = max((int(number) + (not equal) for equal, number in _POINTS.findall(query)), default=0)
    asked = {
        "query": " ".join(_POINTS.sub("", query).split()),
        "tags": "story",
        "typoTolerance": "false",  # Or "rust" also finds "trust" and "just".
        "hitsPerPage": MOST_STORIES if least else PAGE_SIZE,
    }

    async def page(number: int, _: int = 0) -> Page:
        reply = await service.get(f"{url}/search_by_date?{urlencode(asked)}&page={number}")
        reply.require_success("Hacker News")
        found = record_of(reply.json())
        if "hits" not in found or (not found["hits"] and found.get("message")):
            raise Problem("bad_reply", "Hacker News sent no list of stories.", "Try again later.")
        stories = [
            _entry(hit) for hit in records_of(found["hits"]) if _count(hit, "points") >= least
        ]
        return stories, number + 1 < _count(found, "nbPages")

    listing = Listing(address=f"hn:{query}", name=f"Hacker News: {query}")
    return await catch_up(listing, await page(0), page, cursor)


def _count(record: Record, name: str) -> int:
    return max(number, 0) if isinstance(number := record.get(name), int) else 0


def _entry(hit: Record) -> FeedEntry:
    discussion = f"https://news.ycombinator.com/item?{urlencode({'id': text_of(hit, 'objectID')})}"
    return entry(
        title=text_of(hit, "title", "story_title"),
        blocks=fragment_blocks(text_of(hit, "story_text", "comment_text")[:MAX_MARKUP_CHARACTERS]),
        url=web_link(hit.get("url")) or discussion,
        guid=discussion,
        published=moment(hit.get("created_at")),
    )
