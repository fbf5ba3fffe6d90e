"""Tavily's search API."""

from adapters.search.account import Account
from adapters.search.results import hits_from, results_in
from adapters.web.services import call_service
from core.web import SearchHit

TAVILY_URL = "https://api.tavily.com"

_MOST_RESULTS = 20


class Tavily:
    name = "Tavily"

    def __init__(self, key: str, url: str = TAVILY_URL) -> None:
        self._account = Account(self.name, "TAVILY_API_KEY", key)
        self._url = url

    async def search(self, query: str, limit: int) -> list[SearchHit]:
        reply = await call_service(
            self.name,
            f"{self._url.rstrip('/')}/search",
            headers={"Authorization": f"Bearer {self._account.key}"},
            json={
                "query": query,
                "max_results": min(limit, _MOST_RESULTS),
                "search_depth": "basic",
            },
        )
        results = results_in(self._account.answer_in(reply), self.name)
        return hits_from(results, url="url", snippet="content", date="published_date")[:limit]
