"""Google's results, through SerpAPI."""

from adapters.search.results import hits_from, search_failed
from adapters.web.fields import record_of, records_of, text_of
from adapters.web.services import call_service
from core.text.plain import shorten
from core.web import SearchHit

SERPAPI_URL = "https://serpapi.com"


class SerpApi:
    name = "SerpAPI"

    def __init__(self, key: str, url: str = SERPAPI_URL) -> None:
        self._key = key
        self._url = url

    async def search(self, query: str, limit: int) -> list[SearchHit]:
        reply = await call_service(
            self.name,
            f"{self._url.rstrip('/')}/search",
            query={"engine": "google", "q": query, "num": limit, "api_key": self._key},
        )
        found = record_of(reply.json())
        error = shorten(text_of(found, "error").replace(self._key, "[key]"), 200).rstrip(".")
        if reply.status == 401:
            raise search_failed("SerpAPI does not accept the key.", "Check SERPAPI_API_KEY.")
        if reply.status == 429 and "run out" in error:
            raise search_failed("The SerpAPI account has no searches left.", "Check its plan.")
        reply.require_success(self.name)
        # A search that found nothing is a success that also carries an `error`.
        succeeded = record_of(found.get("search_metadata")).get("status") == "Success"
        if not succeeded and "organic_results" not in found:
            cause = f"SerpAPI could not search: {error or 'it sent no results'}."
            raise search_failed(cause, "Check its account, or try again later.")
        results = records_of(found.get("organic_results"))
        return hits_from(results, url="link", snippet="snippet", date="date")[:limit]
