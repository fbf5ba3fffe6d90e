"""Hands each source to what reads its kind."""

import re
from dataclasses import dataclass
from typing import Protocol

from adapters.sources.addresses import bad_source, feed_address
from adapters.sources.arxiv import Arxiv
from adapters.sources.feeds import Cursor, Reading, read_file, read_url
from adapters.sources.github import GitHub
from adapters.sources.hacker_news import HackerNews
from adapters.sources.searches import Searches
from adapters.web.fetcher import Fetcher
from adapters.web.github import GITHUB_API_URL
from core.text.plain import one_line
from core.web import Pacer, WebSearch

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

    def address_of(self, written: str, *, local_files: bool) -> str:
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
        if _ARXIV_URL.match(address):
            return self.arxiv.rest_seconds(address)
        return self._services[kind].rest_seconds(query) if kind in self._services else 0

    async def read(self, address: str, cursor: Cursor) -> Reading:
        kind, _, query = address.partition(":")
        if kind in self._services:
            return await self._services[kind].read(query, cursor)
        if kind == "file":
            return await read_file(address, cursor)
        # arXiv's rate rule also covers its feeds when they are followed by their URL.
        web = self.arxiv if _ARXIV_URL.match(address) else self._fetcher
        return await read_url(web, address, cursor)

    def _service_address(self, kind: str, query: str) -> str:
        query = one_line(query).translate(_STRAIGHT_QUOTES)
        if len(query) > MAX_QUERY_CHARACTERS:
            raise bad_source(f"A source's query has at most {MAX_QUERY_CHARACTERS} characters.")
        for_page = _SERVICE_PAGES[kind].fullmatch(query) if kind in _SERVICE_PAGES else None
        return f"{kind}:{self._services[kind].spell(for_page[1] if for_page else query)}"
