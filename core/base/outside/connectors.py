"""What the documents ask of a linked source: a web page, a repository, a wiki or a drive."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from core.base.errors import Problem
from core.base.outside.documents import Original

# Codes of Problems. Any other means that the source is out of reach, which proves nothing.
GONE = "gone"  # It no longer exists.
PRIVATE = "private"  # It exists, and may not be read.
DENIED = "access_denied"  # The bot was turned away, which may pass.
CHANGED = "page_changed"  # An edit was meant for an earlier version.

Cursor = Mapping[str, Any]  # Kept as JSON between the steps of a sync.


@dataclass(frozen=True, slots=True, kw_only=True)
class Page:
    id: str  # It outlasts a new title, has no "#", and is the name of the page's Original.
    version: str | None = None  # None if only reading tells whether it has changed.
    restricted: bool = False  # Fewer may read it than may read the source.


@dataclass(frozen=True, slots=True, kw_only=True)
class Changes:
    pages: Sequence[Page]
    cursor: Cursor | None = None  # None at the end.
    note: str = ""  # That the service listed only a part.


class Connector(Protocol):
    """One linked source. It is made without a request, and every method raises Problem."""

    kind: str  # A stored format.
    address: str  # The one spelling of all that lead here.
    hourly: bool  # Otherwise it is read daily.

    async def is_open(self) -> bool:
        """False if fewer than the whole team may read it, or the service does not tell."""

    async def changes(self, cursor: Cursor | None) -> Changes:
        """The next part of what it holds now, without bodies. A change shows in the version.

        All pages are listed, since no service reports one that has become restricted.
        """

    async def find(self, id: str) -> Page | None:
        """For a page that was not listed. Raises GONE if it has left. None if nobody can tell."""

    async def read(self, id: str) -> Original: ...


@runtime_checkable
class Writable(Connector, Protocol):
    """A source whose pages can be edited. `page` is what `read` gave."""

    is_xml: bool

    def content_of(self, page: Original, markup: str) -> bytes:
        """What `read` would give if the page had this markup."""

    async def replace(self, page: Original, markup: str, note: str) -> None:
        """One attempt, guarded by what was read. Raises Uncertain if it may have been acted on."""

    async def read_back(self, page: Original, markup: str) -> Original:
        """What `replace` has left: the page, or the file in its pull request, with that address."""


def page_changed() -> Problem:
    cause = "The page has changed since the draft, so nothing was written."
    return Problem(CHANGED, cause, "A new draft needs a new approval.")


class Connectors(Protocol):
    def connect(self, written: str, *, credentials: bool, kind: str = "") -> Connector | None:
        """None for what is no link. Without `credentials` it reads only what anyone may read."""

    def link_of(self, written: str) -> str | None:
        """The address of a link, however it was written."""
