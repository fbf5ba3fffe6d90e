"""What a challenge is about, and what of that may leave the channel."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from core.base.chat.layout.tidy import words
from core.base.chat.message import bold
from core.base.errors import Problem
from core.base.outside.exports import (
    Block,
    Document,
    Paragraph,
    Quote,
    Source,
    Statement,
    documents_in,
    is_prose,
    statements_in,
)
from core.base.runs.run import Run
from core.base.store.database import Connection
from core.base.text.plain import one_line
from core.base.text.terms import terms
from core.features.artifacts.records import ARTIFACT, Artifact, Proposal, find, proposal_of, update
from core.features.research.notebook import RESEARCH
from core.features.research.queries import runs_of_words
from core.knowledge.evidence.comparison import figures
from core.knowledge.provenance import draw_on, inherit
from core.knowledge.search.rank import rank

DISPUTED, POSSIBLY_DISPUTED = bold("Disputed:"), bold("Possibly disputed:")

_MOST_CLAIMS = 3
_SAME_CLAIM = 0.5  # The share of a typed claim's own terms that a statement must have.
_MARKERS = re.compile(r"\s*\[\d{1,6}\]")

ASKED = "asked"  # The key of the run's data.


@dataclass(frozen=True, slots=True)
class Doubt:
    """What the challenger wrote. A stored format."""

    claim: str = ""
    reason: str = ""
    private: tuple[str, ...] = ()  # Its sentences that repeat a document or a memory,
    documents: tuple[int, ...] = ()  # and those documents.


@dataclass(frozen=True, slots=True)
class ReportClaim:
    text: str
    cites: tuple[int, ...] = ()  # Empty when the report does not make it in so many words.
    drew_on: tuple[int, ...] = ()  # Documents that its words may come from.


@dataclass(frozen=True, slots=True, kw_only=True)
class Challenge:
    """Each step reads it anew, so that no copy outlives a removal."""

    proposal: Proposal
    report: Artifact  # The version that is challenged.
    asked: Doubt
    claims: tuple[ReportClaim, ...]


async def case_of(run: Run, db: Connection) -> Challenge | None:
    """None once it is withdrawn, which it cannot be during the rest of this transaction."""
    try:
        report = await find(db, run.channel.id, run.input["artifact"], run.input["version"])
    except Problem:  # It was deleted.
        return None
    proposal, asked = await proposal_of(db, run.channel.id, run.id), await run.load(ASKED, Doubt)
    if not proposal or not asked:
        return None
    claims = tuple(claims_in(report.document, asked))
    return Challenge(proposal=proposal, report=report, asked=asked, claims=claims)


async def drawing_on(run: Run, db: Connection, document_ids: Collection[int]) -> Challenge | None:
    """As `case_of`, and from now on the challenge is withdrawn with any of these documents."""
    artifact = ARTIFACT(run.input["artifact"])
    # A removal locks its documents before their artifacts, and so must this.
    if await draw_on(db, run.channel, artifact, document_ids):
        cause = "A document was removed while I was reading it."
        raise Problem("document_removed", cause, "Retry, and I will do without it.")
    if not (case := await case_of(run, db)):
        return None
    every = sorted({*case.proposal.document_ids, *document_ids})
    proposal = replace(case.proposal, document_ids=every)
    await update(db, proposal)
    await inherit(db, RESEARCH(run.id), [artifact], only=every)  # Memory reads a run's documents.
    return replace(case, proposal=proposal)


def claims_in(report: Document, asked: Doubt) -> list[ReportClaim]:
    """The statement that was meant, or else the main conclusion: what the first heading has."""
    every = list(_claims(report, report.blocks))
    if typed := _tidied(asked.claim):
        behind = Secrets(report, asked).documents_behind(typed)
        unmatched = ReportClaim(typed, drew_on=tuple(sorted(behind)))
        return [_meant(typed, every, report.title) or unmatched]
    # Beside a conclusion stand its confidence and what would change it, which are no claims.
    lead = [b for b in report.opening() if isinstance(b, Paragraph) and b.look == "lead"]
    main = [*_claims(report, lead)] or _claims(report, report.opening())
    return list(dict.fromkeys(main))[:_MOST_CLAIMS] or every[:1]


def claim_of(report: Document, said: Statement | Quote) -> ReportClaim | None:
    """None for what rests on no source, was erased, or is the remark of an earlier challenge."""
    cited = report.cited()
    cites = (said.n,) if isinstance(said, Quote) else said.cites
    if not cites or any(n not in cited or cited[n][0].removed for n in cites):
        return None
    documents = {each for n in cites if (each := cited[n][0].document_id)}
    if isinstance(said, Quote):
        return ReportClaim(one_line(cited[said.n][1].quote), cites, tuple(documents))
    if {DISPUTED, POSSIBLY_DISPUTED}.intersection(said.text):
        return None
    return ReportClaim(
        one_line(words(said.text)), cites, tuple(sorted({*documents, *said.drew_on}))
    )


def _claims(report: Document, blocks: Sequence[Block]) -> Iterator[ReportClaim]:
    for block in blocks:
        if is_prose(block) or isinstance(block, Quote):
            said = [block] if isinstance(block, Quote) else statements_in(block)
            yield from filter(None, (claim_of(report, each) for each in said))


def _tidied(claim: str) -> str:
    return one_line(_MARKERS.sub("", claim))


def _meant(typed: str, claims: Sequence[ReportClaim], question: str) -> ReportClaim | None:
    # Every statement has the question's words, so those tell none from another.
    own = set(terms(typed)) - set(terms(question)) or set(terms(typed))
    ranked = rank(typed, sorted(claims, key=lambda each: len(each.text)), lambda each: each.text)
    close = (each.item for each in ranked if len(own & {*each.shares}) >= _SAME_CLAIM * len(own))
    return next(close, None) if own else None


# What may go to a search engine.


def public_text(report: Document) -> str:
    """The question and the quotes from the web."""
    on_the_web = (source for source in report.sources if not source.document_id)
    return "\n".join([report.title, *(each for source in on_the_web for each in _texts(source))])


def typed_text(asked: Doubt) -> str:
    return f"{_tidied(asked.claim)}\n\n{one_line(asked.reason)}"


class Secrets:
    """Words that come from documents, by way of the report or not. A challenger may paste some."""

    def __init__(self, report: Document, asked: Doubt) -> None:
        self._report, self._asked = report, asked
        self._documents = documents_in(report)
        self._exist = bool(self._documents) or any(source.removed for source in report.sources)
        private = [each for s in report.sources if s.document_id for each in _texts(s)]
        claims = filter(None, (claim_of(report, each) for each in report.statements()))
        private += [each.text for each in claims if each.drew_on]
        private += [words(each.text) for each in report.statements() if each.drew_on]
        told, held = public_text(report), "\n".join(private)
        self._runs = runs_of_words(held) - runs_of_words(told)
        self._terms = set(terms(held)) - set(terms(told))

    def public_wording(self, claim: ReportClaim) -> str:
        """All that a search engine, or a call that writes queries, may learn of a claim.

        Whoever wrote a report that draws on documents had read them, so no statement of it leaves.
        The web's quotes behind one stand in for it, or else the question, which has been out already.
        """
        if not claim.cites:
            return self.left_out_of(claim.text) or self._report.title
        if not self._exist:
            return claim.text
        cited = map(self._report.cited().__getitem__, claim.cites)
        quotes = [
            each.quote for source, each in cited if not (source.document_id or source.removed)
        ]
        return one_line(" ".join(quotes)) or self._report.title

    def left_out_of(self, typed: str) -> str:
        """Nothing of a pasted passage, and of other text no word that only documents have."""
        if not self._runs.isdisjoint(runs_of_words(typed)):
            return ""
        for sentence in self._asked.private:
            typed = typed.replace(sentence, "")
        return " ".join(word for word in typed.split() if self._terms.isdisjoint(terms(word)))

    def documents_behind(self, typed: str) -> set[int]:
        is_public = self.left_out_of(typed) == typed
        return set() if is_public else {*self._documents, *self._asked.documents}


def _texts(source: Source) -> list[str]:
    return [source.title, source.name, *(each.quote for each in source.quotes)]


def without_figures(claim: str) -> str:
    """A search for a figure finds only those who agree with it. Its unit stays."""
    for figure in figures(claim):
        claim = claim.replace(figure.text, re.sub(r"(?<![\w-])\d[\d.,]*", "", figure.text), 1)
    return claim
