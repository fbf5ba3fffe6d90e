"""The units of the index. A passage of blocks is what is read, and its chunks are embedded."""

import math
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from core.base.outside.documents import BlockKind
from core.base.store.database import Connection, Row, rows
from core.base.text.sentences import MAX_SENTENCE_CHARS, Link, Span, sentence_spans

T = TypeVar("T")

PASSAGE_CHARS = 2500
WHOLE_BLOCK_CHARS = PASSAGE_CHARS // 2  # Longer prose may be cut between its sentences.
CHUNK_CHARS = 600
_CONTEXT_CHARS = 250
_LINE = re.compile(r"\S[^\n]*")
_KINDS: tuple[BlockKind, ...] = ("paragraph", "heading", "item", "row", "code")  # Stored by number.


@dataclass(frozen=True, slots=True)
class PassageBlock:
    start: int  # Offsets into the passage's text. An item's marker stands before them.
    end: int
    where: str = ""
    kind: BlockKind = "paragraph"
    parent: int | None = None  # The position of its lead-in, or of the item that it stands in.
    links: tuple[Link, ...] = ()  # Counted from its own start.


@dataclass(frozen=True, slots=True)
class PassageSentence:
    """A sentence, a heading, a table's row or a line of code."""

    text: str
    where: str
    start: int  # Offsets into the passage's text.
    end: int


@dataclass(frozen=True, kw_only=True)
class Passage:
    """A section, or as much of one as is worth reading together. Each block starts a line."""

    text: str
    blocks: tuple[PassageBlock, ...]
    headings: tuple[str, ...] = ()
    overview: bool = False  # Its sentences were picked from all over the document.

    @cached_property
    def sentences(self) -> tuple[PassageSentence, ...]:
        return tuple(
            PassageSentence(text[start:end], block.where, block.start + start, block.start + end)
            for block in self.blocks
            for text in [self.text[block.start : block.end]]
            for start, end in spans_of(text, block.kind)
        )

    @property
    def chunks(self) -> list[Span]:
        """Offsets of the runs of sentences that get a vector each."""
        # The headings go before every chunk anyway.
        body = [s for s in self.sentences if s.text not in self.headings] or self.sentences
        runs = even_runs(body, lambda sentence: len(sentence.text), CHUNK_CHARS)
        return [(run[0].start, run[-1].end) for run in runs]

    @property
    def links(self) -> tuple[Link, ...]:
        return tuple((b.start + at, address) for b in self.blocks for at, address in b.links)

    @property
    def layout(self) -> list[tuple[object, ...]]:
        """The blocks as the column `sentences` holds them. A place is given where it changes."""
        stored, before = list[tuple[object, ...]](), None
        for b in self.blocks:
            place, before = None if b.where == before else b.where, b.where
            stored.append((b.start, b.end, place, _KINDS.index(b.kind), b.parent, *b.links))
        return stored


def spans_of(text: str, kind: BlockKind) -> list[Span]:
    """The sentences of a block."""
    if kind == "code":
        return [
            (line.start() + start, line.start() + end)
            for line in _LINE.finditer(text)
            for start, end in _whole_if_short(line[0], MAX_SENTENCE_CHARS)
        ]
    if kind in ("paragraph", "item"):
        return sentence_spans(text) or [(0, len(text))]
    # Half a row would be figures without the cell that says whose they are.
    return _whole_if_short(text, WHOLE_BLOCK_CHARS)


def _whole_if_short(text: str, limit: int) -> list[Span]:
    return [(0, len(text.rstrip()))] if len(text) <= limit else sentence_spans(text)


def in_context(title: str, headings: Sequence[str], text: str) -> str:
    """A chunk as it is embedded. "It is kept for 30 days" means little without its headings."""
    context = " > ".join(dict.fromkeys(filter(None, (title, *headings[-2:]))))
    return f"{context[:_CONTEXT_CHARS]}\n{text}".lstrip()


def even_runs(items: Sequence[T], size: Callable[[T], int], limit: int) -> list[Sequence[T]]:
    """The fewest runs that average no more than `limit`, all of about the same size.

    Filling each run to the brim would leave a last one too short to mean anything.
    """
    total = sum(map(size, items))
    share = total / max(1, math.ceil(total / limit)) or 1
    runs: dict[int, list[T]] = {}
    before = 0
    for item in items:
        runs.setdefault(int((before + size(item) / 2) // share), []).append(item)
        before += size(item)
    return list(runs.values())


# Reading passages back.


@dataclass(frozen=True, slots=True)
class StoredPassage:
    passage: Passage
    title: str  # of its entry
    entry_id: int


async def read_passages(db: Connection, ids: Collection[int]) -> dict[int, StoredPassage]:
    cursor = await db.execute(
        "SELECT passages.*, title FROM passages JOIN entries ON entries.id = entry_id"
        " WHERE passages.id = ANY (%s::bigint[])",
        [list(ids)],
        prepare=False,
    )
    found = await cursor.fetchall()
    return {row["id"]: StoredPassage(_passage(row), row["title"], row["entry_id"]) for row in found}


async def passages_of_entries(
    db: Connection, shelves: Sequence[int], entry_ids: Collection[int]
) -> list[int]:
    found = await rows(
        db,
        "SELECT passages.id FROM passages JOIN entries ON entries.id = entry_id"
        " WHERE entry_id = ANY (%s::bigint[]) AND shelf_id = ANY (%s::bigint[]) ORDER BY position",
        (list(entry_ids), list(shelves)),
    )
    return [row["id"] for row in found]


async def first_passages(db: Connection, entry_ids: Collection[int]) -> list[int]:
    """An entry's first passage is its overview, if it is long enough to have one."""
    query = "SELECT id FROM passages WHERE entry_id = ANY (%s::bigint[]) AND position = 0"
    return [row["id"] for row in await rows(db, query, [list(entry_ids)])]


def _passage(row: Row) -> Passage:
    text, layout, headings = row["text"], row["sentences"], tuple(row["headings"])
    in_blocks = all(len(each) > 3 for each in layout)
    blocks = _blocks(layout) if in_blocks else _lines_as_blocks(text, layout, headings)
    return Passage(text=text, blocks=tuple(blocks), headings=headings, overview=row["overview"])


def _blocks(layout: Sequence[Any]) -> Iterator[PassageBlock]:
    where = ""
    for start, end, place, kind, parent, *links in layout:
        where = where if place is None else place
        yield PassageBlock(start, end, where, _KINDS[kind], parent, tuple(map(tuple, links)))


def _lines_as_blocks(
    text: str, sentences: Sequence[Any], headings: Sequence[str]
) -> list[PassageBlock]:
    """Up to 0.2.0 only sentences were stored. Those of one line were one paragraph."""
    blocks: list[PassageBlock] = []
    for start, end, where in sentences:
        if blocks and "\n" not in text[blocks[-1].end : start]:
            blocks[-1] = replace(blocks[-1], end=end)
        else:
            heading = text[start:end] in (where, *headings)
            blocks.append(PassageBlock(start, end, where, "heading" if heading else "paragraph"))
    return blocks
