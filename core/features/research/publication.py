"""The last step of a run: storing a report, plan or memo, and the result that its asker gets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from pydantic import Field

from core.base.chat.message import Message, footnote, say
from core.base.chat.outbox import revise
from core.base.chat.request import Result
from core.base.errors import Problem
from core.base.models.chat import Tier
from core.base.outside.exports import Block, Document, Heading, Table, documents_in
from core.base.runs.records import dump_result
from core.base.runs.run import Run
from core.base.services import Services
from core.base.store.database import Connection, first
from core.base.text.plain import count
from core.features.answers.verdicts import described
from core.features.artifacts.artifacts import (
    Output,
    present_artifact,
    save_artifact,
    sources_of,
    withdrawn_copy,
)
from core.features.artifacts.layout import to_markdown
from core.features.artifacts.records import Artifact, find
from core.features.research.draft import Lead, dossier_of, sections_of, verdict_of
from core.features.research.findings import quote_instead
from core.features.research.notebook import RESEARCH, Notebook, ResearchState
from core.features.research.report import (
    REPORT,
    Report,
    Setter,
    WriteUp,
    note,
    opening,
    report_buttons,
)
from core.features.research.statements import (
    HOW_TO_STATE,
    CheckedStatement,
    Checker,
    DraftStatement,
    Model,
    Reply,
    cut_note,
)
from core.knowledge.evidence.sources import Citation, Evidence, citations
from core.knowledge.memory.preferences import preferences_of
from core.knowledge.provenance import DOCUMENT, Loss, draw_on

_WITHDRAWN = "A document that this drew on was removed. The artifact has the rest."
_TOO_LATE = "A reply came after the last round of searching, and was not followed."
_NO_MODEL = "No chat model is set up, so sources are quoted and not weighed."


async def publish(services: Services, run: Run, state: ResearchState) -> None:
    if len(await run.steering()) > state.get("steers_heard", 0):
        await Notebook(run).note(_TOO_LATE, partial=False)
    await _publish(services, run)


async def keep_what_it_has(services: Services, run: Run) -> None:
    """For a run that was cancelled or ran out of budget."""
    notebook = Notebook(run)
    readings = await notebook.readings()
    for aspect in readings[-1].passages if readings else ():
        if await notebook.leads(len(readings), aspect) is None:
            await quote_instead(run, len(readings), aspect)
    if not (await dossier_of(run)).findings:
        stopped = say("The run stopped before it had found anything.")
        fields = {"status": "partial", "report": "", "citations": ()}
        await run.set_result(Result(messages=(stopped,), fields=fields))
        return
    cancelled = "The run was cancelled, and this is what it had."
    await notebook.note(cancelled if run.cancelled else (await run.budget()).note)
    await _publish(services, run)


async def hand_out(
    services: Services,
    run: Run,
    document: Document,
    kind: str,
    outcome: Result,
    output: Output | None = None,
    remarks: Sequence[str] = (),
) -> None:
    """`outcome` has the other fields, and the notes."""
    if output and output.format != "md":
        # Typesetting may take the process down, and must not take the report with it.
        await _keep(services, run, document, kind, outcome, None, remarks)
    await _keep(services, run, document, kind, outcome, output, remarks)


async def closing(run: Run) -> str:
    return f"Run {run.id} · {await run.usage()}"


async def withdraw(db: Connection, loss: Loss) -> bool:
    """What the run kept of the documents. Its report is an artifact, which is told by itself."""
    number, _, is_result = loss.key.partition(" ")
    run_id = int(number)
    if is_result:
        await _withdraw_result(db, loss.channel_id, run_id)
    await db.execute(
        "DELETE FROM findings WHERE channel_id = %s AND document_id = ANY (%s::bigint[])",
        [loss.channel_id, list(loss.ids(DOCUMENT))],
    )
    await db.execute("DELETE FROM run_data WHERE run_id = %s AND key LIKE 'written:%%'", [run_id])
    return False


async def _publish(services: Services, run: Run) -> None:
    dossier, noted = await dossier_of(run), await Notebook(run).notes()
    verdict = await verdict_of(run, dossier) if dossier.task.is_claim else None
    sections, lead = await sections_of(run, dossier), await run.load("written:lead", Lead)
    async with run.transaction() as db:
        language = (await preferences_of(db, run.channel, run.person)).language if lead else None
    written = WriteUp(sections=sections, lead=lead, verdict=verdict, language=language)
    report = Report(dossier, written)
    notes = [*(each.text for each in noted), *cut_note(report.cut)]
    if not services.models.available:
        notes.append(_NO_MODEL)
    document = report.document(notes, await closing(run))
    status = "partial" if any(each.partial for each in noted) else "done"
    fields: dict[str, object] = {"status": status if dossier.findings else "no_evidence"}
    if verdict:
        # Its quotes open the report, so they have the same numbers in both.
        fields |= {"verdict": verdict.verdict, "citations": citations(verdict.quoted)}
        fields["parts"] = [described(verdict, report.references)]
    outcome = Result(fields=fields, notes=tuple(notes))
    if dossier.findings or dossier.task.output:
        points = len(report.disagreements)
        remarks = [f"sources disagree on {count(points, 'point')}"] if points else []
        await hand_out(services, run, document, REPORT, outcome, dossier.task.output, remarks)
    else:
        nothing = Message(blocks=tuple(opening(document)))
        fields = {"report": to_markdown(document), "citations": (), **fields}
        await run.set_result(replace(outcome, messages=(nothing,), fields=fields))


async def _keep(
    services: Services,
    run: Run,
    document: Document,
    kind: str,
    outcome: Result,
    output: Output | None,
    remarks: Sequence[str],
) -> None:
    """Save it and make it the run's result, all at once, so that a removal finds both or neither."""
    small_print = [*remarks, str(await run.usage())]
    async with run.transaction() as db:
        saved = await save_artifact(
            db, run.channel, document, kind=kind, author=run.person.key, run=str(run.id)
        )
        gone = await draw_on(db, run.channel, RESEARCH(f"{run.id} result"), documents_in(document))
        shown = await _present(services, run, db, saved, small_print, output)
        fields = {
            "report": to_markdown(saved.document),
            "citations": _citations(saved.document),
            "artifact": str(saved.id),
            **shown.fields,
            **({"status": "partial"} if gone else outcome.fields),  # A verdict's would quote it.
        }
        await run.set_result(replace(shown, fields=fields, notes=outcome.notes + shown.notes), db)


