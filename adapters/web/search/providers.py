"""The search providers, each with its request, its reply and its refusals."""

import asyncio
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import urlsplit, urlunsplit

from adapters.web.decoding import unescape
from adapters.web.fetcher import call_service
from adapters.web.replies import (
    DEFAULT_PAUSE_SECONDS,
    Record,
    moment,
    record_of,
    records_of,
    text_of,
    web_link,
)
from core.base.errors import MASK, Problem, Throttled
from core.base.outside.web import Pacer, SearchHit
from core.base.text.plain import shorten

MAX_TITLE_CHARACTERS = 300
MAX_SNIPPET_CHARACTERS = 2_000


def _results_in(answer: Record, provider: str, remedy: str = "Try again later.") -> list[Record]:
    """A missing list is a failure, and never "nothing found"."""
    if not isinstance(answer.get("results"), list):
        raise search_failed(f"{provider} sent no list of results.", remedy)
    return records_of(answer["results"])


def _hits_from(
    results: Iterable[Record], *, url: str, snippet: str, date: str = ""
) -> list[SearchHit]:
    """The keywords name each field as the provider does. A result with no web link is dropped."""
    hits: dict[str, SearchHit] = {}
    for result in results:
        if (link := web_link(result.get(url))) and link not in hits:
            hits[link] = SearchHit(
                url=link,
                title=shorten(_plain(text_of(result, "title")), MAX_TITLE_CHARACTERS),
                snippet=shorten(_plain(text_of(result, snippet)), MAX_SNIPPET_CHARACTERS),
                published=moment(result.get(date)),
            )
    return list(hits.values())


def _plain(text: str) -> str:
    """Engines send text, with the words that matched marked."""
    return unescape(re.sub(r"</?(?:b|strong|em|mark|span)(?: class=[^<>]*)?>", "", text))


def search_failed(cause: str, remedy: str = "Try again later.") -> Problem:
    return Problem("search_failed", cause, remedy)


DUCKDUCKGO_URL = "https://html.duckduckgo.com/html/"
# It publishes no limit. Its users report blocks after bursts, and that they last about this long.
INTERVAL_SECONDS = 3.0
COOL_DOWN_SECONDS = 600.0

_TIMEOUT_SECONDS = 10
_REMEDY = "Try again later, or set a search provider, such as SEARXNG_URL or TAVILY_API_KEY."
_ADVICE = "A search provider, such as SEARXNG_URL or TAVILY_API_KEY, avoids that."
_REFUSALS = (202, 403, 418, 429)


class DuckDuckGo:
    """DuckDuckGo's results page, read by ddgs. It needs no key, and promises nothing."""

    name = "DuckDuckGo"

    def __init__(self, url: str, pacer: Pacer | None) -> None:
        self._url = url
        self._pacer = pacer
        self._queue = asyncio.Lock()  # The pacer turns a long queue away, so it forms here.

    async def search(self, query: str, limit: int) -> list[SearchHit]:
        await self._wait_turn()
        if (hits := await asyncio.to_thread(self._search, query)) is not None:
            return hits[:limit]
        if self._pacer:
            await self._pacer.hold(self.name, COOL_DOWN_SECONDS)
        cause = "DuckDuckGo turned the search away, as it often does to bots."
        raise Throttled(f"{cause} {_ADVICE}", COOL_DOWN_SECONDS)

    async def _wait_turn(self) -> None:
        try:
            async with self._queue:
                if self._pacer:
                    await self._pacer.wait_turn(self.name, INTERVAL_SECONDS)
        except Throttled as held:
            raise Throttled(f"{held.cause} {_ADVICE}", held.retry_after_seconds) from None

    def _search(self, query: str) -> list[SearchHit] | None:
        """None if it was turned away."""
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
            reply = engine.http_client.request("POST", self._url, data=form)
        except DDGSException:
            raise search_failed("DuckDuckGo could not be reached.", _REMEDY) from None
        if reply.status_code in _REFUSALS:
            return None
        if reply.status_code != 200:
            raise search_failed(f"DuckDuckGo answered with HTTP {reply.status_code}.", _REMEDY)
        page = reply.text.strip()
        results = engine.post_extract_results(engine.extract_results(page)) if page else []
        hits = _hits_from(map(vars, results), url="href", snippet="body")
        return hits if hits or "no-result" in page else None


_CHECK_URL = "Set SEARXNG_URL to the address of its start page, such as https://search.example.org."


