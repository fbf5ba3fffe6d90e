"""The last step of a run: storing a report, plan or memo, and the result that its asker gets."""

from collections.abc import Sequence
from dataclasses import replace

from core.base.chat.message import Message, footnote, say
from core.base.chat.outbox import revise
from core.base.chat.request import Result
from core.base.errors import Problem
from core.base.models.chat import Tier
from core.base.outside.exports import Document, Heading, documents_in
from core.base.runs.records import dump_result
from core.base.runs.run import Run
from core.base.services import Services
from core.base.store.database import Connection, first
from core.base.text.plain import count
from core.base.text.terms import language_of
from core.features.answers.verdicts import described
from core.features.artifacts.artifacts import (
    Output,
    present_artifact,
    save_artifact,
    withdrawn_copy,
)
from core.features.artifacts.layout import to_markdown
from core.features.artifacts.records import Artifact, find
from core.features.research.draft import WRITTEN, conflicts_of, dossier_of, verdict_of
from core.features.research.findings import quote_instead
from core.features.research.model import Model
from core.features.research.notebook import RESEARCH, Notebook, ResearchState, findings_of
from core.features.research.report import REPORT, brief, finished, noting, opening, report_buttons
from core.features.research.writeup import HOW_TO_WRITE_UP, Setter, WriteUp, check, set_out
from core.knowledge.evidence.sources import Citation, Evidence, citations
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
    round = len(await notebook.readings())
    if round and not any(each.public and each.round == round for each in await findings_of(run)):
        await quote_instead(run, round)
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
    conflicts, setter = await conflicts_of(run, dossier), Setter(language_of(dossier.task.question))
    partial, written = any(each.partial for each in noted), await run.load(WRITTEN, Document)
    body = written or brief(dossier, verdict, conflicts, setter, partial=partial)
    notes = [*(each.text for each in noted), *[_NO_MODEL] * (not services.models.available)]
    document = finished(body, dossier, notes, services.clock().date(), await closing(run))
    status = "partial" if partial else "done"
    fields: dict[str, object] = {"status": status if dossier.findings else "no_evidence"}
    if verdict:
        # Its quotes open the report, so they have the same numbers in both.
        quoted = citations(each.unmarked for each in verdict.quoted)
        fields |= {"verdict": verdict.verdict, "citations": quoted}
        fields["parts"] = [described(verdict, setter.references)]
    outcome = Result(fields=fields, notes=tuple(notes))
    if dossier.findings or dossier.task.output:
        remarks = [f"sources disagree on {count(len(conflicts), 'point')}"] * bool(conflicts)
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
    """Where a document cites by source, the quotes of one source share its number."""
    marks = document.marks()
    cited = sorted(document.cited().items(), key=lambda each: (marks[each[0]], each[0]))
    return [Citation(marks[n], s.name, q.where, q.quote) for n, (s, q) in cited if not s.removed]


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


# A product plan or a decision memo has no sources but the quotes of a report.

_REWORKS = {
    "product plan": (
        "Proposal",
        "Write a product plan of about 500 words from this research. Its sections are: who needs it"
        " and why; the first version; milestones; how to tell that it works; risks. The conclusion"
        " is what to build.",
    ),
    "decision memo": (
        "Recommendation",
        "Write a decision memo of about 500 words from this research. Its sections are: a table of"
        " two or three options, with what speaks for and against each; risks; next steps. The"
        " conclusion is what to decide.",
    ),
}
_PROPOSALS = (
    "What you propose is a judgement, with no figure, date or address that the sources lack."
)


async def rework(services: Services, run: Run, state: ResearchState) -> None:
    kind, number, model = run.input["kind"], run.input["artifact"], Model(services, run)
    async with run.transaction() as db:
        report = (await find(db, run.channel.id, number)).document
    evidence, language = _evidence(report), language_of(report.title)
    await run.progress(f"Writing the {kind}…")
    first_heading, task = _REWORKS[kind]
    instructions, asked = f"{task} {_PROPOSALS}\n{HOW_TO_WRITE_UP}", f"Question: {report.title}"
    body, notes = None, list[str]()
    if read := await model.read(WriteUp, instructions, evidence, asked, Tier.STRATEGIC):
        written, shown = read
        checked = await check(model, written, shown, report.title)
        setter = Setter(language, shown, report.title)
        body = set_out(written, checked, setter, first_heading=first_heading)
        notes += checked.notes
    elif model.problem:
        raise model.problem  # It is worth a Retry, since nothing is lost.
    status = "done" if body else "partial"
    if not body:
        why = "Nothing that the model wrote was borne out" if read else "No chat model is set up"
        notes.append(f"{why}, so this is only the evidence for a {kind}.")
        setter = Setter(language)
        body = setter.document(
            [Heading(first_heading), Heading("Evidence"), *setter.quotes(evidence.sentences)]
        )
    document = replace(
        noting(body, notes),
        title=f"{kind.capitalize()}: {report.title}",
        subtitle=f"{model.today} · {kind} from report {number}",
        closing=await closing(run),
    )
    outcome = Result(fields={"status": status}, notes=tuple(notes))
    await hand_out(services, run, document, kind, outcome)


def _evidence(report: Document) -> Evidence:
    quotes = tuple(s.sentence(each) for s in report.sources if not s.removed for each in s.quotes)
    if not quotes:
        raise Problem("no_evidence", "That report has no evidence left.", "Research it again.")
    return Evidence(quotes)
