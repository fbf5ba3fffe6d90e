"""Exa's search API."""

from adapters.search.account import Account
from adapters.search.results import hits_from, results_in
from adapters.web.fields import Record, text_of
from adapters.web.services import call_service
from core.web import SearchHit

EXA_URL = "https://api.exa.ai"

_MOST_RESULTS = 100


class Exa:
    name = "Exa"

    def __init__(self, key: str, url: str = EXA_URL) -> None:
        self._account = Account(self.name, "EXA_API_KEY", key)
        self._url = url

    async def search(self, query: str, limit: int) -> list[SearchHit]:
        reply = await call_service(
            self.name,
            f"{self._url.rstrip('/')}/search",
            headers={"x-api-key": self._account.key},
            json={
                "query": query,
                "numResults": min(limit, _MOST_RESULTS),
                "type": "auto",
                "contents": {"highlights": True},
            },
        )
        results = results_in(self._account.answer_in(reply), self.name)
        found = ({**result, "text": _snippet(result)} for result in results)
        return hits_from(found, url="url", snippet="text", date="publishedDate")[:limit]


def _snippet(result: Record) -> str:
    highlights = result.get("highlights")
    if highlights and isinstance(highlights, list):
        return " … ".join(map(str, highlights))
    return text_of(result, "text")
