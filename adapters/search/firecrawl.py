"""Firecrawl's search API."""

from adapters.search.account import Account
from adapters.search.results import hits_from
from adapters.web.fields import record_of, records_of
from adapters.web.services import call_service
from core.web import SearchHit

FIRECRAWL_URL = "https://api.firecrawl.dev"

_MOST_RESULTS = 100


class Firecrawl:
    name = "Firecrawl"

    def __init__(self, key: str, url: str = FIRECRAWL_URL) -> None:
        self._account = Account(self.name, "FIRECRAWL_API_KEY", key)
        self._url = url

    async def search(self, query: str, limit: int) -> list[SearchHit]:
        reply = await call_service(
            self.name,
            f"{self._url.rstrip('/')}/v2/search",
            headers={"Authorization": f"Bearer {self._account.key}"},
            json={"query": query, "limit": min(limit, _MOST_RESULTS)},
        )
        answer = self._account.answer_in(reply)
        if answer.get("success") is not True:  # It says so with HTTP 200 too.
            raise self._account.failure(answer)
        results = records_of(record_of(answer.get("data")).get("web"))
        return hits_from(results, url="url", snippet="description")[:limit]
