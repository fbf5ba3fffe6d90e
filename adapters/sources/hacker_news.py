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

_POINTS = re.compile(r"\bpoints>=?\d+\b")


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
        asked = {
            "query": " ".join(_POINTS.sub("", query).split()),
            "tags": "story",
            "typoTolerance": "false",  # Or "rust" also finds "trust" and "just".
            "hitsPerPage": PAGE_SIZE,
            "page": number,
        }
        if points := _POINTS.findall(query):
            asked["numericFilters"] = ",".join(points)
        reply = await self._service.get(f"{self._url}/search_by_date?{urlencode(asked)}")
        reply.require_success("Hacker News")
        found = record_of(reply.json())
        if "hits" not in found or (not found["hits"] and found.get("message")):
            raise Problem("bad_reply", "Hacker News sent no list of stories.", "Try again later.")
        pages = found.get("nbPages")
        has_more = isinstance(pages, int) and number + 1 < pages
        return Page([_entry(hit) for hit in records_of(found["hits"])], has_more)


def _entry(hit: Record) -> Entry:
    discussion = f"https://news.ycombinator.com/item?{urlencode({'id': text_of(hit, 'objectID')})}"
    return entry(
        title=text_of(hit, "title", "story_title"),
        text=markup_text(text_of(hit, "story_text", "comment_text")[:MAX_MARKUP_CHARACTERS]),
        url=web_link(hit.get("url")) or discussion,
        guid=discussion,
        published=moment(hit.get("created_at")),
    )
