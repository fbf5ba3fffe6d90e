"""What the feed asks of whatever reads sources."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Protocol

from core.base.errors import Problem
from core.base.outside.documents import Block


@dataclass(frozen=True, slots=True, kw_only=True)
class FeedEntry:
    title: str  # Plain text on one line. Empty where the source gives none.
    text: str  # Plain text; a blank line ends a block.
    blocks: tuple[Block, ...] = ()  # The same text, where it was read from markup.
    url: str | None  # Absolute http(s), or None.
    guid: str | None = None
    published: datetime | None = None  # With its zone, as the source claims it.


@dataclass(frozen=True, slots=True, kw_only=True)
class Listing:
    """Everything that a source holds now, in its own order."""

    address: str  # Where to read it next time: for a site's address, that of its feed.
    name: str
    entries: tuple[FeedEntry, ...] = ()
    cursor: Mapping[str, str] = field(default_factory=dict)  # Handed back on the next read.
    notes: tuple[str, ...] = ()  # What was left out or is incomplete.
    private: bool = False  # It took the operator's credentials, so only an admin may follow it.


def no_repository(name: str) -> Problem:
    """Also for a private one that the asker may not follow, which is not theirs to know of."""
    remedy = (
        "Check the spelling. A private one needs an admin, and a GITHUB_TOKEN that can read it."
    )
    return Problem("not_found", f"GitHub has no repository {name}.", remedy)


@dataclass(frozen=True, slots=True)
class Unchanged:
    """The source holds what it held at the last read."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Subscriptions:
    """An OPML file: a list of other sources."""

    feeds: tuple[tuple[str, str], ...]  # (address, name)
    notes: tuple[str, ...] = ()


class SourceReader(Protocol):
    def address_of(self, written: str, *, local_files: bool) -> str:
        """The one spelling of a source as a person wrote it, without any request. Raises Problem.

        It is an http(s) URL, a file: URL, or arxiv:, github:, hn: or search: and its query.
        """

    def rest_seconds(self, address: str) -> float:
        """The least time between two reads that the source's service allows or makes useful."""

    async def read(
        self, address: str, cursor: Mapping[str, str]
    ) -> Listing | Unchanged | Subscriptions:
        """Raises Problem, or Throttled."""