async def _present(
    services: Services,
    run: Run,
    db: Connection,
    saved: Artifact,
    remarks: Sequence[str],
    output: Output | None,
) -> Result:
    """In chat a file is attached. The command line writes one only where it is told to."""
    usual = Output("md") if run.can_ask and not run.is_child else None
    message = _message(run, saved, remarks, attached=bool(output or usual))
    try:
        presented = await present_artifact(services, db, saved, message, output or usual)
    except Problem as problem:
        if not output:
            raise
        remedy = f"{problem.remedy} The {saved.kind} is kept: artifacts get {saved.id}"
        without_the_file = await _present(services, run, db, saved, remarks, None)
        return replace(without_the_file, problem=Problem(problem.code, problem.cause, remedy))
    written = {"files": [output.path]} if output and output.path else {}
    return Result(messages=(presented.message,), fields=written, notes=presented.notes)


def _message(run: Run, saved: Artifact, remarks: Sequence[str], *, attached: bool) -> Message:
    document = saved.document
    facts = [f"{saved.kind.capitalize()} {saved.id}", document.subtitle, *remarks]
    whole = [] if attached else [footnote(f"For the whole {saved.kind}: artifacts get {saved.id}")]
    return Message(
        blocks=(*opening(document), footnote(" · ".join(facts)), *whole),
        buttons=report_buttons(saved),
        key=_message_key(run.id),
    )


def _message_key(run_id: int) -> str:
    return f"report:{run_id}"


def _citations(document: Document) -> list[Citation]:
    cited = sorted(document.cited().items())
    return [Citation(n, s.name, each.where, each.quote) for n, (s, each) in cited if not s.removed]


async def _withdraw_result(db: Connection, channel_id: int, run_id: int) -> None:
    """A run posts its result while it holds its row, so the message is either here or yet to come."""
    await db.execute("UPDATE runs SET result = NULL WHERE id = %s", [run_id])
    query = "SELECT id FROM artifacts WHERE channel_id = %s AND run = %s FOR NO KEY UPDATE"
    if not (row := await first(db, query, [channel_id, str(run_id)])):
        return
    message = replace(
        withdrawn_copy(await find(db, channel_id, row["id"])), key=_message_key(run_id)
    )
    await revise(db, channel_id, _message_key(run_id), message)
    fields = {"status": "partial", "report": "", "citations": (), "artifact": str(row["id"])}
    result = Result(messages=(message,), fields=fields, notes=(_WITHDRAWN,))
    query = "UPDATE runs SET result = %s WHERE id = %s AND NOT erased"
    await db.execute(query, [dump_result(result), run_id])


