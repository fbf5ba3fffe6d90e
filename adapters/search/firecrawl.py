"""Firecrawl's search API."""

from adapters.search.results import hits_from, search_failed
from adapters.web.fields import record_of, records_of, text_of
from adapters.web.services import call_service
from core.text.plain import shorten
from core.web import SearchHit

FIRECRAWL_URL = "https://api.firecrawl.dev"

_MOST_RESULTS = 100


class Firecrawl:
    name = "Firecrawl"

    def __init__(self, key: str, url: str = FIRECRAWL_URL) -> None:
        self._key = key
        self._url = url

    async def search(self, query: str, limit: int) -> list[SearchHit]:
        reply = await call_service(
            self.name,
            f"{self._url.rstrip('/')}/v2/search",
            headers={"Authorization": f"Bearer {self._key}"},
            json={"query": query, "limit": min(limit, _MOST_RESULTS)},
        )
        if reply.status == 401:
            raise search_failed("Firecrawl does not accept the key.", "Check FIRECRAWL_API_KEY.")
        if reply.status == 402:
            raise search_failed("The Firecrawl account has no credits left.", "Check its plan.")
        reply.require_success(self.name)
        found = record_of(reply.json())
        if found.get("success") is not True:  # It says so with HTTP 200 too.
            error = shorten(text_of(found, "error").replace(self._key, "[key]"), 200).rstrip(".")
            raise search_failed(f"Firecrawl could not search: {error or 'it sent no results'}.")
        results = records_of(record_of(found.get("data")).get("web"))
        return hits_from(results, url="url", snippet="description")[:limit]
