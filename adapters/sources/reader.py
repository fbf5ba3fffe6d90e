"""Hands each source to what reads its kind."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from adapters.connectors.github import GitHubPath
from adapters.files.formats.html import text_blocks
from adapters.sources import arxiv, github, hacker_news, packages
from adapters.sources.entries import bad_source, entry, feed_address, source_name
from adapters.sources.feeds import Cursor, PacedService, Reading, read_file, read_url
from adapters.sources.formats import MAX_FEED_BYTES
from adapters.web.fetcher import Fetcher
from adapters.web.replies import GITHUB_API_URL, Fetched
from core.base.outside.sources import Listing
from core.base.outside.web import Pacer, WebSearch
from core.base.text.plain import one_line

RESULTS = 20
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


@dataclass(frozen=True, slots=True)
class Service:
    """A kind of source that is written `kind:query`."""

    read: Callable[[str, Cursor], Awaitable[Reading]]
    rest_seconds: float
    spell: Callable[[str], str] = str  # The one spelling of a query. Empty if it asks for nothing.
    needs: str = "words"


class Sources:
    def __init__(
        self,
        fetcher: Fetcher,
        search: WebSearch,
        pacer: Pacer,
        github_token: str | None = None,
        urls: Endpoints = PUBLIC_ENDPOINTS,
    ) -> None:
        self._fetcher, self._search = fetcher, search
        # Search uses these two as well, since arXiv allows only one connection.
        self.github = github.GitHub(fetcher, pacer, url=urls.github, token=github_token)
        self.arxiv = arxiv.Arxiv(fetcher, pacer, api_url=urls.arxiv_api, rss_url=urls.arxiv_rss)
        algolia = PacedService("Hacker News", fetcher, pacer, interval_seconds=0.4)
        self._services = {
            # Announcements come once a day.
            "arxiv": Service(self.arxiv.read, 3_600, arxiv.spell, "a category or words"),
            "github": Service(self.github.read, 1_800, github.spell, "owner/repo or words"),
            "hn": Service(partial(hacker_news.read, algolia, urls.hacker_news), 60, str.lower),
            # Searches cost money or goodwill, and their results change slowly.
            "search": Service(self._read_search, 3_600),
        }
        for kind in ("pypi", "npm", "crate", "gem"):
            read = partial(packages.read, fetcher, getattr(urls, kind), self._read_written)
            self._services[kind] = Service(read, 1_800, packages.spell)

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
        kind = "arxiv" if _ARXIV_URL.match(address) else address.partition(":")[0]
        if (place := GitHubPath.parse(address)) and (place.path or kind == "github"):
            # Without a token there are 60 requests an hour, and a "not modified" costs one too.
            return 60 if self.github.token else 1_800
        return self._services[kind].rest_seconds if kind in self._services else 0

    async def read(self, address: str, cursor: Cursor) -> Reading:
        kind, _, query = address.partition(":")
        if kind in self._services:
            found = await self._services[kind].read(query, cursor)
        elif (file := GitHubPath.parse(address)) and file.path:
            found = await self.github.changelog(file, cursor)
        elif kind == "file":
            found = await read_file(address, cursor)
        else:  # arXiv's rate rule also covers its feeds when they are followed by their URL.
            get = self.arxiv.get if _ARXIV_URL.match(address) else self._get
            found = await read_url(get, address, cursor)
        return replace(found, name=source_name(found.name)) if isinstance(found, Listing) else found

    async def _get(self, url: str, headers: Mapping[str, str]) -> Fetched:
        return await self._fetcher.get(url, headers=headers, max_bytes=MAX_FEED_BYTES)

    async def _read_search(self, query: str, cursor: Cursor) -> Listing:
        entries = tuple(
            entry(title=h.title, blocks=text_blocks(h.snippet), url=h.url, published=h.published)
            for h in await self._search.search(query, RESULTS)
        )
        return Listing(address=f"search:{query}", name=f"Search: {query}", entries=entries)

    async def _read_written(self, written: str) -> Reading:
        return await self.read(self.address_of(written, local_files=False), {})

    def _service_address(self, kind: str, query: str) -> str:
        query = one_line(query).translate(_STRAIGHT_QUOTES)
        if len(query) > MAX_QUERY_CHARACTERS:
            raise bad_source(f"A source's query has at most {MAX_QUERY_CHARACTERS} characters.")
        for_page = _SERVICE_PAGES[kind].fullmatch(query) if kind in _SERVICE_PAGES else None
        if not (spelled := self._services[kind].spell(for_page[1] if for_page else query)):
            raise bad_source(f"{kind}: needs {self._services[kind].needs} to search for.")
        return f"{kind}:{spelled}"
