"""Hands each source to what reads its kind."""

import re
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import urlencode

from adapters.connectors.github import GitHubPath
from adapters.files.formats.html import fragment_blocks, text_blocks
from adapters.sources.arxiv import Arxiv
from adapters.sources.entries import (
    MAX_MARKUP_CHARACTERS,
    bad_source,
    entry,
    feed_address,
    source_name,
)
from adapters.sources.feeds import (
    Cursor,
    PacedService,
    Page,
    Reading,
    catch_up,
    read_file,
    read_url,
)
from adapters.sources.github import GitHub
from adapters.sources.packages import Packages
from adapters.web.fetcher import Fetcher
from adapters.web.replies import (
    GITHUB_API_URL,
    Record,
    moment,
    record_of,
    records_of,
    text_of,
    web_link,
)
from core.base.errors import Problem
from core.base.outside.sources import FeedEntry, Listing
from core.base.outside.web import Pacer, WebSearch
from core.base.text.plain import one_line

RESULTS = 20


class Searches:
    """A web search, followed like a feed."""

    def __init__(self, search: WebSearch) -> None:
        self._search = search

    def spell(self, query: str) -> str:
        if not query:
            raise bad_source("search: needs words to search for.")
        return query

    def rest_seconds(self, query: str) -> float:
        return 3_600  # Searches cost money or goodwill, and their results change slowly.

    async def read(self, query: str, cursor: Cursor) -> Reading:
        hits = await self._search.search(query, RESULTS)
        return Listing(
            address=f"search:{query}",
            name=source_name(f"Search: {query}"),
            entries=tuple(
                entry(
                    title=hit.title,
                    blocks=text_blocks(hit.snippet),
                    url=hit.url,
                    published=hit.published,
                )
                for hit in hits
            ),
        )


PAGE_SIZE = 100
MOST_STORIES = 1_000  # Algolia gives no more for one query.

_POINTS = re.compile(r"\bpoints>(=?)(\d+)\b")


class HackerNews:
    """The newest Hacker News stories for a query, through Algolia's API."""

    def __init__(self, fetcher: Fetcher, pacer: Pacer, *, url: str) -> None:
        self._service = PacedService("Hacker News", fetcher, pacer, interval_seconds=0.4)
        self._url = url

    def spell(self, query: str) -> str:
        if not query:
            raise bad_source("hn: needs words to search for.")
        return query.lower()

    def rest_seconds(self, query: str) -> float:
        return 60

    async def read(self, query: str, cursor: Cursor) -> Reading:
        listing = Listing(
            address=f"hn:{query}", name=source_name(f"Hacker News: {query}"), entries=()
        )
        first = await self._page(query, 0)
        return await catch_up(listing, first, lambda pages, _: self._page(query, pages), cursor)

    async def _page(self, query: str, number: int) -> Page:
        # Algolia refuses `points` in numericFilters, although its manual lists it. Stories earn
        # their points long after they are posted, so all that it gives are sifted each time.
        least = _least_points(query)
        asked = {
            "query": " ".join(_POINTS.sub("", query).split()),
            "tags": "story",
            "typoTolerance": "false",  # Or "rust" also finds "trust" and "just".
            "hitsPerPage": MOST_STORIES if least else PAGE_SIZE,
            "page": number,
        }
        reply = await self._service.get(f"{self._url}/search_by_date?{urlencode(asked)}")
        reply.require_success("Hacker News")
        found = record_of(reply.json())
        if "hits" not in found or (not found["hits"] and found.get("message")):
            raise Problem("bad_reply", "Hacker News sent no list of stories.", "Try again later.")
        pages = found.get("nbPages")
        has_more = isinstance(pages, int) and number + 1 < pages
        stories = (hit for hit in records_of(found["hits"]) if _points(hit) >= least)
        return Page(list(map(_entry, stories)), has_more)


def _least_points(query: str) -> int:
    bounds = (int(number) + (not equal) for equal, number in _POINTS.findall(query))
    return max(bounds, default=0)


def _points(hit: Record) -> int:
    return max(points, 0) if isinstance(points := hit.get("points"), int) else 0


def _entry(hit: Record) -> FeedEntry:
    discussion = f"https://news.ycombinator.com/item?{urlencode({'id': text_of(hit, 'objectID')})}"
    return entry(
        title=text_of(hit, "title", "story_title"),
        blocks=fragment_blocks(text_of(hit, "story_text", "comment_text")[:MAX_MARKUP_CHARACTERS]),
        url=web_link(hit.get("url")) or discussion,
        guid=discussion,
        published=moment(hit.get("created_at")),
    )


