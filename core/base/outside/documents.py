"""What the documents ask of whatever reads files."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, Protocol

from core.base.chat.events import MAX_ATTACHMENT_BYTES
from core.base.errors import Problem
from core.base.text.sentences import Link

# A ZIP on this machine may be larger, since it is never held whole.
MAX_FILE_BYTES = MAX_ATTACHMENT_BYTES

BlockKind = Literal["heading", "paragraph", "item", "row", "code"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Block:
    """A heading, a paragraph, a list's item, a table's row, or code exactly as it was written.

    A row holds its headers: "Team: Maple Leafs; Cups: 13". The text is safe to store and not
    empty, but may be long. Only code holds line breaks.
    """

    text: str
    where: str  # For display: "p. 4", "slide 3, notes", "sheet Sales, row 12", a heading, or "".
    headings: tuple[str, ...] = ()  # Outermost first. A heading's own text is the last of its own.
    kind: BlockKind = "paragraph"
    # The paragraph that leads into its list, table or code, then the items that it stands in.
    # Each is the text of an earlier block, shortened if that is very long.
    parents: tuple[str, ...] = ()
    marker: str = ""  # What stands before an item: "- ", or "  3. " one level down.
    links: tuple[Link, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Parsed:
    title: str  # The name that the document gives itself, or empty.
    blocks: Sequence[Block]  # In reading order; at least one. A long table's are costly to copy.
    dated: date | None = None  # When the file says that it was last changed or published.
    notes: tuple[str, ...] = ()  # Sentences on what was not read, such as scanned pages.


@dataclass(frozen=True, slots=True, kw_only=True)
class Original:
    name: str  # A URL, a file name, a path under the folder or archive given, or a record's id.
    content: bytes
    url: str | None = None  # Where a citation links to.
    media_type: str = ""  # The server's Content-Type, which may name the encoding.
    version: str | None = None  # While its connector lists this, it is not read again.
    edited: date | None = None  # What its service says.
    # Only a page of a wiki or a drive has the rest.
    title: str = ""  # What it is called here, since its name is an id.
    markup: str = ""  # The body exactly as its service stores it.
    children: tuple[str, ...] = ()  # The ids of pages under it, which a listing may have missed.


@dataclass(frozen=True, slots=True, kw_only=True)
class Refused:
    """A file that is there, but could not be had."""

    name: str
    problem: Problem


@dataclass(frozen=True, slots=True, kw_only=True)
class LeftOut:
    """A picture, a recording or a page's style sheet in a folder or an archive. It is not opened."""

    name: str


Found = Original | Refused | LeftOut


class DocumentReader(Protocol):
    async def parse(self, name: str, content: bytes, media_type: str = "") -> Parsed:
        """Raises Problem: encrypted, scanned, empty, damaged, unsupported, too_large, sign_in_page.

        The cause names the file.
        """

    def unpack(self, original: Original) -> AsyncIterator[Found]:
        """The members of a ZIP, the records of a .jsonl of {id, title, text}, or else the file."""

    def front_matter(self, name: str, content: bytes) -> tuple[Mapping[str, str], str]:
        """A Markdown file's front matter and its body. It blocks, and raises Problem."""

    def gather(self, written: str, *, local_files: bool) -> AsyncIterator[Found]:
        """All that a local file or folder holds, unpacked. Raises Problem without `local_files`."""
