"""A web search, followed like a feed."""

from adapters.sources.addresses import bad_source
from adapters.sources.entries import entry, source_name
from adapters.sources.feeds import Cursor, Reading
from core.feed.reading import Listing
from core.web import WebSearch

RESULTS = 20


class Searches:
    def __init__(self, search: WebSearch) -> None:
        self._search = search

    def spell(self, query: str) -> str:
        if not query:
            raise bad_source("search: needs words to search for.")
        return query

    def rest_seconds(self, query: str) -> float:
        return 3_600  # Searches cost money or goodwill, and their results change slowly.

    async def read(self, query: str, cursor: Cursor) -> Reading:
        hits = await self._search.search(query, RESULTS)
        return Listing(
            address=f"search:{query}",
            name=source_name(f"Search: {query}"),
            entries=tuple(
                entry(title=hit.title, text=hit.snippet, url=hit.url, published=hit.published)
                for hit in hits
            ),
        )
