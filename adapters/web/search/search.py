"""The search providers that are set up, each standing in for the one before."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from adapters.web.search.providers import (
    DUCKDUCKGO_URL,
    MAX_SNIPPET_CHARACTERS,
    DuckDuckGo,
    Exa,
    Firecrawl,
    Searxng,
    SerpApi,
    Tavily,
    search_failed,
)
from core.base.errors import Problem, Throttled
from core.base.outside.sources import FeedEntry
from core.base.outside.web import Pacer, Searched, SearchHit, WebSearch
from core.base.text.links import canonical
from core.base.text.plain import one_line, shorten
from core.base.text.terms import STOP_WORDS

log = logging.getLogger(__name__)

MAX_QUERY_CHARACTERS = 400  # Tavily's limit, and more than the others make use of.


class Provider(WebSearch, Protocol):
    @property
    def name(self) -> str: ...


class Providers:
    def __init__(self, providers: Sequence[Provider], *, keyless: bool = False) -> None:
        self.keyless = keyless
        self.providers = tuple(providers)
        self.name = ", then ".join(provider.name for provider in providers)

    async def search(self, query: str, limit: int) -> list[SearchHit]:
        query = _checked_query(query)
        failures = []
        for provider in self.providers:
            try:
                return await provider.search(query, limit)
            except Problem as problem:
                log.warning("%s", problem)
                failures.append(problem)
        raise _together(failures)


def web_search(
    pacer: Pacer | None = None,
    *,
    searxng_url: str | None = None,
    tavily_key: str | None = None,
    serpapi_key: str | None = None,
    firecrawl_key: str | None = None,
    exa_key: str | None = None,
    endpoints: Mapping[str, str] = {},
) -> Providers:
    """An operator who chose a provider also chose who sees queries: DuckDuckGo is no fallback."""
    paid = (
        (Tavily, tavily_key),
        (SerpApi, serpapi_key),
        (Firecrawl, firecrawl_key),
        (Exa, exa_key),
    )
    chosen: list[Provider] = [Searxng(searxng_url)] if searxng_url else []
    chosen += [provider(key, endpoints.get(provider.name)) for provider, key in paid if key]
    keyless = DuckDuckGo(endpoints.get(DuckDuckGo.name, DUCKDUCKGO_URL), pacer)
    return Providers(chosen or [keyless], keyless=not chosen)


def _checked_query(query: str) -> str:
    query = one_line(query)
    if not 0 < len(query) <= MAX_QUERY_CHARACTERS:
        cause = f"A search takes 1 to {MAX_QUERY_CHARACTERS} characters, not {len(query):,}."
        raise Problem("bad_query", cause, "Give a few words to search for.")
    return query


def _together(failures: Sequence[Problem]) -> Problem:
    cause = " ".join(failure.cause for failure in failures)
    pauses = [failure.retry_after_seconds for failure in failures if isinstance(failure, Throttled)]
    if len(pauses) == len(failures):
        return Throttled(cause, min(pauses))
    return search_failed(cause, " ".join(dict.fromkeys(failure.remedy for failure in failures)))


STRAGGLER_SECONDS = 4.0
_RANK_OFFSET = 60  # The usual constant of reciprocal rank fusion.

_Outcome = list[SearchHit] | Problem


class AllProviders:
    def __init__(
        self,
        web: Providers,
        catalogs: Sequence[Provider],
        *,
        straggler_seconds: float = STRAGGLER_SECONDS,
    ) -> None:
        """A catalog is asked when no provider is set, or alone when a query starts with its name."""
        self._usual = (*web.providers, *(catalogs if web.keyless else ()))
        self._paced = web.providers if web.keyless else ()
        self._catalogs = {catalog.name.lower(): catalog for catalog in catalogs}
        self._straggler_seconds = straggler_seconds

    async def search_all(self, query: str, limit: int) -> Searched:
        prefix, colon, rest = query.partition(":")
        catalog = self._catalogs.get(prefix.strip().lower()) if colon else None
        providers, query = ((catalog,), rest) if catalog else (self._usual, query)
        outcomes = await self._ask(providers, _checked_query(query), limit)
        failures = [each for each in outcomes if isinstance(each, Problem)]
        if len(failures) == len(outcomes):
            raise _together(failures)
        hits = _merged([each for each in outcomes if isinstance(each, list)])
        return Searched(tuple(hits[:limit]), tuple(map(str, failures)))

    async def _ask(self, providers: Sequence[Provider], query: str, limit: int) -> list[_Outcome]:
        """Once one has found something, the others have only a little longer."""
        tasks = [asyncio.create_task(_outcome(each, query, limit)) for each in providers]
        try:
            # DuckDuckGo may be waiting for its turn, and no catalog makes up for the whole web.
            if paced := [t for t, p in zip(tasks, providers, strict=True) if p in self._paced]:
                await asyncio.wait(paced)
            waiting = set(tasks)
            while waiting and not any(map(_has_hits, tasks)):
                _, waiting = await asyncio.wait(waiting, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.wait(tasks, timeout=self._straggler_seconds)
            return [
                task.result() if task.done() else _too_slow(provider)
                for task, provider in zip(tasks, providers, strict=True)
            ]
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)


async def _outcome(provider: Provider, query: str, limit: int) -> _Outcome:
    try:
        return await provider.search(query, limit)
    except Problem as problem:
        return problem


def _has_hits(task: "asyncio.Task[_Outcome]") -> bool:
    return task.done() and isinstance(hits := task.result(), list) and bool(hits)


def _too_slow(provider: Provider) -> Problem:
    cause = f"{provider.name} was much slower than the other search providers."
    return search_failed(cause, "Its results are missing.")


def _merged(lists: Sequence[Sequence[SearchHit]]) -> list[SearchHit]:
    """A page that several providers rank high comes first, with the fullest details of them all."""
    scores: dict[str, float] = defaultdict(float)
    pages: dict[str, SearchHit] = {}
    for hits in lists:
        ranks: dict[str, int] = {}
        for rank, hit in enumerate(hits):
            known = pages.setdefault(key := canonical(hit.url), hit)
            ranks.setdefault(key, rank)
            pages[key] = replace(
                known,
                title=known.title or hit.title,
                snippet=max(known.snippet, hit.snippet, key=len),
                published=known.published or hit.published,
            )
        for key, rank in ranks.items():
            scores[key] += 1 / (_RANK_OFFSET + rank)
    return [pages[key] for key in sorted(pages, key=lambda key: -scores[key])]


@dataclass(frozen=True, slots=True)
class Catalog:
    """arXiv and GitHub as search providers. They need no key, and keep the rate rules of sources."""

    name: str
    best: Callable[[str, int], Awaitable[Sequence[FeedEntry]]]

    async def search(self, query: str, limit: int) -> list[SearchHit]:
        return [
            SearchHit(
                url=entry.url,
                title=entry.title,
                snippet=shorten(entry.text, MAX_SNIPPET_CHARACTERS),
                published=entry.published,
            )
            for entry in await self.best(_keywords(query), limit)
            if entry.url
        ][:limit]


def _keywords(query: str) -> str:
    """Both require every word, so a question would find nothing. Their own syntax is left alone."""
    if '"' in query or ":" in query:
        return query
    words = (word.strip("?!.,;()") for word in query.split())
    return " ".join(w for w in words if w == "OR" or w.lower() not in STOP_WORDS) or query
