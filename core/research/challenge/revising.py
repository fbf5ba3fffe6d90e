"""The version that a challenge proposes. Citations keep their numbers, and new ones follow them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from core.artifacts.document import (
    Block,
    Bullets,
    Cited,
    Document,
    Heading,
    Paragraph,
    Prose,
    Quote,
    Source,
    Statement,
    Table,
    statement,
)
from core.artifacts.proposals import Change, Revision
from core.chat.layout.tidy import words
from core.evidence.checker import shared_terms
from core.evidence.sources import Sentence
from core.research.challenge.claims import DISPUTED, POSSIBLY_DISPUTED, Claim, claim_of
from core.research.challenge.weighing import Tested
from core.research.credibility import Assessor
from core.text.plain import count, one_line

_HEADING = Heading("Challenged")
_HEADER = ("The claim", "What speaks against it")
_REPEATS = 0.7  # The share of a claim's terms by which another statement repeats it.
_SOURCES_CITED = re.compile(r"[\d,]+ sources? cited")


class Reviser:
    def __init__(self, report: Document, disputed: Sequence[tuple[Claim, Tested]]) -> None:
        self._report = report
        self._disputed = disputed
        self._sources = list(report.sources)
        self._changes: list[Change] = []
        for _, tested in disputed:
            self.numbers(tested.against)

    def revision(self) -> Revision:
        blocks = [new for block in self._report.blocks for new in self._revised(block)]
        self._changes += [
            Change("", f"“{claim.text}” {_shown([self._remark(tested)])}")
            for claim, tested in self._disputed
            if not claim.cites
        ]
        cited = f"{count(len(self._sources), 'source')} cited"
        document = replace(
            self._report,
            subtitle=_SOURCES_CITED.sub(cited, self._report.subtitle),
            blocks=self._with_both_sides(blocks),
            sources=tuple(self._sources),
        )
        return Revision(document, tuple(dict.fromkeys(self._changes)))

    def numbers(self, sentences: Iterable[Sentence]) -> list[int]:
        return [self._number(each) for each in sentences]

    def _number(self, sentence: Sentence) -> int:
        excerpt, sources = sentence.excerpt, self._sources
        names = [(each.name, each.document_id) for each in sources]
        if (name := (excerpt.source, excerpt.origin)) not in names:
            names.append(name)
            sources.append(_source(sentence))
        source = sources[at := names.index(name)]
        if known := [each.n for each in source.quotes if each.quote == sentence.text]:
            return known[0]
        n = 1 + max((quote.n for each in sources for quote in each.quotes), default=0)
        sources[at] = replace(
            source, quotes=(*source.quotes, Cited(n, sentence.text, excerpt.where))
        )
        return n

    def _revised(self, block: Block) -> Iterator[Block]:
        match block:
            case Paragraph():
                yield replace(block, prose=self._prose(block.prose))
            case Bullets():
                yield replace(block, items=tuple(map(self._prose, block.items)))
            case Quote() if (own := claim_of(self._report, block)) and (hit := self._hit(own)):
                before = f"“{own.text}” [{block.n}]"
                remark = self._remark(hit[1])
                self._changes.append(Change(before, f"{before} {_shown([remark])}"))
                yield from (block, Paragraph((remark,)))
            case _:
                yield block

    def _prose(self, prose: Prose) -> Prose:
        return tuple(new for said in prose for new in self._statement(said))

    def _statement(self, said: Statement) -> Prose:
        if not (own := claim_of(self._report, said)) or not (hit := self._hit(own)):
            return (said,)
        claim, tested = hit
        after: Prose = (said, self._remark(tested))
        # One that only repeats the claim may say more besides, which a rewrite would lose.
        if tested.corrected and own.text == claim.text:
            new = tested.corrected
            drew_on = (*new.drew_on, *own.drew_on)
            after = (statement(new.text, cites=self.numbers(new.cited), drew_on=drew_on),)
        self._changes.append(Change(_shown([said]), _shown(after)))
        return after

    def _hit(self, own: Claim) -> tuple[Claim, Tested] | None:
        """The disputed claim that this is, or else one that it repeats from the same quote."""
        same = [pair for pair in self._disputed if pair[0].text == own.text]
        repeated = [
            (claim, tested)
            for claim, tested in self._disputed
            if set(claim.cites) & set(own.cites) and shared_terms(claim.text, own.text) >= _REPEATS
        ]
        return next(iter(same or repeated), None)

    def _remark(self, tested: Tested) -> Statement:
        first = tested.against[:1]
        label = DISPUTED if tested.by_model else POSSIBLY_DISPUTED
        return statement(label, f" “{one_line(first[0].text)}”", cites=self.numbers(first))

    def _with_both_sides(self, blocks: list[Block]) -> tuple[Block, ...]:
        """The table also keeps in use the quotes that a rewritten statement no longer cites."""
        rows = tuple(
            (
                (statement(claim.text, cites=claim.cites, drew_on=claim.drew_on),),
                tuple(
                    statement(f"“{one_line(each.text)}”", cites=self.numbers([each]))
                    for each in tested.against
                ),
            )
            for claim, tested in self._disputed
        )
        if _HEADING in blocks[-2:-1] and isinstance(earlier := blocks[-1], Table):
            return (*blocks[:-1], replace(earlier, rows=(*earlier.rows, *rows)))
        return (*blocks, _HEADING, Table(_HEADER, rows))


def disputes_in(report: Document) -> list[tuple[str, str]]:
    """Each claim that an accepted challenge disputed, with the first quote against it."""
    return [
        (words(claim[0].text), words(against[0].text))
        for block, following in pairwise(report.blocks)
        if block == _HEADING and isinstance(following, Table)
        for claim, against in following.rows
        if claim and against
    ]


def _source(sentence: Sentence) -> Source:
    excerpt = sentence.excerpt
    rated = Assessor({})(excerpt)
    return Source(
        name=excerpt.source,
        title=excerpt.title,
        url=excerpt.url,
        dated=excerpt.dated,
        remark=f"credibility {rated.level}: {rated.reason} · found by a challenge",
        document_id=excerpt.origin,
    )


def _shown(prose: Sequence[Statement]) -> str:
    parts = (f"{words(said.text)} {''.join(f'[{n}]' for n in said.cites)}" for said in prose)
    return one_line(" ".join(parts))