class Searxng:
    """The operator's own SearXNG."""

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
        results = _results_in(answer, self.name, _CHECK_URL)
        hits = _hits_from(results, url="url", snippet="content", date="publishedDate")
        if not hits and answer.get("unresponsive_engines"):
            raise search_failed("SearXNG's search engines did not answer it.")
        return hits[:limit]

    def _endpoint(self) -> str:
        if not (url := web_link(self._url)):
            raise search_failed("SEARXNG_URL is not a web address.", _CHECK_URL)
        parts = urlsplit(url)
        path = parts.path.rstrip("/").removesuffix("/search")
        return urlunsplit(parts._replace(path=f"{path}/search"))


_NO_CREDIT = (402, 432, 433)  # The last two are Tavily's. SerpAPI sends a 429 and says so in words.


class Paid:
    """The operator's account with a paid provider, and what the provider's refusals mean for it."""

    name: str
    setting: str
    endpoint: str

    def __init__(self, key: str, endpoint: str | None = None) -> None:
        self._key, self._endpoint = key.strip(), endpoint or self.endpoint

    async def _answer(self, **request: Any) -> Record:
        """The reply's JSON. Raises the Problem that a status other than 2xx stands for."""
        reply = await call_service(self.name, self._endpoint, **request)
        answer = record_of(reply.json())
        if reply.status == 401:
            raise search_failed(f"{self.name} does not accept the key.", f"Check {self.setting}.")
        if reply.status in _NO_CREDIT or (reply.status == 429 and "run out" in self._error(answer)):
            cause = f"The {self.name} account has no credits left."
            raise search_failed(cause, "Check its plan and its spending limit.")
        if 400 <= reply.status < 500 and reply.status != 429:
            raise self._failure(answer, f"HTTP {reply.status}")
        reply.require_success(self.name)
        return answer

    def _failure(self, answer: Record, otherwise: str = "it sent no results") -> Problem:
        """In the provider's own words, where it has any."""
        cause = f"{self.name} could not search: {self._error(answer) or otherwise}."
        return search_failed(cause, "Check the query and the account, or try again later.")

    def _error(self, answer: Record) -> str:
        said = text_of(answer, "error") or text_of(record_of(answer.get("detail")), "error")
        return shorten(said.replace(self._key, MASK), 200).rstrip(".")


class Exa(Paid):
    name, setting, endpoint = "Exa", "EXA_API_KEY", "https://api.exa.ai/search"

    async def search(self, query: str, limit: int) -> list[SearchHit]:
        asked = {"numResults": limit, "type": "auto", "contents": {"highlights": True}}
        answer = await self._answer(headers={"x-api-key": self._key}, json={"query": query} | asked)
        found = ({**each, "text": _snippet(each)} for each in _results_in(answer, self.name))
        return _hits_from(found, url="url", snippet="text", date="publishedDate")[:limit]


def _snippet(result: Record) -> str:
    highlights = result.get("highlights")
    if highlights and isinstance(highlights, list):
        return " … ".join(map(str, highlights))
    return text_of(result, "text")


class Firecrawl(Paid):
    name, setting = "Firecrawl", "FIRECRAWL_API_KEY"
    endpoint = "https://api.firecrawl.dev/v2/search"

    async def search(self, query: str, limit: int) -> list[SearchHit]:
        answer = await self._answer(
            headers={"Authorization": f"Bearer {self._key}"}, json={"query": query, "limit": limit}
        )
        if answer.get("success") is not True:  # It says so with HTTP 200 too.
            raise self._failure(answer)
        results = records_of(record_of(answer.get("data")).get("web"))
        return _hits_from(results, url="url", snippet="description")[:limit]


class SerpApi(Paid):
    name, setting, endpoint = "SerpAPI", "SERPAPI_API_KEY", "https://serpapi.com/search"

    async def search(self, query: str, limit: int) -> list[SearchHit]:
        # No `num`: Google gives about ten results, whatever is asked for.
        answer = await self._answer(query={"engine": "google", "q": query, "api_key": self._key})
        # A search that found nothing is a success that also carries an `error`.
        succeeded = record_of(answer.get("search_metadata")).get("status") == "Success"
        if not succeeded and "organic_results" not in answer:
            raise self._failure(answer)
        results = records_of(answer.get("organic_results"))
        return _hits_from(results, url="link", snippet="snippet", date="date")[:limit]


class Tavily(Paid):
    name, setting, endpoint = "Tavily", "TAVILY_API_KEY", "https://api.tavily.com/search"
    _MOST_RESULTS = 20

    async def search(self, query: str, limit: int) -> list[SearchHit]:
        most = min(limit, self._MOST_RESULTS)
        answer = await self._answer(
            headers={"Authorization": f"Bearer {self._key}"},
            json={"query": query, "max_results": most, "search_depth": "basic"},
        )
        results = _results_in(answer, self.name)
        return _hits_from(results, url="url", snippet="content", date="published_date")[:limit]
