"""Cutting a document into passages: one for each section, and an overview of them all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from core.base.outside.documents import Block
from core.knowledge.search.passages import (
    PASSAGE_CHARS,
    WHOLE_BLOCK_CHARS,
    Passage,
    PassageBlock,
    even_runs,
    spans_of,
)

_SHORTEST_SECTION_CHARS = 200
_OVERVIEW_SENTENCES = 10
_SHORTEST_LEAD_CHARS = 40


@dataclass(frozen=True, slots=True)
class _Piece:
    """A block, or a sentence or line of one that is too long to be kept whole."""

    block: Block
    start: int
    end: int

    def __len__(self) -> int:
        return self.end - self.start


def passages_of(blocks: Sequence[Block]) -> list[Passage]:
    passages = [
        _passage([piece for bundle in run for piece in bundle])
        for section in _sections(blocks)
        for run in even_runs(_bundles(section), _size, PASSAGE_CHARS)
    ]
    # A document of one or two passages is its own overview.
    return [_overview(passages), *passages] if len(passages) > 2 else passages


def _sections(blocks: Sequence[Block]) -> Iterator[list[Block]]:
    """A section too short to stand alone, such as a bare heading, joins the next one."""
    section: list[Block] = []
    body_chars = 0
    for headings, under_them in groupby(blocks, lambda block: block.headings):
        for block in under_them:
            section.append(block)
            body_chars += 0 if block.text in headings else len(block.text)
        if body_chars >= _SHORTEST_SECTION_CHARS:
            yield section
            section, body_chars = [], 0
    if section:
        yield section


def _bundles(section: Sequence[Block]) -> list[list[_Piece]]:
    """What no passage ends in: a heading and what follows it, or a lead-in and a short list."""
    bundles: list[list[_Piece]] = []
    for block in section:
        first, *others = _pieces(block)
        last = bundles[-1] if bundles else []
        belongs = last and (block.parents or last[-1].block.kind == "heading")
        if belongs and _size(last) + len(first) <= WHOLE_BLOCK_CHARS:
            last.append(first)
        else:
            bundles.append([first])
        bundles += ([piece] for piece in others)
    return bundles


def _pieces(block: Block) -> list[_Piece]:
    if len(block.text) <= (PASSAGE_CHARS if block.kind == "code" else WHOLE_BLOCK_CHARS):
        return [_Piece(block, 0, len(block.text))]
    spans = spans_of(block.text, block.kind) or [(0, 1)]
    if block.kind == "code":  # A line keeps its indentation.
        starts = (block.text.rfind("\n", a[1], b[0]) + 1 or b[0] for a, b in pairwise(spans))
        spans = list(zip((0, *starts), (end for _, end in spans), strict=True))
    return [_Piece(block, *span) for span in spans]


def _size(pieces: Sequence[_Piece]) -> int:
    return sum(map(len, pieces))


def _passage(pieces: Sequence[_Piece]) -> Passage:
    text = ""
    blocks: list[PassageBlock] = []

    def add(words: str, like: PassageBlock, marker: str = "") -> int:
        nonlocal text
        text += ("\n" if blocks else "") + marker + words
        blocks.append(replace(like, start=len(text) - len(words), end=len(text)))
        return len(blocks) - 1

    def position(parent: str) -> int | None:
        earlier = ((at, text[each.start : each.end]) for at, each in enumerate(blocks))
        return max((at for at, words in earlier if _stands_for(parent, words)), default=None)

    for _, of_one_block in groupby(pieces, lambda piece: id(piece.block)):
        own = list(of_one_block)
        block, above = own[0].block, None
        for parent in block.parents:
            # A list that runs on from the passage before says again what it is a list of.
            if (found := position(parent)) is None:
                found = add(parent, PassageBlock(0, 0, block.where, parent=above))
            above = found
        start, end = own[0].start, own[-1].end
        links = tuple((at - start, address) for at, address in block.links if start < at <= end)
        like = PassageBlock(0, 0, block.where, block.kind, above, links)
        add(block.text[start:end], like, block.marker)
    # Short sections that were joined on at the front hold their own headings as text.
    return Passage(text=text, blocks=tuple(blocks), headings=pieces[-1].block.headings)


def _stands_for(parent: str, words: str) -> bool:
    shortened = parent.strip("… ")
    return parent == words or (shortened != parent and shortened in words)


def _overview(passages: Sequence[Passage]) -> Passage:
    """The leading sentences of passages spread over the whole document."""
    step = max(1, len(passages) / _OVERVIEW_SENTENCES)
    spread = (passages[int(nth * step)] for nth in range(min(len(passages), _OVERVIEW_SENTENCES)))
    leads = [_Piece(lead, 0, len(lead.text)) for lead in map(_lead, spread)]
    while _size(leads) > PASSAGE_CHARS:
        leads.pop()
    return replace(_passage(leads), overview=True)


def _lead(passage: Passage) -> Block:
    headings = {block.start for block in passage.blocks if block.kind == "heading"}
    telling = (
        sentence
        for sentence in passage.sentences
        if sentence.start not in headings and len(sentence.text) >= _SHORTEST_LEAD_CHARS
    )
    lead = next(telling, passage.sentences[0])
    return Block(text=lead.text, where=lead.where)
