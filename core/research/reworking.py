"""A product plan or a decision memo, written from the quotes of a report and nothing else."""

from collections.abc import Iterator
from datetime import UTC, datetime

from pydantic import Field

from core.artifacts.document import Block, Document, Heading, Table, sources_of
from core.artifacts.records import find
from core.chat.request import Result
from core.errors import Problem
from core.evidence.sources import Evidence
from core.models.chat import Tier
from core.research.desk import Desk, State
from core.research.layout import Setter, note
from core.research.model import Model
from core.research.publishing import closing, hand_out
from core.research.shapes import Reply
from core.research.statements import HOW_TO_STATE, Checker, Draft, Statement, cut_note
from core.runs.run import Run

_PROPOSALS = "What you propose must hold no figure, date or address that the sentences lack."
_PLAN = f"""
Write a product plan from this research. "proposal": what to build, in one or two sentences. "need":
statements on who needs it and why. "scope": what the first version does. "milestones": in order.
"measures": how to tell that it works. "risks": statements. {_PROPOSALS} {HOW_TO_STATE}
"""
_MEMO = f"""
Write a decision memo from this research. "recommendation": one or two sentences. "reasons":
statements that support it. "options": two or three, each with statements for and against it.
"risks": statements. "steps": what to do next. {_PROPOSALS} {HOW_TO_STATE}
"""
_EVIDENCE_CHARS = 8000


class ProductPlan(Reply):
    proposal: str
    need: list[Draft] = Field(default=[], max_length=6)
    scope: list[str] = Field(default=[], max_length=8)
    milestones: list[str] = Field(default=[], max_length=8)
    measures: list[str] = Field(default=[], max_length=6)
    risks: list[Draft] = Field(default=[], max_length=6)


class Option(Reply):
    name: str
    pros: list[Draft] = Field(default=[], max_length=3)
    cons: list[Draft] = Field(default=[], max_length=3)


class DecisionMemo(Reply):
    recommendation: str
    reasons: list[Draft] = Field(default=[], max_length=6)
    options: list[Option] = Field(default=[], max_length=4)
    risks: list[Draft] = Field(default=[], max_length=6)
    steps: list[str] = Field(default=[], max_length=6)


async def rework(desk: Desk, run: Run, state: State) -> None:
    kind, number, setter = run.input["kind"], run.input["artifact"], Setter()
    async with run.transaction() as db:
        report = (await find(db, run.channel.id, number)).document
    evidence = _evidence(report)
    await run.progress(f"Writing the {kind}…")
    checker = Checker(evidence, report.title)
    material = f"{evidence.listing()}\n\nQuestion: {report.title}"
    blocks = await _write(Model(desk, run), kind, material, checker, setter)
    notes, founded = cut_note(checker.cut), bool(setter.references.numbers)
    if not founded:
        why = "Nothing that the model wrote cites a source" if blocks else "No chat model is set up"
        notes.append(f"{why}, so this is only the evidence for a {kind}.")
        blocks = setter.listed("Evidence", [Statement("", (each,)) for each in evidence.sentences])
    document = Document(
        title=f"{kind.capitalize()}: {report.title}",
        subtitle=f"{datetime.now(UTC).date()} · {kind} from report {number}",
        blocks=(*blocks, *map(note, notes)),
        sources=tuple(sources_of(setter.references, {s.name: s.remark for s in report.sources})),
        closing=await closing(run),
    )
    outcome = Result(fields={"status": "done" if founded else "partial"}, notes=tuple(notes))
    await hand_out(desk, run, document, kind, outcome)


async def _write(
    model: Model, kind: str, material: str, checker: Checker, setter: Setter
) -> list[Block]:
    """Empty when no model is set up. One that fails is worth a Retry, since nothing is lost."""
    if kind == "product plan":
        if plan := await model.ask(ProductPlan, _PLAN, material, Tier.STRATEGIC):
            return list(_plan(plan, checker, setter))
    elif memo := await model.ask(DecisionMemo, _MEMO, material, Tier.STRATEGIC):
        return list(_memo(memo, checker, setter))
    if model.problem:
        raise model.problem
    return []


def _evidence(report: Document) -> Evidence:
    quotes = (pair for _, pair in sorted(report.cited().items()))
    sentences = tuple(source.sentence(cited) for source, cited in quotes if not source.removed)
    if not sentences:
        raise Problem("no_evidence", "That report has no evidence left.", "Research it again.")
    return Evidence(sentences).within(_EVIDENCE_CHARS)


def _plan(plan: ProductPlan, checker: Checker, setter: Setter) -> Iterator[Block]:
    yield Heading("Proposal")
    yield from setter.prose(checker.advice([plan.proposal]), lead=True)
    yield from setter.listed("The need", checker.facts(plan.need))
    yield from setter.listed("First version", checker.advice(plan.scope))
    yield from setter.listed("Milestones", checker.advice(plan.milestones), numbered=True)
    yield from setter.listed("How we will know", checker.advice(plan.measures))
    yield from setter.listed("Risks", checker.facts(plan.risks))


def _memo(memo: DecisionMemo, checker: Checker, setter: Setter) -> Iterator[Block]:
    yield Heading("Recommendation")
    yield from setter.prose(checker.advice([memo.recommendation]), lead=True)
    yield from setter.listed("Why", checker.facts(memo.reasons))
    rows = tuple(
        tuple(tuple(map(setter.said, cell)) for cell in cells)
        for each in memo.options
        if (name := checker.advice([each.name]))
        for cells in [(name, checker.facts(each.pros), checker.facts(each.cons))]
    )
    if rows:
        yield from (Heading("Options"), Table(("Option", "For", "Against"), rows))
    yield from setter.listed("Risks", checker.facts(memo.risks))
    yield from setter.listed("Next steps", checker.advice(memo.steps), numbered=True)
