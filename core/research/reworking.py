"""A product plan or a decision memo, written from the quotes of a report and nothing else."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from pydantic import Field

from core.artifacts.document import Block, Document, Heading, Table, sources_of
from core.artifacts.records import find
from core.errors import Problem
from core.evidence.sources import Evidence, Excerpt, Sentence
from core.models.chat import Tier
from core.research.desk import Desk, State
from core.research.layout import Setter, note
from core.research.model import Model
from core.research.publishing import hand_out
from core.research.shapes import Reply
from core.research.statements import HOW_TO_STATE, Checker, Draft, Statement
from core.runs.run import Run
from core.text.plain import count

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
    kind, model, setter = run.input["kind"], Model(desk, run), Setter()
    async with run.transaction() as db:
        report = (await find(db, run.channel.id, run.input["artifact"])).document
    evidence = _evidence(report)
    await run.progress(f"Writing the {kind}…")
    checker = Checker(evidence, report.title)
    material = f"{evidence.listing()}\n\nQuestion: {report.title}"
    blocks: list[Block] = []
    if kind == "product plan":
        if plan := await model.ask(ProductPlan, _PLAN, material, Tier.STRATEGIC):
            blocks += _plan(plan, checker, setter)
    elif memo := await model.ask(DecisionMemo, _MEMO, material, Tier.STRATEGIC):
        blocks += _memo(memo, checker, setter)
    if model.problem:
        raise model.problem
    written = bool(setter.references.numbers)
    notes = [f"The checker cut {count(checker.cut, 'sentence')} that no source bears out."] * bool(
        checker.cut
    )
    if not written:
        why = (
            "Nothing that the model wrote rests on a source"
            if blocks
            else "No chat model is set up"
        )
        notes.append(f"{why}, so this is only the evidence for a {kind}.")
        quoted = [Statement("", (each,)) for each in evidence.sentences]
        blocks = setter.listed("Evidence", quoted)
    sources = sources_of(setter.references, {each.name: each.remark for each in report.sources})
    document = Document(
        title=f"{kind.capitalize()}: {report.title}",
        subtitle=f"{datetime.now(UTC).date()} · {kind} from report {run.input['artifact']}",
        blocks=(blocks[0], *map(note, notes), *blocks[1:]),
        sources=tuple(sources),
        closing=f"Run {run.id} · {await run.usage()}",
    )
    result = await hand_out(desk, run, document, kind, None)
    fields = {**result.fields, "status": "done" if written else "partial"}
    await run.set_result(replace(result, fields=fields, notes=(*notes, *result.notes)))


def _evidence(report: Document) -> Evidence:
    sentences = [
        Sentence(excerpt, 0, len(cited.quote))
        for _, (source, cited) in sorted(report.cited().items())
        if not source.removed
        for excerpt in [
            Excerpt(
                source=source.name,
                text=cited.quote,
                where=cited.where,
                title=source.title,
                url=source.url,
                dated=source.dated,
                origin=source.document_id,
            )
        ]
    ]
    if not sentences:
        raise Problem("no_evidence", "That report has no evidence left.", "Research it again.")
    return Evidence(tuple(sentences)).within(_EVIDENCE_CHARS)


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
