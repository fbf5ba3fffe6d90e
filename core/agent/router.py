"""A message to the bot that is not beyond doubt a command. One model call says what it asks for.

With no model it is a question, and so it is when that call fails.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime, time, tzinfo
from functools import partial, reduce
from typing import Any

from core.agent.commands import MAIL
from core.agent.decisions import keep_decision
from core.agent.errands import steps_for
from core.agent.orders import CONFIRM, as_an_answer, confirm, obey
from core.agent.plan import GIVEN_PLAN, GRAPH, WORK, Asked, Step, withdraw, withdraw_request
from core.agent.planner import Routing, is_in, read_request, steps_in
from core.agent.thread import earlier_requests, not_kept, numbered_in
from core.base.browser import SEARCH
from core.base.chat.grammar import hint_for, parse_message
from core.base.chat.message import say
from core.base.chat.request import Request, Result, Upload
from core.base.chat.router import Action, Feature
from core.base.chat.talk import Heard, said_in
from core.base.errors import Problem
from core.base.models.chat import Payer
from core.base.models.server import MAX_IMAGES, data_url, image_type
from core.base.runs.records import plain
from core.base.runs.run import Graph, Run, start
from core.base.services import Services
from core.base.text.plain import shorten
from core.features.answers.ask import add_attached, answer, both, names_of
from core.features.answers.commands import ASK, MAX_QUESTION_CHARS, VERIFY
from core.features.answers.records import has_documents
from core.features.answers.verify import verify
from core.features.artifacts.records import ARTIFACT
from core.features.skills.records import matching_skill, seen_in
from core.features.skills.schedules import Errand
from core.knowledge.evidence.checker import invention
from core.knowledge.memory.preferences import clock_for
from core.knowledge.memory.records import REQUEST
from core.knowledge.provenance import draw_on

_REPLY_CHARS = 300
_NO_MODEL = (
    "It takes a chat model to act on plain words or to sum up, so I took this as a question."
)
_NOT_READ = "I could not work out what you want done, so I took this as a question."
# The command's name is no part of the question, and would be searched for with it.
_ASK = re.compile(rf"^{ASK.name}\s+", re.IGNORECASE)


def feature(services: Services) -> Feature:
    graph = Graph(name=GRAPH, version=1, build=partial(_build, services), on_stop=_stop)
    return Feature(
        commands={MAIL: partial(_mail, graph)},
        actions={
            SEARCH: Action(handler=partial(_search_the_web, graph)),
            CONFIRM: Action(handler=partial(confirm, services), slow=True),
        },
        graphs=(graph,),
        on_other_text=partial(_on_other_text, services, graph),
        reads_language=lambda: services.models.available,
        on_errand=partial(_start_errand, graph),
        withdrawers={WORK: withdraw, REQUEST: withdraw_request},
    )


def _build(services: Services) -> Any:
    from core.agent.graph import agent_graph  # LangGraph is slow to load.

    return agent_graph(services)


async def _stop(run: Run) -> None:
    from core.agent.graph import stop

    await stop(run)


async def _search_the_web(graph: Graph, request: Request, *, query: str) -> Result:
    """The button that showed this query."""
    asked = Asked(text=query, thread=request.thread, is_query=True)
    return await start(request, graph, title=query, input=plain(asked), dedupe=query)


async def _on_other_text(services: Services, graph: Graph, request: Request, text: str) -> Result:
    images = _images(request.uploads)
    files = tuple(each for each in request.uploads if not image_type(each.content))
    request, text = replace(request, uploads=files), text.strip()
    if not text and not images:
        return await add_attached(services, request, asks=False)
    asked, earlier = await _asked(request, _ASK.sub("", text) or "What does this show?")
    asked = replace(asked, images=len(images))
    clock = await clock_for(request)
    facts = await _facts(services, request, asked, clock)
    routing, steps, notes = await _read(services, request, asked, facts)
    done = await _obey_all(services, request, asked, routing)
    if files and not any(_took_files(services, each) for each in done):
        added = await add_attached(services, request, asks=bool(steps))
        done.append(both(added, Result()))
        asked = replace(asked, files=names_of(files, added))
    request, since = replace(request, uploads=()), _since(routing, clock)
    if routing.keeps_decision:
        heard = await _heard(services, request, since)
        kept = await keep_decision(services, request, asked.text, heard.said)
        done.append(replace(kept, ran=("remember", {}), notes=(*kept.notes, *heard.notes)))
    if len(steps) == 1 and steps[0].agent in ("documents", "verify"):
        done.append(await _answer(services, request, asked, steps[0], since))
    elif steps:
        asked = replace(asked, since=since.isoformat() if since else "")
        done.append(await _begin(graph, request, asked, earlier, steps, images))
    elif not done:
        done.append(Result(messages=(replace(say(routing.reply), place="thread"),)))
    result = reduce(_followed_by, done)
    return as_an_answer(replace(result, notes=(*result.notes, *notes)))


async def _mail(graph: Graph, request: Request, *, what: str) -> Result:
    asked, earlier = await _asked(request, f"{MAIL.name} {what}")
    return await _begin(graph, request, asked, earlier, [Step(n=1, agent="tools", task=asked.text)])


async def _asked(request: Request, text: str) -> tuple[Asked, list[int]]:
    """With the memories that its earlier requests come from."""
    earlier = await earlier_requests(request)
    asked = Asked(
        text=text,
        earlier=tuple(earlier.values()),
        thread=request.thread,
        has_documents=await has_documents(request),
        has_card=bool(request.subject and request.subject.text),
    )
    return asked, list(earlier)


async def _begin(
    graph: Graph,
    request: Request,
    asked: Asked,
    earlier: Sequence[int],
    steps: Sequence[Step],
    images: Sequence[str] = (),
) -> Result:
    data = {GIVEN_PLAN: steps, **({"images": images} if images else {})}
    started = await start(request, graph, title=asked.text, input=plain(asked), data=data)
    await draw_on(request.db, request.channel, WORK(started.fields["run"]), earlier)
    return started


async def _read(
    services: Services, request: Request, asked: Asked, facts: Sequence[str]
) -> tuple[Routing, list[Step], list[str]]:
    """What to do, with notes on what was degraded."""
    question = Step(n=1, agent="vision" if asked.images else "documents", task=asked.text)
    try:
        if len(asked.text) > MAX_QUESTION_CHARS:
            cause = f"A message to me may have {MAX_QUESTION_CHARS:,} characters at most."
            remedy = "Shorten it. To add the text as a document, attach it as a file."
            raise Problem("too_long", cause, remedy)
        routing = await read_request(services, Payer(request.channel, request.person), asked, facts)
        steps = steps_in(routing, asked)
    except Problem as problem:
        if parse_message(services.commands, asked.text):
            typed = {"line": asked.text, "asked_by": asked.text}
            return Routing.model_validate({"commands": [typed]}), [], []
        if problem.code in ("too_long", "too_many"):
            raise
        why = _NO_MODEL if problem.code == "no_model" else f"{_NOT_READ} {problem}"
        return Routing(), [question], [f"{why} {hint_for(services.commands, asked.text)}".strip()]
    commands = [each for each in routing.commands if is_in(asked, each.asked_by)]
    reply = "" if invention(routing.reply, asked.words) else shorten(routing.reply, _REPLY_CHARS)
    routing = routing.model_copy(update={"commands": commands, "reply": reply})
    if not (steps or commands or reply or routing.keeps_decision):
        steps = [question]
    elif len(steps) == 1 and steps[0].agent == "documents" and (asked.images or not commands):
        steps = [question]  # In the asker's own words.
    return routing, steps, []


async def _facts(services: Services, request: Request, asked: Asked, clock: tzinfo) -> list[str]:
    subject, origin = request.subject, request.origin
    kind, number = (subject.kind, subject.id) if subject else ("", "")
    skills = [
        f"{each.name}({', '.join(each.recipe.parameters)})"
        + " (web)" * any(step.web for step in steps_for(each.recipe.steps))
        for each in await seen_in(request.db, request.channel)
    ]
    numbered = await numbered_in(request)
    facts = {
        f"Today is {services.clock().astimezone(clock):%A, %Y-%m-%d}, in {clock}.": True,
        "The team has no documents yet.": not asked.has_documents,
        "It is written in a thread.": origin and (origin.thread or origin.reply_to),
        "It replies to a news card, which the documents agent reads.": kind == "card",
        f"It replies to the report with the number {number}.": kind == ARTIFACT,
        f"It is written under {', '.join(numbered)}.": numbered,
        "An image is attached.": asked.images,
        "Files are attached, which are added as documents anyway.": request.uploads,
        f"Skills, for `skills run` if one does all that is asked: {'; '.join(skills)}": skills,
    }
    return [fact for fact, holds in facts.items() if holds]


async def _obey_all(
    services: Services, request: Request, asked: Asked, routing: Routing
) -> list[Result]:
    """One that fails undoes none of those before it, and stops those after it."""
    done: list[Result] = []
    for command in routing.commands:
        try:
            async with request.db.transaction():
                done.append(await obey(services, request, asked, command.line))
        except Problem as problem:
            if not done:
                raise
            return [*done, Result(problem=problem)]
    return done


def _took_files(services: Services, result: Result) -> bool:
    name = result.ran[0] if result.ran else ""
    return any(each.takes_files for each in services.commands if each.name == name)


async def _answer(
    services: Services, request: Request, asked: Asked, step: Step, since: datetime | None
) -> Result:
    """With no run. Other people's words reach only calls that can do nothing but read."""
    heard = await _heard(services, request, since)
    if step.agent == "verify":
        claim = "" if step.refers_back else step.task
        result = await verify(services, request, claim, said=heard.said)
        ran = (VERIFY.name, {"claim": claim})
    else:
        question = step.task or asked.text
        skill = await matching_skill(request.db, request.channel, question)
        result = await answer(
            *(services, request, question),
            said=await not_kept(request, heard.said),
            across=True,
            about=asked.files,
            guidance=skill.recipe.advice if skill else "",
        )
        ran = (ASK.name, {"question": question})
    return replace(result, ran=ran, notes=(*result.notes, *heard.notes))


