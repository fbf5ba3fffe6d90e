"""Tavily's search API."""

from adapters.search.results import hits_from, search_failed
from adapters.web.fields import record_of, records_of
from adapters.web.services import call_service
from core.web import SearchHit

TAVILY_URL = "https://api.tavily.com"

_MOST_RESULTS = 20


class Tavily:
    name = "Tavily"

    def __init__(self, key: str, url: str = TAVILY_URL) -> None:
        self._key = key
        self._url = url

    async def search(self, query: str, limit: int) -> list[SearchHit]:
        reply = await call_service(
            self.name,
            f"{self._url.rstrip('/')}/search",
            headers={"Authorization": f"Bearer {self._key}"},
            json={
                "query": query,
                "max_results": min(limit, _MOST_RESULTS),
                "search_depth": "basic",
            },
        )
        if reply.status == 401:
            raise search_failed("Tavily does not accept the key.", "Check TAVILY_API_KEY.")
        if reply.status in (403, 432, 433):
            cause = f"Tavily refused the search (HTTP {reply.status})."
            raise search_failed(cause, "Check the plan and the spending limit of its account.")
        if reply.status == 400:
            raise search_failed("Tavily does not accept that query.", "Word it more simply.")
        reply.require_success(self.name)
        results = record_of(reply.json()).get("results")
        if not isinstance(results, list):
            raise search_failed("Tavily sent no list of results.")
        hits = hits_from(records_of(results), url="url", snippet="content", date="published_date")
        return hits[:limit]
