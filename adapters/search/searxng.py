"""The operator's own SearXNG."""

from urllib.parse import urlsplit, urlunsplit

from adapters.search.results import hits_from, results_in, search_failed
from adapters.web.fields import record_of, web_link
from adapters.web.replies import DEFAULT_PAUSE_SECONDS
from adapters.web.services import call_service
from core.errors import Throttled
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
        if reply.status == 429:
            cause = "SearXNG turned the search away (HTTP 429), as its limiter does to programs."
            advice = "Its operator can set `server.limiter` to false, or add the bot to `pass_ip`."
            raise Throttled(f"{cause} {advice}", reply.retry_after_seconds or DEFAULT_PAUSE_SECONDS)
        if reply.status >= 500:
            reply.require_success(self.name)
        if reply.status != 200:
            raise search_failed(f"SearXNG answered with HTTP {reply.status}.", _CHECK_URL)
        answer = record_of(reply.json())
        results = results_in(answer, self.name, _CHECK_URL)
        hits = hits_from(results, url="url", snippet="content", date="publishedDate")
        if not hits and answer.get("unresponsive_engines"):
            raise search_failed("SearXNG's search engines did not answer it.")
        return hits[:limit]

    def _endpoint(self) -> str:
        if not (url := web_link(self._url)):
            raise search_failed("SEARXNG_URL is not a web address.", _CHECK_URL)
        parts = urlsplit(url)
        path = parts.path.rstrip("/").removesuffix("/search")
        return urlunsplit(parts._replace(path=f"{path}/search"))
