"""What features may ask of the web. Every method raises Problem when it fails."""

from dataclasses import dataclass
from datetime import datetime
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Consent:
    """Whether someone asked for the web. No search is made without one that is given.

    Take it from the run, the watch or the tool's caller, each of which has none by default.
    """

    channel_id: int
    given: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class SearchHit:
    url: str
    title: str
    snippet: str
    published: datetime | None = None


class WebSearch(Protocol):
    async def search(self, query: str, limit: int) -> list[SearchHit]:
        """An empty list means that nothing was found, never that the search failed."""


@dataclass(frozen=True, slots=True)
class Searched:
    hits: tuple[SearchHit, ...]  # Best first, each page once.
    notes: tuple[str, ...] = ()  # A sentence for each provider that failed while others answered.


class WideSearch(Protocol):
    async def search_all(self, query: str, limit: int) -> Searched:
        """Ask all providers at once. It fails only when every one of them does."""


class Pacer(Protocol):
    """Rate rules of outside services, shared by all of the bot's processes."""

    async def wait_turn(self, service: str, interval_seconds: float) -> None:
        """Return when the next request may go. Raises Throttled instead of waiting long."""

    async def hold(self, service: str, seconds: float) -> None:
        """Send nothing to the service for a while, because it said so."""
