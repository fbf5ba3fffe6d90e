"""What comes of a challenge: what the thread hears, and the version that is proposed."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

from core.base.chat import message
from core.base.chat.layout.tidy import words
from core.base.chat.message import Field, Message, bold, footnote, link, paragraph, say, text
from core.base.chat.request import Result
from core.base.outside.exports import (
    Block,
    Cited,
    Document,
    Heading,
    Paragraph,
    Prose,
    Quote,
    Source,
    Statement,
    Table,
    is_prose,
    reworded,
    statement,
)
from core.base.runs.run import Run
from core.base.services import Services
from core.base.text.plain import count, one_line, shorten
from core.base.text.sentences import Sentence
from core.features.artifacts.artifacts import subject_of
from core.features.artifacts.records import (
    ChangedPassage,
    Revision,
    Status,
    message_keys,
    update,
    withdrawn,
)
from core.features.research.challenge.claims import (
    DISPUTED,
    POSSIBLY_DISPUTED,
    ReportClaim,
    case_of,
    claim_of,
)
from core.features.research.challenge.evidence import WEIGHED, Tested, TestedClaims
from core.features.research.challenge.proposals import changes_message, described
from core.features.research.notebook import Notebook, Visited
from core.knowledge.evidence.checker import shared_terms
from core.knowledge.evidence.sources import Citation

_HEADING = Heading("Challenged")
_HEADER = ("The claim", "What speaks against it")
_REPEATS = 0.7  # The share of a claim's terms by which another statement repeats it.
_SOURCES_CITED = re.compile(r"[\d,]+ sources? cited")

_NO_MODEL = "No chat model is set up, so nothing was weighed: code compared figures and words."
_HEADLINES = {
    "held": (
        "The claim held.",
        "I looked for the opposite case, and nothing that I read makes it.",
    ),
    "disputed": ("Something speaks against it.", ""),
    "possibly_disputed": ("Something may speak against it.", "Nothing was weighed, so read both."),
    "unjudged": ("No verdict.", "I saw no plain contradiction, but nothing was weighed."),
    "incomplete": ("No verdict.", "I saw nothing against it, but part of the search failed."),
}
_NOTHING_NEW = "The search brought nothing on it beyond the report's own sources."
_QUOTE_CHARS, _NAME_CHARS, _PAGES_NAMED = 400, 60, 6

Tests = Sequence[tuple[ReportClaim, Tested]]


async def publish(services: Services, run: Run) -> None:
    notebook, usage, has_model = Notebook(run), await run.usage(), services.models.available
    async with run.transaction() as db:
        case, weighed = await case_of(run, db), await run.load(WEIGHED, TestedClaims)
        if not case or not weighed:
            await run.set_result(withdrawn("its report, or a document behind it, was removed"), db)
            return
        noted, failed = await notebook.notes(), await run.load("failed_searches", int)
        partial = bool(failed) or any(each.partial for each in noted)
        notes = (*(each.text for each in noted), *[_NO_MODEL] * (not has_model))
        outcome = _outcome(weighed.claims, partial=partial, has_model=has_model)
        queries, pages = await notebook.asked(1), (await notebook.reading(1)).pages
        report, tests = case.report, list(zip(case.claims, weighed.claims, strict=True))
        reviser = Reviser(report.document, [pair for pair in tests if pair[1].against])
        closing = f"Report {report.id}, version {report.version} · run {run.id} · {usage}"
        blocks = (
            *_verdict(outcome, tests, reviser),
            *_what_was_tried(queries, pages, weighed.documents_searched),
            *map(footnote, (*notes, closing)),
        )
        messages = [Message(blocks=blocks, subject=subject_of(report), key=message_keys(run.id)[0])]
        fields = _fields(tests, reviser) | {
            "status": "partial" if partial else "done",
            "outcome": outcome,
            "queries": queries,
            "pages": list(pages),
            "documents_searched": weighed.documents_searched,
            "proposal": None,
        }
        if any(each.against for each in weighed.claims):
            status: Status = "outdated" if report.latest > report.version else "open"
            proposal = replace(case.proposal, status=status, revision=reviser.revision())
            await update(db, proposal)
            messages.append(changes_message(proposal, in_chat=run.can_ask))
            fields["proposal"] = described(proposal)
        await run.set_result(Result(messages=tuple(messages), fields=fields, notes=notes), db)


async def stop(services: Services, run: Run) -> None:
    """For a run that was cancelled or ran out of budget. Half a search must not pass for a test."""
    if await run.load(WEIGHED, TestedClaims) and not run.cancelled:
        await publish(services, run)
        return
    async with run.transaction() as db:
        if case := await case_of(run, db):
            await update(db, replace(case.proposal, status="none", revision=None))
        stopped = say("The challenge stopped early, so it says nothing for or against the claim.")
        fields = {"status": "partial", "outcome": "incomplete", "citations": (), "proposal": None}
        await run.set_result(Result(messages=(stopped,), fields=fields), db)


def _outcome(tests: Sequence[Tested], *, partial: bool, has_model: bool) -> str:
    if against := [each for each in tests if each.against]:
        return "disputed" if any(each.by_model for each in against) else "possibly_disputed"
    if not has_model or any(each.compared and not each.by_model for each in tests):
        return "unjudged"
    return "incomplete" if partial else "held"


def _fields(tests: Tests, reviser: "Reviser") -> dict[str, object]:
    against = list(dict.fromkeys(each for _, tested in tests for each in tested.against))
    return {
        "claims": [{"claim": c.text, "against": reviser.marks(t.against)} for c, t in tests],
        "citations": [
            Citation(n, each.excerpt.source, each.excerpt.where, each.text)
            for n, each in zip(reviser.marks(against), against, strict=True)
        ],
    }


def _verdict(outcome: str, tests: Tests, reviser: "Reviser") -> Iterator[message.Block]:
    headline, why = _HEADLINES[outcome]
    if outcome == "held" and not any(tested.compared for _, tested in tests):
        why = _NOTHING_NEW
    yield paragraph(bold(headline), f" {why}".rstrip())
    disputed = any(tested.against for _, tested in tests)
    for claim, tested in sorted(tests, key=lambda pair: not pair[1].against):
        label = "The report says" if claim.cites else "The claim"
        if disputed and not tested.against:
            label = "Nothing found against"
        yield Field(label, text(shorten(claim.text, _QUOTE_CHARS)))
        for n, each in zip(reviser.marks(tested.against), tested.against, strict=True):
            yield _quote(each, f"[{n}] ")
        if tested.closest and not disputed:
            yield _quote(tested.closest, "Closest: ")


def _what_was_tried(
    queries: Sequence[str], pages: Mapping[str, Visited], documents: int
) -> Iterator[message.Block]:
    if queries:
        yield Field("Searched for", text(" · ".join(f"“{each}”" for each in queries)))
        links = [link(shorten(each.title or url, _NAME_CHARS), url) for url, each in pages.items()]
        named = [piece for page in links[:_PAGES_NAMED] for piece in (" · ", page)][1:]
        more = f" · and {len(pages) - _PAGES_NAMED} more" * (len(pages) > _PAGES_NAMED)
        read = f"Read {count(len(pages), 'new page')}"
        yield Field(read, text(*named, more)) if pages else paragraph("No new page came up.")
    if documents:
        yield paragraph(f"I searched the team's {count(documents, 'document')}.")


def _quote(sentence: Sentence, before: str) -> message.Quote:
    excerpt = sentence.excerpt
    name = link(shorten(excerpt.title or excerpt.source, _NAME_CHARS), excerpt.url)
    where = f", {excerpt.where}" * bool(excerpt.where and excerpt.where != excerpt.title)
    return message.Quote(shorten(sentence.text, _QUOTE_CHARS), text(before, name, where))


# In the proposed version, citations keep their numbers and new ones follow them.


class Reviser:
    def __init__(self, report: Document, disputed: Tests) -> None:
        self._report = report
        self._disputed = disputed
        self._sources = list(report.sources)
        self._changes: list[ChangedPassage] = []
        for _, tested in disputed:
            self.numbers(tested.against)

    def revision(self) -> Revision:
        blocks = [new for block in self._report.blocks for new in self._revised(block)]
        self._changes += [
            ChangedPassage("", f"“{claim.text}” {self._shown([self._remark(tested)])}")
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

    def marks(self, sentences: Iterable[Sentence]) -> list[int]:
        """As a reader sees them."""
        return self._marks(self.numbers(sentences))

    def _marks(self, numbers: Iterable[int]) -> list[int]:
        marks = replace(self._report, sources=tuple(self._sources)).marks()
        return [marks[n] for n in numbers]

    def _shown(self, prose: Sequence[Statement]) -> str:
        marks = ("".join(f"[{n}]" for n in sorted({*self._marks(s.cites)})) for s in prose)
        return one_line(" ".join(f"{words(s.text)} {m}" for s, m in zip(prose, marks, strict=True)))

    def numbers(self, sentences: Iterable[Sentence]) -> list[int]:
        return [self._number(each) for each in sentences]

    def _number(self, sentence: Sentence) -> int:
        excerpt, sources = sentence.excerpt, self._sources
        names = [(each.name, each.document_id) for each in sources]
        if (name := (excerpt.source, excerpt.origin)) not in names:
            names.append(name)
            sources.append(replace(Source.of(excerpt), remark="found by a challenge"))
        source = sources[at := names.index(name)]
        if known := [each.n for each in source.quotes if each.quote == sentence.text]:
            return known[0]
        n = 1 + max((quote.n for each in sources for quote in each.quotes), default=0)
        sources[at] = replace(
            source, quotes=(*source.quotes, Cited(n, sentence.text, excerpt.where))
        )
        return n

    def _revised(self, block: Block) -> Iterator[Block]:
        yield reworded(block, self._prose) if is_prose(block) else block
        own = claim_of(self._report, block) if isinstance(block, Quote) else None
        if own and (hit := self._hit(own)):
            before, remark = f"“{own.text}” [{self._marks(own.cites)[0]}]", self._remark(hit[1])
            self._changes.append(ChangedPassage(before, f"{before} {self._shown([remark])}"))
            yield Paragraph((remark,))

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
        self._changes.append(ChangedPassage(self._shown([said]), self._shown(after)))
        return after

    def _hit(self, own: ReportClaim) -> tuple[ReportClaim, Tested] | None:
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