# A product plan or a decision memo is written from the quotes of a report and nothing else.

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
    need: list[DraftStatement] = Field(default=[], max_length=6)
    scope: list[str] = Field(default=[], max_length=8)
    milestones: list[str] = Field(default=[], max_length=8)
    measures: list[str] = Field(default=[], max_length=6)
    risks: list[DraftStatement] = Field(default=[], max_length=6)


class Option(Reply):
    name: str
    pros: list[DraftStatement] = Field(default=[], max_length=3)
    cons: list[DraftStatement] = Field(default=[], max_length=3)


class DecisionMemo(Reply):
    recommendation: str
    reasons: list[DraftStatement] = Field(default=[], max_length=6)
    options: list[Option] = Field(default=[], max_length=4)
    risks: list[DraftStatement] = Field(default=[], max_length=6)
    steps: list[str] = Field(default=[], max_length=6)


async def rework(services: Services, run: Run, state: ResearchState) -> None:
    kind, number, setter = run.input["kind"], run.input["artifact"], Setter()
    async with run.transaction() as db:
        report = (await find(db, run.channel.id, number)).document
    evidence = _evidence(report)
    await run.progress(f"Writing the {kind}…")
    checker = Checker(evidence, report.title)
    material = f"{evidence.listing()}\n\nQuestion: {report.title}"
    blocks = await _write(Model(services, run), kind, material, checker, setter)
    notes, founded = cut_note(checker.cut), bool(setter.references.numbers)
    if not founded:
        why = "Nothing that the model wrote cites a source" if blocks else "No chat model is set up"
        notes.append(f"{why}, so this is only the evidence for a {kind}.")
        blocks = setter.listed(
            "Evidence", [CheckedStatement("", (each,)) for each in evidence.sentences]
        )
    document = Document(
        title=f"{kind.capitalize()}: {report.title}",
        subtitle=f"{datetime.now(UTC).date()} · {kind} from report {number}",
        blocks=(*blocks, *map(note, notes)),
        sources=tuple(sources_of(setter.references, {s.name: s.remark for s in report.sources})),
        closing=await closing(run),
    )
    outcome = Result(fields={"status": "done" if founded else "partial"}, notes=tuple(notes))
    await hand_out(services, run, document, kind, outcome)


def _evidence(report: Document) -> Evidence:
    quotes = (pair for _, pair in sorted(report.cited().items()))
    sentences = tuple(source.sentence(cited) for source, cited in quotes if not source.removed)
    if not sentences:
        raise Problem("no_evidence", "That report has no evidence left.", "Research it again.")
    return Evidence(sentences).within(_EVIDENCE_CHARS)


async def _write(
    model: Model, kind: str, material: str, checker: Checker, setter: Setter
) -> list[Block]:
    """Empty when no model is set up. One that fails is worth a Retry, since nothing is lost."""
    if kind == "product plan":
        if plan := await model.ask(ProductPlan, _PLAN, material, Tier.STRATEGIC):
            return list(_plan(plan, await checker.read(model, plan), setter))
    elif memo := await model.ask(DecisionMemo, _MEMO, material, Tier.STRATEGIC):
        return list(_memo(memo, await checker.read(model, memo), setter))
    if model.problem:
        raise model.problem
    return []


def _plan(plan: ProductPlan, checker: Checker, setter: Setter) -> Iterator[Block]:
    yield Heading("Proposal")
    yield from setter.prose(checker.passed([plan.proposal]), lead=True)
    yield from setter.listed("The need", checker.passed(plan.need))
    yield from setter.listed("First version", checker.passed(plan.scope))
    yield from setter.listed("Milestones", checker.passed(plan.milestones), numbered=True)
    yield from setter.listed("How we will know", checker.passed(plan.measures))
    yield from setter.listed("Risks", checker.passed(plan.risks))


def _memo(memo: DecisionMemo, checker: Checker, setter: Setter) -> Iterator[Block]:
    yield Heading("Recommendation")
    yield from setter.prose(checker.passed([memo.recommendation]), lead=True)
    yield from setter.listed("Why", checker.passed(memo.reasons))
    rows = tuple(
        tuple(tuple(map(setter.said, cell)) for cell in cells)
        for each in memo.options
        if (name := checker.passed([each.name]))
        for cells in [(name, checker.passed(each.pros), checker.passed(each.cons))]
    )
    if rows:
        yield from (Heading("Options"), Table(("Option", "For", "Against"), rows))
    yield from setter.listed("Risks", checker.passed(memo.risks))
    yield from setter.listed("Next steps", checker.passed(memo.steps), numbered=True)
