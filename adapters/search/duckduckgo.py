"""DuckDuckGo's results page, read by ddgs. It needs no key, and promises nothing."""

import asyncio

from adapters.search.results import hits_from, search_failed
from core.web import SearchHit

DUCKDUCKGO_URL = "https://html.duckduckgo.com/html/"

_TIMEOUT_SECONDS = 10
_REMEDY = "Try again later, or set a search provider, such as SEARXNG_URL or TAVILY_API_KEY."


class DuckDuckGo:
    name = "DuckDuckGo"

    def __init__(self, url: str = DUCKDUCKGO_URL) -> None:
        self._url = url
        self._one_at_a_time = asyncio.Lock()  # A burst is what gets an address blocked.

    async def search(self, query: str, limit: int) -> list[SearchHit]:
        async with self._one_at_a_time:
            return (await asyncio.to_thread(self._search, query))[:limit]

    def _search(self, query: str) -> list[SearchHit]:
        # DDGS().text() gives one error for "blocked" and "nothing found", and by default sends the
        # query to other engines too. Its DuckDuckGo engine alone has neither fault.
        from ddgs.engines.duckduckgo import Duckduckgo
        from ddgs.exceptions import DDGSException

        from adapters.web.transport import proxy_for, web_url

        try:
            engine = Duckduckgo(proxy=proxy_for(web_url(self._url)), timeout=_TIMEOUT_SECONDS)
            form = engine.build_payload(
                query, region="wt-wt", safesearch="moderate", timelimit=None
            )
            page = (engine.request("POST", self._url, data=form) or "").strip()
        except DDGSException:
            raise search_failed("DuckDuckGo could not be reached.", _REMEDY) from None
        results = engine.post_extract_results(engine.extract_results(page)) if page else []
        hits = hits_from(map(vars, results), url="href", snippet="body")
        if not hits and "no-result" not in page:
            raise search_failed(
                "DuckDuckGo turned the search away, as it often does to bots.", _REMEDY
            )
        return hits