MAX_QUERY_CHARACTERS = 256

_STRAIGHT_QUOTES = str.maketrans("“”„", '"""')
# Pages that people paste when they mean the service behind them.
_SERVICE_PAGES = {
    "github": re.compile(
        r"https?://(?:www\.)?github\.com/(?!(?:orgs|topics|trending)/)"
        r"([\w-]+/[\w.-]+)(?<!\.atom)(?:/releases)?/?"
    ),
    "arxiv": re.compile(r"https?://(?:www\.)?arxiv\.org/list/([\w.-]+)(?:/\w*)?(?:\?.*)?"),
}
_ARXIV_URL = re.compile(r"https?://(?:[\w-]+\.)?arxiv\.org/")


@dataclass(frozen=True, slots=True, kw_only=True)
class Endpoints:
    arxiv_api: str = "https://export.arxiv.org/api/query"
    arxiv_rss: str = "https://rss.arxiv.org/rss"
    github: str = GITHUB_API_URL
    hacker_news: str = "https://hn.algolia.com/api/v1"
    pypi: str = "https://pypi.org/pypi/{}/json"
    npm: str = "https://registry.npmjs.org/{}/latest"
    crate: str = "https://crates.io/api/v1/crates/{}"
    gem: str = "https://rubygems.org/api/v1/gems/{}.json"


PUBLIC_ENDPOINTS = Endpoints()


class Service(Protocol):
    """A kind of source that is written `kind:query`."""

    def spell(self, query: str) -> str: ...

    def rest_seconds(self, query: str) -> float: ...

    async def read(self, query: str, cursor: Cursor) -> Reading: ...


class Sources:
    def __init__(
        self,
        fetcher: Fetcher,
        search: WebSearch,
        pacer: Pacer,
        github_token: str | None = None,
        endpoints: Endpoints = PUBLIC_ENDPOINTS,
    ) -> None:
        self._fetcher = fetcher
        # Search uses these two as well, since arXiv allows only one connection.
        self.github = GitHub(fetcher, pacer, url=endpoints.github, token=github_token)
        self.arxiv = Arxiv(fetcher, pacer, api_url=endpoints.arxiv_api, rss_url=endpoints.arxiv_rss)
        self._services: dict[str, Service] = {
            "arxiv": self.arxiv,
            "github": self.github,
            "hn": HackerNews(fetcher, pacer, url=endpoints.hacker_news),
            "search": Searches(search),
        }
        for kind in ("pypi", "npm", "crate", "gem"):
            self._services[kind] = Packages(fetcher, getattr(endpoints, kind), self._read_written)

    def address_of(self, written: str, *, local_files: bool) -> str:
        if (file := GitHubPath.parse(written)) and file.path and file.path != "releases":
            return file.url
        kind, colon, query = written.strip().partition(":")
        if colon and kind.lower() in self._services:
            return self._service_address(kind.lower(), query)
        address = feed_address(written.strip(), local_files=local_files)
        for kind, page in _SERVICE_PAGES.items():
            if found := page.fullmatch(address):
                return self._service_address(kind, found[1])
        return address

    def rest_seconds(self, address: str) -> float:
        kind, _, query = address.partition(":")
        if (file := GitHubPath.parse(address)) and file.path:
            return self.github.rest_seconds(file.repository)
        if _ARXIV_URL.match(address):
            return self.arxiv.rest_seconds(address)
        return self._services[kind].rest_seconds(query) if kind in self._services else 0

    async def read(self, address: str, cursor: Cursor) -> Reading:
        kind, _, query = address.partition(":")
        if kind in self._services:
            return await self._services[kind].read(query, cursor)
        if (file := GitHubPath.parse(address)) and file.path:
            return await self.github.changelog(file, cursor)
        if kind == "file":
            return await read_file(address, cursor)
        # arXiv's rate rule also covers its feeds when they are followed by their URL.
        web = self.arxiv if _ARXIV_URL.match(address) else self._fetcher
        return await read_url(web, address, cursor)

    async def _read_written(self, written: str) -> Reading:
        return await self.read(self.address_of(written, local_files=False), {})

    def _service_address(self, kind: str, query: str) -> str:
        query = one_line(query).translate(_STRAIGHT_QUOTES)
        if len(query) > MAX_QUERY_CHARACTERS:
            raise bad_source(f"A source's query has at most {MAX_QUERY_CHARACTERS} characters.")
        for_page = _SERVICE_PAGES[kind].fullmatch(query) if kind in _SERVICE_PAGES else None
        return f"{kind}:{self._services[kind].spell(for_page[1] if for_page else query)}"
