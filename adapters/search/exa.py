"""Exa's search API."""

from adapters.search.results import hits_from, search_failed
from adapters.web.fields import Record, record_of, records_of, text_of
from adapters.web.services import call_service
from core.web import SearchHit

EXA_URL = "https://api.exa.ai"

_MOST_RESULTS = 100


class Exa:
    name = "Exa"

    def __init__(self, key: str, url: str = EXA_URL) -> None:
        self._key = key
        self._url = url

    async def search(self, query: str, limit: int) -> list[SearchHit]:
        reply = await call_service(
            self.name,
            f"{self._url.rstrip('/')}/search",
            headers={"x-api-key": self._key},
            json={
                "query": query,
                "numResults": min(limit, _MOST_RESULTS),
                "type": "auto",
                "contents": {"highlights": True},
            },
        )
        if reply.status == 401:
            raise search_failed("Exa does not accept the key.", "Check EXA_API_KEY.")
        if reply.status == 402:
            raise search_failed("The Exa account has no credits left.", "Check its plan.")
        reply.require_success(self.name)
        results = record_of(reply.json()).get("results")
        if not isinstance(results, list):
            raise search_failed("Exa sent no list of results.")
        found = ({**result, "text": _snippet(result)} for result in records_of(results))
        return hits_from(found, url="url", snippet="text", date="publishedDate")[:limit]


def _snippet(result: Record) -> str:
    highlights = result.get("highlights")
    if highlights and isinstance(highlights, list):
        return " … ".join(map(str, highlights))
    return text_of(result, "text")
