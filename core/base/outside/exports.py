"""What an artifact says, independent of any file format.

As in a Message, no string is ever parsed as markup: emphasis, links and citation markers are
values of their own. Versions are stored as JSON: field names and `kind` words are a stored format.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Literal, Protocol

from core.base.chat.message import Span, Text, text
from core.base.text.sentences import Excerpt, Sentence, whole

_ERASED = (Span("(Erased, because its source was removed.)", "italic"),)


@dataclass(frozen=True, slots=True)
class Statement:
    """A sentence or a few, with what they rest on. It is erased with any document among that."""

    text: Text
    cites: tuple[int, ...] = ()  # Shown after it as [1][3].
    drew_on: tuple[int, ...] = ()  # Ids of documents that its wording may come from, uncited.


Prose = tuple[Statement, ...]  # Shown with spaces between them.


def statement(
    *pieces: str | Span, cites: Iterable[int] = (), drew_on: Iterable[int] = ()
) -> Statement:
    return Statement(text(*pieces), tuple(sorted(set(cites))), tuple(sorted(set(drew_on))))


@dataclass(frozen=True, slots=True)
class Heading:
    text: str
    level: Literal[1, 2] = 1
    drew_on: tuple[int, ...] = ()  # As a statement's.
    kind: Literal["heading"] = "heading"


@dataclass(frozen=True, slots=True)
class Paragraph:
    prose: Prose
    # lead: the answer. note: small print. code: lines that were copied from what it cites.
    look: Literal["plain", "lead", "note", "code"] = "plain"
    kind: Literal["paragraph"] = "paragraph"


@dataclass(frozen=True, slots=True)
class Bullets:
    items: tuple[Prose, ...]
    numbered: bool = False
    kind: Literal["bullets"] = "bullets"
    first: int = 1  # Steps count on after the code of one.


@dataclass(frozen=True, slots=True)
class Table:
    header: tuple[str, ...]
    rows: tuple[tuple[Prose, ...], ...]
    drew_on: tuple[int, ...] = ()  # For the header.
    kind: Literal["table"] = "table"


@dataclass(frozen=True, slots=True)
class Quote:
    """The words of a citation, set off and followed by the name of their source."""

    n: int
    kind: Literal["quote"] = "quote"


Block = Heading | Paragraph | Bullets | Table | Quote


@dataclass(frozen=True, slots=True)
class Cited:
    n: int
    quote: str
    where: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    name: str  # A document's name, or a URL.
    title: str = ""
    url: str | None = None
    dated: str = ""
    remark: str = ""  # Such as where it was copied.
    document_id: int | None = None  # Set for one of the team's documents.
    quotes: tuple[Cited, ...] = ()
    removed: bool = False  # Then only the numbers of its quotes are left.

    @classmethod
    def of(cls, excerpt: Excerpt) -> "Source":
        return cls(
            name=excerpt.source,
            title=excerpt.title,
            url=excerpt.url,
            dated=excerpt.dated,
            document_id=excerpt.origin,
        )

    def sentence(self, cited: Cited) -> Sentence:
        """One of its quotes, as evidence for writing something new."""
        excerpt = Excerpt(
            source=self.name,
            text=cited.quote,
            where=cited.where,
            title=self.title,
            url=self.url,
            dated=self.dated,
            origin=self.document_id,
        )
        return whole(excerpt)


@dataclass(frozen=True, slots=True, kw_only=True)
class Document:
    title: str
    subtitle: str = ""  # Such as the date and the effort.
    blocks: tuple[Block, ...]
    sources: tuple[Source, ...] = ()  # Listed after the blocks, in this order.
    sources_heading: str = "Sources"
    quotes_heading: str = ""  # With one, marks number the sources, and the quotes are an appendix.
    closing: str = ""  # Small print at the very end, such as what it cost.
    language: str = ""  # An ISO 639 code, if known. It picks hyphenation and the forms of Han.

    def cited(self) -> dict[int, tuple[Source, Cited]]:
        return {quote.n: (source, quote) for source in self.sources for quote in source.quotes}

    def marks(self) -> dict[int, int]:
        """The number that a reader sees for each quote."""
        listed = enumerate(self.sources, start=1)
        return {q.n: place if self.quotes_heading else q.n for place, s in listed for q in s.quotes}

    def opening(self) -> list[Block]:
        """What stands under the first heading."""
        return list(takewhile(lambda block: not isinstance(block, Heading), self.blocks[1:]))

    def statements(self) -> Iterator[Statement]:
        return (said for block in self.blocks for said in statements_in(block))


def statements_in(block: Block) -> Iterator[Statement]:
    match block:
        case Paragraph():
            yield from block.prose
        case Bullets():
            yield from (each for item in block.items for each in item)
        case Table():
            yield from (each for row in block.rows for cell in row for each in cell)


def is_prose(block: Block) -> bool:
    """A table sets sources side by side and code is copied, so neither claims anything."""
    return isinstance(block, Bullets) or (isinstance(block, Paragraph) and block.look != "code")


def reworded(block: Block, change: Callable[[Prose], Prose]) -> Block:
    match block:
        case Paragraph():
            return replace(block, prose=change(block.prose))
        case Bullets():
            return replace(block, items=tuple(map(change, block.items)))
        case Table():
            return replace(block, rows=tuple(tuple(map(change, row)) for row in block.rows))
    return block


def report_origin(report_id: int) -> int:
    """Words are erased by the ids of documents and memories. A report goes by one that none has."""
    return -report_id


def documents_in(document: Document) -> set[int]:
    quoted = {source.document_id for source in document.sources if source.document_id}
    labelled = (block for block in document.blocks if isinstance(block, Heading | Table))
    worded: list[Statement | Heading | Table] = [*document.statements(), *labelled]
    return quoted | {each for said in worded for each in said.drew_on}


def without(document: Document, document_ids: Collection[int]) -> Document:
    """Citation numbers stay as they were, so that the rest still reads the same."""
    gone = set(document_ids)
    numbers = {n for n, (source, _) in document.cited().items() if source.document_id in gone}

    def kept(prose: Prose) -> Prose:
        left: list[Statement] = []
        for said in prose:
            lost = numbers.intersection(said.cites)
            if not lost and gone.isdisjoint(said.drew_on):
                left.append(said)
                continue
            if left and left[-1].text == _ERASED:
                lost.update(left.pop().cites)
            left.append(Statement(_ERASED, tuple(sorted(lost))))
        return tuple(left)

    def unlabelled(block: Block) -> Block:
        if isinstance(block, Heading) and not gone.isdisjoint(block.drew_on):
            return Heading("(Erased)", block.level)
        if isinstance(block, Table) and not gone.isdisjoint(block.drew_on):
            return Table((), block.rows)
        return block

    blocks = tuple(unlabelled(reworded(block, kept)) for block in document.blocks)
    sources = (_removed(each) if each.document_id in gone else each for each in document.sources)
    return replace(document, blocks=blocks, sources=tuple(sources))


def _removed(source: Source) -> Source:
    return Source(name="", quotes=tuple(Cited(each.n, "") for each in source.quotes), removed=True)


@dataclass(frozen=True, slots=True)
class Exported:
    content: bytes
    notes: tuple[str, ...] = ()  # What the file could not show, and the fix.


class Exporter(Protocol):
    async def pdf(self, document: Document) -> Exported: ...

    async def docx(self, document: Document) -> Exported: ...

    async def progress(self, roadmaps: Sequence[Mapping[str, object]]) -> bytes:
        """A PNG chart of each `{topic, steps: [{n, title, done, next}]}`. Raises Problem."""
