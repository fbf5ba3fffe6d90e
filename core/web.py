"""What features may ask of the web. Every method raises Problem when it fails."""

from dataclasses import dataclass
from datetime import datetime
from typing import Protocol


@dataclass(frozen=True, slots=True, kw_only=True)
class Article:
    url: str  # after redirects
    title: str
    text: str  # plain, without boilerplate; a blank line ends a paragraph
    published: datetime | None = None


class ArticleReader(Protocol):
    async def article(self, url: str) -> Article: ...


@dataclass(frozen=True, slots=True, kw_only=True)
class SearchHit:
    url: str
    title: str
    snippet: str
    published: datetime | None = None


class WebSearch(Protocol):
    async def search(self, query: str, limit: int) -> list[SearchHit]:
        """An empty list means that nothing was found, never that the search failed."""


class Pacer(Protocol):
    """Rate rules of outside services, shared by all of the bot's processes."""

    async def wait_turn(self, service: str, interval_seconds: float) -> None:
        """Return when the next request may go. Raises Throttled instead of waiting long."""

    async def hold(self, service: str, seconds: float) -> None:
        """Send nothing to the service for a while, because it said so."""
