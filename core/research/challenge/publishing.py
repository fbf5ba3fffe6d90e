"""What the thread hears: how the claim fared, what was tried, and the version that is proposed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from core.artifacts.messages import subject_of
from core.artifacts.proposals import Proposal, message_keys, update, withdrawn
from core.chat.message import (
    Block,
    Field,
    Message,
    Quote,
    bold,
    footnote,
    link,
    paragraph,
    say,
    text,
)
from core.chat.request import Result
from core.evidence.citations import Citation
from core.evidence.sources import Sentence
from core.research.challenge.case import Case, case_of
from core.research.challenge.revising import Reviser
from core.research.challenge.showing import changes_message, described
from core.research.challenge.weighing import WEIGHED, Tested, Weighed
from core.research.desk import Desk
from core.research.notebook import Notebook
from core.runs.run import Run
from core.text.plain import count, shorten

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


@dataclass(frozen=True, slots=True, kw_only=True)
class Tried:
    queries: Sequence[str]
    pages: dict[str, str]  # Titles by address.
    documents: int  # That were searched.


async def publish(desk: Desk, run: Run) -> None:
    notebook, usage = Notebook(run), await run.usage()
    async with run.transaction() as db:
        case, weighed = await case_of(run, db), await run.load(WEIGHED, Weighed)
        if not case or not weighed:
            await run.set_result(withdrawn("its report, or a document behind it, was removed"), db)
            return
        noted = await notebook.notes()
        partial = any(each.partial for each in noted) or bool(
            await run.load("failed_searches", int)
        )
        notes = [*(each.text for each in noted), *[_NO_MODEL] * (not desk.models.available)]
        outcome = _outcome(weighed.claims, partial=partial, has_model=desk.models.available)
        hearing = _Hearing(case, weighed.claims, outcome, await _tried(notebook, weighed))
        await update(db, hearing.proposal)
        result = hearing.result(f"run {run.id} · {usage}", notes, in_chat=run.can_ask)
        fields = {"status": "partial" if partial else "done", **result.fields}
        await run.set_result(replace(result, fields=fields), db)


async def stop(desk: Desk, run: Run) -> None:
    """For a run that was cancelled or ran out of budget. Half a search must not pass for a test."""
    if await run.load(WEIGHED, Weighed) and not run.cancelled:
        await publish(desk, run)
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


async def _tried(notebook: Notebook, weighed: Weighed) -> Tried:
    pages = {url: each.title for url, each in (await notebook.reading(1)).pages.items()}
    return Tried(queries=await notebook.asked(1), pages=pages, documents=weighed.documents_searched)


class _Hearing:
    def __init__(self, case: Case, tests: Sequence[Tested], outcome: str, tried: Tried) -> None:
        self._case = case
        self._outcome = outcome
        self._tried = tried
        self._tests = list(zip(case.claims, tests, strict=True))
        self._disputed = [pair for pair in self._tests if pair[1].against]
        self._reviser = Reviser(case.report.document, self._disputed)
        self.proposal = self._proposed() if self._disputed else case.proposal

    def result(self, small_print: str, notes: Sequence[str], *, in_chat: bool) -> Result:
        report = self._case.report
        closing = footnote(f"Report {report.id}, version {report.version} · {small_print}")
        why = Message(
            blocks=(
                self._headline(),
                *self._claims(),
                *self._what_was_tried(),
                *map(footnote, notes),
                closing,
            ),
            subject=subject_of(report),
            key=message_keys(self.proposal.id)[0],
        )
        changes = [changes_message(self.proposal, in_chat=in_chat)] if self._disputed else []
        return Result(messages=(why, *changes), fields=self._fields(), notes=tuple(notes))

    def _proposed(self) -> Proposal:
        report, revision = self._case.report, self._reviser.revision()
        if report.latest > report.version:
            return replace(self._case.proposal, status="outdated", revision=revision)
        return replace(self._case.proposal, status="open", revision=revision)

    def _fields(self) -> dict[str, object]:
        against = list(dict.fromkeys(s for _, tested in self._disputed for s in tested.against))
        return {
            "outcome": self._outcome,
            "claims": [
                {"claim": claim.text, "against": self._reviser.numbers(tested.against)}
                for claim, tested in self._tests
            ],
            "citations": [
                Citation(n, each.excerpt.source, each.excerpt.where, each.text)
                for n, each in zip(self._reviser.numbers(against), against, strict=True)
            ],
            "queries": self._tried.queries,
            "pages": list(self._tried.pages),
            "documents_searched": self._tried.documents,
            "proposal": described(self.proposal) if self._disputed else None,
        }

    def _headline(self) -> Block:
        verdict, why = _HEADLINES[self._outcome]
        if self._outcome == "held" and not any(tested.compared for _, tested in self._tests):
            why = _NOTHING_NEW
        return paragraph(bold(verdict), f" {why}".rstrip())

    def _claims(self) -> Iterator[Block]:
        for claim, tested in sorted(self._tests, key=lambda pair: not pair[1].against):
            label = "The report says" if claim.cites else "The claim"
            if self._disputed and not tested.against:
                label = "Nothing found against"
            yield Field(label, text(shorten(claim.text, _QUOTE_CHARS)))
            for n, each in zip(self._reviser.numbers(tested.against), tested.against, strict=True):
                yield _quote(each, f"[{n}] ")
            if tested.closest and not self._disputed:
                yield _quote(tested.closest, "Closest: ")

    def _what_was_tried(self) -> Iterator[Block]:
        tried = self._tried
        if tried.queries:
            yield Field("Searched for", text(" · ".join(f"“{each}”" for each in tried.queries)))
        pages = [
            link(shorten(title or url, _NAME_CHARS), url) for url, title in tried.pages.items()
        ]
        named = [piece for page in pages[:_PAGES_NAMED] for piece in (" · ", page)][1:]
        more = f" · and {len(pages) - _PAGES_NAMED} more" * (len(pages) > _PAGES_NAMED)
        if tried.queries:
            read = f"Read {count(len(pages), 'new page')}"
            yield Field(read, text(*named, more)) if pages else paragraph("No new page came up.")
        if tried.documents:
            yield paragraph(f"I searched the team's {count(tried.documents, 'document')}.")


def _quote(sentence: Sentence, before: str) -> Quote:
    excerpt = sentence.excerpt
    name = link(shorten(excerpt.title or excerpt.source, _NAME_CHARS), excerpt.url)
    where = f", {excerpt.where}" * bool(excerpt.where and excerpt.where != excerpt.title)
    return Quote(shorten(sentence.text, _QUOTE_CHARS), text(before, name, where))
