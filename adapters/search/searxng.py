"""The operator's own SearXNG."""

from urllib.parse import urlsplit, urlunsplit

from adapters.search.results import hits_from, search_failed
from adapters.web.fields import record_of, records_of, web_link
from adapters.web.services import call_service
from core.web import SearchHit

_CHECK_URL = "Set SEARXNG_URL to the address of its start page, such as https://search.example.org."


class Searxng:
    name = "SearXNG"

    def __init__(self, url: str) -> None:
        self._url = url

    async def search(self, query: str, limit: int) -> list[SearchHit]:
        reply = await call_service(
            self.name, self._endpoint(), query={"q": query, "format": "json"}
        )
        if reply.status == 403:
            remedy = "Add `json` to `search.formats` in its settings.yml."
            raise search_failed("SearXNG refuses to answer in JSON (HTTP 403).", remedy)
        if reply.status == 429 or reply.status >= 500:
            reply.require_success(self.name)
        found = record_of(reply.json())
        if not isinstance(found.get("results"), list):
            raise search_failed(
                f"SearXNG sent no list of results (HTTP {reply.status}).", _CHECK_URL
            )
        hits = hits_from(
            records_of(found["results"]), url="url", snippet="content", date="publishedDate"
        )
        if not hits and found.get("unresponsive_engines"):
            raise search_failed("SearXNG's search engines did not answer it.")
        return hits[:limit]

    def _endpoint(self) -> str:
        if not (url := web_link(self._url)):
            raise search_failed("SEARXNG_URL is not a web address.", _CHECK_URL)
        parts = urlsplit(url)
        path = parts.path.rstrip("/").removesuffix("/search")
        return urlunsplit(parts._replace(path=f"{path}/search"))
