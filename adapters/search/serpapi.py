"""Google's results, through SerpAPI."""

from adapters.search.account import Account
from adapters.search.results import hits_from
from adapters.web.fields import record_of, records_of
from adapters.web.services import call_service
from core.web import SearchHit

SERPAPI_URL = "https://serpapi.com"


class SerpApi:
    name = "SerpAPI"

    def __init__(self, key: str, url: str = SERPAPI_URL) -> None:
        self._account = Account(self.name, "SERPAPI_API_KEY", key)
        self._url = url

    async def search(self, query: str, limit: int) -> list[SearchHit]:
        reply = await call_service(
            self.name,
            f"{self._url.rstrip('/')}/search",
            # No `num`: Google gives about ten results, whatever is asked for.
            query={"engine": "google", "q": query, "api_key": self._account.key},
        )
        answer = self._account.answer_in(reply)
        # A search that found nothing is a success that also carries an `error`.
        succeeded = record_of(answer.get("search_metadata")).get("status") == "Success"
        if not succeeded and "organic_results" not in answer:
            raise self._account.failure(answer)
        results = records_of(answer.get("organic_results"))
        return hits_from(results, url="link", snippet="snippet", date="date")[:limit]
