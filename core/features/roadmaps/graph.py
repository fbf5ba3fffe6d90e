"""A roadmap's run: search, plan and publish. The names of these nodes are a stored format.

A model writes the steps and names their readings by number, and code checks every step.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, TypedDict

from langgraph.graph import START, StateGraph
from pydantic import BaseModel, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from core.base.browser import sends
from core.base.chat.message import Bullets, Button, Message, code, paragraph, text
from core.base.chat.request import Result
from core.base.errors import Problem
from core.base.models.chat import Tier
from core.base.runs.nodes import node
from core.base.runs.records import typed
from core.base.runs.run import Run
from core.base.services import Services
from core.base.store.database import Connection, first, one
from core.base.text.plain import count, one_line, shorten
from core.features.roadmaps import material, records
from core.features.roadmaps.material import Material, distinct, from_hit, in_turns
from core.features.roadmaps.records import FEWEST_STEPS, MOST_STEPS, Lesson, Roadmap, Wanted
from core.knowledge.documents.catalog import search
from core.knowledge.evidence.checker import invention
from core.knowledge.evidence.sources import Picked
from core.knowledge.provenance import draw_on

_INSTRUCTIONS = """
Plan a learning roadmap from the numbered readings, from the foundations to advanced practice, in
the topic's language. Give each step a short title with no number, a goal that says what the learner
can do afterwards, the numbers of one or two readings that no earlier step has, and one check question
that those readings answer. Use no figure, address or quotation that they do not have. Skip
readings that are off the topic, and what is done already. Write fewer steps rather than pad.
"""
_PLAN = "plan"
_MOST_READINGS_A_STEP = 2
_MOST_READINGS = 20
_PLAIN_STEPS = 8
_PLAIN = "each step is one reading, in the order in which they were found."


class WrittenLesson(BaseModel):
    title: str = ""
    goal: str = ""
    readings: Picked = []
    question: str = ""


def _or_empty(written: object, validate: ValidatorFunctionWrapHandler) -> object:
    """A malformed step becomes an empty one, and does not take the others with it."""
    with suppress(ValidationError):
        return validate(written)
    return WrittenLesson()


class WrittenLessons(BaseModel):
    steps: list[Annotated[WrittenLesson, WrapValidator(_or_empty)]]


@dataclass(frozen=True, slots=True)
class LessonPlan:
    lessons: tuple[Lesson, ...]  # Besides those that are kept. There may be too few.
    notes: tuple[str, ...]


class RoadmapState(TypedDict):
    """Empty: the steps hand their work on through `run.save`."""


def roadmap_graph(services: Services) -> StateGraph[Any, Any, Any, Any]:
    steps = {"search": material.search, "plan": _plan, "publish": _publish}
    graph = StateGraph[Any, Any, Any, Any](RoadmapState)
    graph.add_sequence([(name, node(partial(step, services))) for name, step in steps.items()])
    return graph.add_edge(START, "search")


async def _plan(services: Services, run: Run, state: object) -> None:
    wanted = typed(Wanted, run.input)
    await run.progress("Planning the steps…")
    async with services.database.connection() as db:
        asked = f"{wanted.topic} {wanted.wish}".strip()
        searched = await search(services, db, run.channel, asked, _MOST_READINGS)
        before = wanted.roadmap_id and await records.find(db, run.channel.id, wanted.roadmap_id)
    done = [step.lesson for step in before.kept] if before else []
    sections = [found for hit in searched.hits for found in from_hit(hit, wanted)]
    pages = await run.load(material.PAGES, list[Material]) or []
    found = distinct(in_turns(sections, pages), (r for lesson in done for r in lesson.readings))
    found = found[:_MOST_READINGS]
    notes = [*(await run.load(material.NOTES, list[str]) or ()), *searched.notes]
    lessons = await _lessons(services, run, found, done, notes)
    await run.save(_PLAN, LessonPlan(tuple(lessons), tuple(dict.fromkeys(notes))))
    await run.verdict(f"{count(len(lessons), 'step')} from {count(len(found), 'reading')}")


async def _lessons(
    services: Services,
    run: Run,
    found: Sequence[Material],
    done: Sequence[Lesson],
    notes: list[str],
) -> list[Lesson]:
    wanted = typed(Wanted, run.input)
    fewest, most = max(1, FEWEST_STEPS - len(done)), MOST_STEPS - len(done)
    plain = list(map(_plain_lesson, found[: min(most, max(_PLAIN_STEPS - len(done), 3))]))
    if len(found) < fewest:
        return plain
    lines = [f"[{n}] {each.text}" for n, each in enumerate(found, 1)]
    lines += ["", wanted.worded, *(f"Done already: {lesson.title}" for lesson in done)]
    try:
        reply = await services.models.ask(
            WrittenLessons,
            instructions=f"{_INSTRUCTIONS}Write {fewest} to {most} steps.",
            material="\n".join(lines),
            tier=Tier.DEFAULT,
            payer=run.payer,
            purpose=records.PURPOSE,
        )
    except Problem as problem:
        notes.append(f"{problem.cause} So {_PLAIN}")
        return plain
    lessons = list(_checked(reply.steps, wanted, found))
    if dropped := len(reply.steps) - len(lessons):
        notes.append(f"Dropped {count(dropped, 'step')} of the model's that failed the checks.")
        if len(lessons) < fewest:
            notes.append(f"Too few were left, so {_PLAIN}")
            return plain
    return lessons


def _plain_lesson(material: Material) -> Lesson:
    return Lesson(
        title=material.reading.title,
        goal=f"Be able to explain: “{one_line(material.sentences[0])}”",
        readings=(material.reading,),
        question="Which example would show this?",
    )


def _checked(
    drafts: Sequence[WrittenLesson], wanted: Wanted, found: Sequence[Material]
) -> Iterator[Lesson]:
    """Those that have readings of their own, and no figure, address or quote that these lack."""
    unused = dict(enumerate(found, 1))
    for draft in drafts:
        numbers = [n for n in dict.fromkeys(draft.readings) if n in unused][:_MOST_READINGS_A_STEP]
        known = "\n".join([*(unused[n].text for n in numbers), wanted.worded])
        said = map(one_line, (draft.title, draft.goal, draft.question))
        if numbers and all(each and not invention(each, known) for each in said):
            yield Lesson(
                title=shorten(draft.title, 100),
                goal=shorten(draft.goal, 240),
                readings=tuple(unused.pop(n).reading for n in numbers),
                question=shorten(draft.question, 300),
            )


async def _publish(services: Services, run: Run, state: object) -> None:
    wanted = typed(Wanted, run.input)
    plan = await run.load(_PLAN, LessonPlan)
    assert plan
    async with run.transaction() as db:
        roadmap = await _store(db, run, wanted, plan.lessons)
    message = (
        records.roadmap_message(roadmap, run.id) if roadmap else _too_little(wanted, plan.lessons)
    )
    may_offer = run.can_ask and not (roadmap or wanted.web or wanted.roadmap_id)
    if may_offer and (await services.browser.rules(run.channel.id)).on:
        which = {"topic": wanted.topic}
        button = Button(label="Plan from the web", action=records.WITH_THE_WEB, arguments=which)
        shown = sends(button.label, wanted.topic, ", and queries for the parts of that topic")
        message = replace(message, blocks=(*message.blocks, shown), buttons=(button,))
    fields = {
        "status": "done" if roadmap else "too_little",
        "roadmap": roadmap and records.described(roadmap),
    }
    await run.set_result(Result(messages=(message,), fields=fields, notes=plan.notes))


async def _store(
    db: Connection, run: Run, wanted: Wanted, lessons: Sequence[Lesson]
) -> Roadmap | None:
    query = "SELECT id FROM roadmaps WHERE channel_id = %s AND %s = ANY (runs)"
    if stored := await first(db, query, [run.channel.id, run.id]):  # A node may run twice.
        return await records.find(db, run.channel.id, stored["id"], run.person.key)
    if not (roadmap_id := wanted.roadmap_id):
        query = "INSERT INTO roadmaps (channel_id, author, topic) VALUES (%s, %s, %s) RETURNING id"
        roadmap_id = (await one(db, query, [run.channel.id, run.person.key, wanted.topic]))["id"]
    documents = {each for lesson in lessons for each in lesson.document_ids}
    gone = await draw_on(db, run.channel, records.ROADMAP(roadmap_id), documents)
    # Read only now, since people go on ticking while a plan is made.
    kept = len((await records.find(db, run.channel.id, roadmap_id, lock=True)).kept)
    new = [each for each in lessons if gone.isdisjoint(each.document_ids)][: MOST_STEPS - kept]
    if not new or kept + len(new) < FEWEST_STEPS:
        await db.execute("DELETE FROM roadmaps WHERE id = %s AND runs = '{}'", [roadmap_id])
        return None
    await records.replace_open_steps(db, roadmap_id, new, run.id)
    roadmap = await records.find(db, run.channel.id, roadmap_id, run.person.key)
    await records.update_copies(db, roadmap)
    return roadmap


def _too_little(wanted: Wanted, lessons: Sequence[Lesson]) -> Message:
    enough = f"enough for only {count(len(lessons), 'step')}" if lessons else "nothing to read"
    outcome = (
        "The roadmap stays as it was."
        if wanted.roadmap_id
        else f"A roadmap needs {FEWEST_STEPS} steps, so I made none."
    )
    # Pages only: nothing would take a document's words out of this message again.
    pages = [each for lesson in lessons for each in lesson.readings if not each.document_id]
    return Message(
        blocks=(
            paragraph(f"On “{wanted.topic}” I have {enough}. {outcome}"),
            *[Bullets(tuple(text(*records.reading_line(each)) for each in pages))] * bool(pages),
            paragraph("Try a broader topic, or add material with ", code("docs add"), "."),
        )
    )