async def _heard(services: Services, request: Request, since: datetime | None) -> Heard:
    where = (request.db, request.channel, request.person, request.origin)
    return await said_in(services.people, *where, since, await clock_for(request))


def _since(routing: Routing, clock: tzinfo) -> datetime | None:
    with suppress(ValueError):
        return datetime.combine(date.fromisoformat(routing.since[:10]), time(), clock)
    return None


def _followed_by(first: Result, then: Result) -> Result:
    return replace(
        then,
        messages=(*first.messages, *then.messages),
        fields={**first.fields, **then.fields},
        notes=(*first.notes, *then.notes),
        problem=first.problem or then.problem,
        final=then.final or first.final,
    )


def _images(uploads: Sequence[Upload]) -> list[str]:
    images = [each for each in uploads if image_type(each.content)]
    if len(images) > MAX_IMAGES:
        cause = f"I look at {MAX_IMAGES} images at most in one message."
        raise Problem("too_many", cause, "Send the rest in another.")
    return [data_url(each.name, each.content) for each in images]


async def _start_errand(graph: Graph, request: Request, errand: Errand) -> Result:
    """A skill's steps are the plan, and all else is as for any request."""
    asked = Asked(
        text="\n".join(step.task for step in errand.steps),
        thread=request.thread,
        has_documents=await has_documents(request),
        may_run_code=errand.may_run_code,
    )
    data: dict[str, object] = {"note:skill": errand.note}
    if len(errand.steps) > 1 or errand.steps[0].agent:  # A bare request is planned as usual.
        data[GIVEN_PLAN] = steps_for(errand.steps)
    return await start(request, graph, title=errand.title, input=plain(asked), data=data)
