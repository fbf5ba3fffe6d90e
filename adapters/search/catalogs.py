"""arXiv and GitHub as search providers. They need no key, and keep the rate rules of sources."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from adapters.search.results import MAX_SNIPPET_CHARACTERS
from adapters.sources.reader import Sources
from core.feed.reading import Entry
from core.text.plain import shorten
from core.text.terms import STOP_WORDS
from core.web import SearchHit


@dataclass(frozen=True, slots=True)
class Catalog:
    name: str
    best: Callable[[str, int], Awaitable[Sequence[Entry]]]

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


def catalogs(sources: Sources) -> list[Catalog]:
    return [Catalog("arXiv", sources.arxiv.best), Catalog("GitHub", sources.github.best)]


def _keywords(query: str) -> str:
    """Both require every word, so a question would find nothing. Their own syntax is left alone."""
    if '"' in query or ":" in query:
        return query
    words = (word.strip("?!.,;()") for word in query.split())
    return " ".join(w for w in words if w == "OR" or w.lower() not in STOP_WORDS) or query
