"""The newest Hacker News stories for a query, through Algolia's API."""

import re
from urllib.parse import urlencode

from adapters.sources.addresses import bad_source
from adapters.sources.entries import MAX_MARKUP_CHARACTERS, entry, source_name
from adapters.sources.feeds import Cursor, Reading
from adapters.sources.pacing import PacedService
from adapters.sources.paging import Page, catch_up
from adapters.web.fetcher import Fetcher
from adapters.web.fields import Record, moment, record_of, records_of, text_of, web_link
from adapters.web.markup import markup_text
from core.errors import Problem
from core.feed.reading import Entry, Listing
from core.web import Pacer

PAGE_SIZE = 100
MOST_STORIES = 1_000  # Algolia gives no more for one query.

_POINTS = re.compile(r"\bpoints>(=?)(\d+)\b")


class HackerNews:
    def __init__(self, fetcher: Fetcher, pacer: Pacer, *, url: str) -> None:
        self._service = PacedService("Hacker News", fetcher, pacer, interval_seconds=0.4)
        self._url = url

    def spell(self, query: str) -> str:
        if not query:
            raise bad_source("hn: needs words to search for.")
        return query.lower()

    def rest_seconds(self, query: str) -> float:
        return 60

    async def read(self, query: str, cursor: Cursor) -> Reading:
        listing = Listing(
            address=f"hn:{query}", name=source_name(f"Hacker News: {query}"), entries=()
        )
        first = await self._page(query, 0)
        return await catch_up(listing, first, lambda pages, _: self._page(query, pages), cursor)

    async def _page(self, query: str, number: int) -> Page:
        # Algolia refuses `points` in numericFilters, although its manual lists it. Stories earn
        # their points long after they are posted, so all that it gives are sifted each time.
        least = _least_points(query)
        asked = {
            "query": " ".join(_POINTS.sub("", query).split()),
            "tags": "story",
            "typoTolerance": "false",  # Or "rust" also finds "trust" and "just".
            "hitsPerPage": MOST_STORIES if least else PAGE_SIZE,
            "page": number,
        }
        reply = await self._service.get(f"{self._url}/search_by_date?{urlencode(asked)}")
        reply.require_success("Hacker News")
        found = record_of(reply.json())
        if "hits" not in found or (not found["hits"] and found.get("message")):
            raise Problem("bad_reply", "Hacker News sent no list of stories.", "Try again later.")
        pages = found.get("nbPages")
        has_more = isinstance(pages, int) and number + 1 < pages
        stories = (hit for hit in records_of(found["hits"]) if _points(hit) >= least)
        return Page(list(map(_entry, stories)), has_more)


def _least_points(query: str) -> int:
    bounds = (int(number) + (not equal) for equal, number in _POINTS.findall(query))
    return max(bounds, default=0)


def _points(hit: Record) -> int:
    return max(points, 0) if isinstance(points := hit.get("points"), int) else 0


def _entry(hit: Record) -> Entry:
    discussion = f"https://news.ycombinator.com/item?{urlencode({'id': text_of(hit, 'objectID')})}"
    return entry(
        title=text_of(hit, "title", "story_title"),
        text=markup_text(text_of(hit, "story_text", "comment_text")[:MAX_MARKUP_CHARACTERS]),
        url=web_link(hit.get("url")) or discussion,
        guid=discussion,
        published=moment(hit.get("created_at")),
    )
