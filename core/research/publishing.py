"""Storing the report, and the result that people and scripts get."""

from collections.abc import Sequence
from dataclasses import replace

from core.artifacts.document import Document
from core.artifacts.erasure import documents_in
from core.artifacts.markdown import to_markdown
from core.artifacts.output import Output
from core.artifacts.records import Artifact
from core.chat.message import Button, Message, footnote, say
from core.chat.request import Result, answer
from core.evidence.citations import Citation, citations
from core.library.answers.wording import described
from core.library.derived import track
from core.memory.preferences import preferences_of
from core.research.desk import Desk, State
from core.research.dossier import dossier_of
from core.research.erasure import DERIVED
from core.research.extraction import quote_instead
from core.research.layout import opening
from core.research.notebook import Notebook
from core.research.report import Report, Written
from core.research.statements import cut_note
from core.research.verdict import verdict_of
from core.research.writing import Lead, sections_of
from core.runs.run import Run
from core.text.plain import count

REPORT = "report"
REWORK_ACTION = "research.rework"
REWORKS = ("product plan", "decision memo")

_TOO_LATE = "A reply came after the last round of searching, and was not followed."
_NO_MODEL = "No chat model is set up, so sources are quoted and not weighed."


async def publish(desk: Desk, run: Run, state: State) -> None:
    if len(await run.steering()) > state.get("steers_heard", 0):
        await Notebook(run).note(_TOO_LATE, partial=False)
    await _publish(desk, run)


async def keep_what_it_has(desk: Desk, run: Run) -> None:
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
    await _publish(desk, run)


async def _publish(desk: Desk, run: Run) -> None:
    dossier, noted = await dossier_of(run), await Notebook(run).notes()
    verdict = await verdict_of(run, dossier) if dossier.task.is_claim else None
    sections, lead = await sections_of(run, dossier), await run.load("written:lead", Lead)
    async with run.transaction() as db:
        language = (await preferences_of(db, run.channel, run.person)).language if lead else None
    written = Written(sections=sections, lead=lead, verdict=verdict, language=language)
    report = Report(dossier, written)
    notes = [*(each.text for each in noted), *cut_note(report.cut)]
    if not desk.models.available:
        notes.append(_NO_MODEL)
    document = report.document(notes, await closing(run))
    if dossier.findings or dossier.task.output:
        points = len(report.disagreements)
        remarks = [f"sources disagree on {count(points, 'point')}"] if points else []
        result = await hand_out(desk, run, document, REPORT, dossier.task.output, remarks)
    else:
        nothing = Message(blocks=tuple(opening(document)))
        result = answer(nothing, report=to_markdown(document), citations=())
    status = "partial" if any(each.partial for each in noted) else "done"
    fields = {**result.fields, "status": status if dossier.findings else "no_evidence"}
    if verdict:
        # Its quotes open the report, so they have the same numbers in both.
        fields |= {"verdict": verdict.verdict, "citations": citations(verdict.quoted)}
        fields["parts"] = [described(verdict, report.references)]
    await run.set_result(replace(result, fields=fields, notes=(*notes, *result.notes)))


async def closing(run: Run) -> str:
    return f"Run {run.id} · {await run.usage()}"


async def hand_out(
    desk: Desk,
    run: Run,
    document: Document,
    kind: str,
    output: Output | None,
    remarks: Sequence[str] = (),
) -> Result:
    """In chat the file is attached. The command line writes one only where it is told to."""
    if not output and run.can_ask and not run.is_child:
        output = Output("md")
    small_print = [*remarks, str(await run.usage())]
    async with run.transaction() as db:
        saved = await desk.artifacts.save(
            db, run.channel, document, kind=kind, author=run.person.key, run=str(run.id)
        )
        await track(DERIVED, db, run.channel, str(run.id), documents_in(saved.document))
        message = _message(run, saved, small_print, attached=output is not None)
        presented = await desk.artifacts.present(db, saved, message, output)
    fields = {
        "report": to_markdown(saved.document),
        "citations": _citations(saved.document),
        "artifact": str(saved.id),
    }
    return Result(messages=(presented.message,), fields=fields, notes=presented.notes)


def _citations(document: Document) -> list[Citation]:
    cited = sorted(document.cited().items())
    return [Citation(n, s.name, each.where, each.quote) for n, (s, each) in cited if not s.removed]


def _message(run: Run, saved: Artifact, remarks: Sequence[str], *, attached: bool) -> Message:
    document = saved.document
    facts = [document.subtitle, *remarks]
    whole = [] if attached else [footnote(f"For the whole {saved.kind}: artifacts get {saved.id}")]
    buttons = tuple(
        Button(
            label=kind.capitalize(),
            action=REWORK_ACTION,
            arguments={"artifact": str(saved.id), "kind": kind},
        )
        for kind in REWORKS
        if saved.kind == REPORT and document.sources
    )
    return Message(
        blocks=(*opening(document), footnote(" · ".join(facts)), *whole),
        buttons=buttons,
        key=f"report:{run.id}",
    )
