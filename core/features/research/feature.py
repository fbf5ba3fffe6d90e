"""The ways into research and its challenges: for a command, a button, or another run."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from core.base.chat.grammar import checked
from core.base.chat.message import Subject
from core.base.chat.request import Request, Result
from core.base.chat.router import Action, Feature
from core.base.errors import Problem
from core.base.runs.records import plain
from core.base.runs.run import Graph, Run, start
from core.base.services import Services
from core.base.store.database import first
from core.base.text.plain import one_line
from core.base.text.terms import terms
from core.features.artifacts.artifacts import Output, output_for
from core.features.artifacts.records import ARTIFACT, Artifact, begin, find, number_in
from core.features.research import notebook, publication
from core.features.research.challenge import proposals, revision
from core.features.research.challenge.claims import ASKED, Doubt, claims_in
from core.features.research.challenge.proposals import ACCEPT_ACTION, DISMISS_ACTION
from core.features.research.commands import ACCEPT, CHALLENGE, CHALLENGES, DISMISS, RESEARCH, REWORK
from core.features.research.notebook import EFFORTS, Assignment
from core.features.research.queries import LINK, public_turns
from core.features.research.report import CHALLENGE_ACTION, REPORT, REWORKS
from core.knowledge.access import visible
from core.knowledge.documents.catalog import SHELF_KIND

if TYPE_CHECKING:
    from core.features.research.graph import Builder


@dataclass(frozen=True, slots=True, kw_only=True)
class Researched:
    status: str  # done, partial, no_evidence, cancelled or failed
    artifact_id: int | None
    notes: tuple[str, ...]
    failure: Problem | None


def feature(services: Services) -> Feature:
    accept = partial(proposals.accept, services)
    return Feature(
        commands={
            RESEARCH: partial(research, services),
            REWORK: partial(_rework_into, services),
            CHALLENGE: partial(challenge, services),
            CHALLENGES: proposals.list_open,
            ACCEPT: accept,
            DISMISS: proposals.dismiss,
        },
        actions={
            "research.subject": Action(handler=partial(research_subject, services)),
            "research.verify": Action(handler=partial(verify, services)),
            "research.rework": Action(handler=partial(rework, services)),
            CHALLENGE_ACTION: Action(handler=partial(challenge, services)),
            ACCEPT_ACTION: Action(handler=accept),
            DISMISS_ACTION: Action(handler=proposals.dismiss),
        },
        graphs=[graph_of(services, name) for name in ("research", "rework", "challenge")],
        withdrawers={notebook.RESEARCH: publication.withdraw},
        erasers=(notebook.ERASER,),
    )


async def research(
    services: Services, request: Request, *, question: str, effort: str = "thorough", out: str = ""
) -> Result:
    output = output_for(out, local_files=request.person.operator) if out else None
    return await _start(services, request, question, effort, output=output)


async def research_subject(services: Services, request: Request) -> Result:
    if not request.subject or not request.subject.title:
        cause = "This message has nothing to research."
        raise Problem("no_question", cause, "Reply with “research:” and a question.")
    return await _start(services, request, request.subject.title, "thorough")


async def verify(services: Services, request: Request, *, claim: str) -> Result:
    (await services.browser.rules(request.channel.id)).require_on()
    return await _start(services, request, claim, "quick", is_claim=True)


async def research_as_child(
    services: Services,
    run: Run,
    key: str,
    question: str,
    effort: str = "thorough",
    *,
    thread: tuple[str, ...] = (),
    links: tuple[str, ...] = (),
) -> Researched:
    """Call it from a node, which waits, in a run that was asked for the web.

    The question goes to search engines, so whatever wrote it must have seen no document.
    Addresses in it are not read: only `links`, and the card's.
    """
    task = _assignment(question, effort if effort in EFFORTS else "thorough", run.subject)
    task = replace(task, thread=thread, links=(*links, *task.links))
    child = await run.child(key, graph_of(services), title=task.question, input=plain(task))
    fields: dict[str, Any] = dict(child.result.fields)
    return Researched(
        status=fields.get("status", "partial") if child.status == "done" else child.status,
        artifact_id=int(fields["artifact"]) if "artifact" in fields else None,
        notes=child.result.notes,
        failure=child.failure,
    )


async def rework(services: Services, request: Request, *, artifact: str, kind: str) -> Result:
    report = await find(request.db, request.channel.id, int(artifact))
    return await start(
        request,
        graph_of(services, "rework"),
        title=f"{kind.capitalize()}: {report.document.title}",
        input={"artifact": report.id, "kind": kind},
        dedupe=f"{report.id} {kind}",
    )


async def _rework_into(
    services: Services, request: Request, *, into: str, report: str = ""
) -> Result:
    kind = next(each for each in REWORKS if each.endswith(into))
    artifact = number_in(report) if report else await _report_near(request)
    return await rework(services, request, artifact=str(artifact), kind=kind)


async def challenge(
    services: Services, request: Request, *, report: str, claim: str = "", reason: str = ""
) -> Result:
    # A form's answers have not been held to the command's limits yet.
    checked(CHALLENGE, {"report": report, "claim": claim, "reason": reason})
    db, channel, asked = request.db, request.channel, Doubt(claim, reason)
    if not await visible(db, channel.audience, SHELF_KIND):
        (await services.browser.rules(channel.id)).require_on()
    artifact = await find(db, channel.id, number_in(report))
    _require_a_claim(artifact, asked)
    started = await start(
        request,
        graph_of(services, "challenge"),
        title=f"Challenging report {artifact.id}",
        input={"artifact": artifact.id, "version": artifact.version},
        dedupe=repr((artifact.id, artifact.version, asked)),
        data={ASKED: asked},  # It may repeat a document, so it stays out of the trace.
        # The question of a report from documents alone may never have left the channel.
        web_asked=any(each.url and not each.document_id for each in artifact.document.sources),
    )
    await begin(db, int(str(started.fields["run"])), artifact, request.person.key)
    return started


def graph_of(services: Services, name: str = "research") -> Graph:
    def build() -> "Builder":
        from core.features.research.graph import BUILDERS  # It loads LangGraph.

        return BUILDERS[name](services)

    stop = {"research": publication.keep_what_it_has, "challenge": revision.stop}.get(name)
    on_stop = partial(stop, services) if stop else None
    return Graph(name=name, version=1, build=build, on_stop=on_stop, steerable=name == "research")


async def _start(
    services: Services,
    request: Request,
    question: str,
    effort: str,
    *,
    is_claim: bool = False,
    output: Output | None = None,
) -> Result:
    task = _assignment(question, effort, request.subject)
    # A card is no evidence for itself.
    links = dict.fromkeys([*LINK.findall(question), *(() if is_claim else task.links)])
    thread = await public_turns(request)
    task = replace(task, is_claim=is_claim, thread=thread, links=tuple(links), output=output)
    card = _card(request.subject)
    same = (task.question.casefold(), effort, is_claim, card and card.id, output)
    return await start(
        request,
        graph_of(services),
        title=question,
        input=plain(task),
        dedupe=repr(same),
        web_asked=True,
    )


def _assignment(question: str, effort: str, subject: Subject | None) -> Assignment:
    task = Assignment(question=one_line(question), effort_name=effort)
    if not (card := _card(subject)):
        return task
    links = (card.url,) if card.url else ()
    return replace(task, card_title=one_line(card.title), card_text=card.text, links=links)


def _card(subject: Subject | None) -> Subject | None:
    """Other subjects, such as an answer or a report, may hold the words of documents."""
    return subject if subject and subject.kind == "card" else None


async def _report_near(request: Request) -> int:
    subject = request.subject
    row = await first(
        request.db,
        """
        SELECT artifacts.id FROM artifacts LEFT JOIN runs ON runs.id::text = run
        WHERE artifacts.channel_id = %(channel)s AND kind = 'report'
            AND (artifacts.id::text = %(replied_to)s OR thread = %(thread)s)
        ORDER BY artifacts.id::text = %(replied_to)s DESC, artifacts.id DESC LIMIT 1
        """,
        {
            "channel": request.channel.id,
            "replied_to": subject.id if subject and subject.kind == ARTIFACT else "",
            "thread": request.thread,
        },
    )
    if not row:
        raise Problem("not_found", "I see no report here.", "Give its number from `artifacts`.")
    return int(row["id"])


def _require_a_claim(artifact: Artifact, asked: Doubt) -> None:
    if artifact.kind != REPORT:
        cause = f"Artifact {artifact.id} is a {artifact.kind}, and only reports can be challenged."
        raise Problem("not_a_report", cause, "Challenge the report that it was made from.")
    if asked.claim and not terms(asked.claim):
        cause = "That claim has no words to search for."
        raise Problem("no_claim", cause, "Write it as a sentence, or leave it out.")
    if not claims_in(artifact.document, asked):
        cause = f"Report {artifact.id} has no statement that rests on a source."
        raise Problem("no_claim", cause, "Name the claim, or research the question again.")
