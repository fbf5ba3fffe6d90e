"""A roadmap's run: search, plan and publish. The names of these nodes are a stored format.

A model writes the steps and names their readings by number, and code checks every step.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypedDict

from langgraph.graph import START, StateGraph
from pydantic import BaseModel, ValidationError, field_validator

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
from core.base.text.terms import fold
from core.features.roadmaps import material, records
from core.features.roadmaps.material import Material, distinct, from_hit, in_turns
from core.features.roadmaps.records import (
    FEWEST_STEPS,
    MOST_STEPS,
    PURPOSE,
    ROADMAP,
    WITH_THE_WEB,
    Lesson,
    Roadmap,
    Wanted,
    described,
    reading_line,
    roadmap_message,
    update_copies,
)
from core.knowledge.documents.catalog import search
from core.knowledge.evidence.checker import invention
from core.knowledge.evidence.sources import Picked
from core.knowledge.provenance import draw_on

_INSTRUCTIONS = """
Plan a learning roadmap from the numbered readings, from the foundations to advanced practice, in
the topic's language. Give each step a short title, a goal that says what the learner can do
afterwards, the numbers of one or two readings that no earlier step has, and one check question
that those readings answer. Use no figure, address or quotation that they do not have. Skip
readings that are off the topic, and what is done already. Write fewer steps rather than pad.
"""
_MOST_READINGS_A_STEP = 2


_PLAN = "plan"

_MOST_READINGS = 20
_PLAIN_STEPS = 8
_PLAIN = "each step is one reading, in the order in which they were found."


class WrittenLesson(BaseModel):
    title: str = ""
    goal: str = ""
    readings: Picked = []
    question: str = ""


class WrittenLessons(BaseModel):
    steps: list[WrittenLesson]

    @field_validator("steps", mode="before")
    @classmethod
    def _one_by_one(cls, steps: object) -> object:
        """A malformed step becomes an empty one, and does not take the others with it."""
        return list(map(_or_empty, steps)) if isinstance(steps, list) else steps


@dataclass(frozen=True, slots=True)
class LessonPlan:
    lessons: tuple[Lesson, ...]  # Besides those that are kept. There may be too few.
    notes: tuple[str, ...]


class RoadmapState(TypedDict):
    """Empty: the steps hand their work on through `run.save`."""


def roadmap_graph(services: Services) -> StateGraph[Any, Any, Any, Any]:
    steps = {"search": material.search, "plan": _plan, "publish": _publish}
    graph: StateGraph[Any, Any, Any, Any] = StateGraph(RoadmapState)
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
    found = sorted(found, key=lambda each: not each.wished)[:_MOST_READINGS]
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
    plain_steps = min(most, max(_PLAIN_STEPS - len(done), 3))
    plain = list(map(_plain_lesson, found[:plain_steps]))
    if len(found) < fewest:
        return plain
    if not services.models.available:
        notes.append(f"No chat model is set up, so {_PLAIN}")
        return plain
    try:
        reply = await services.models.ask(
            WrittenLessons,
            instructions=f"{_INSTRUCTIONS}Write {fewest} to {most} steps.",
            material=_listing(wanted, found, done),
            tier=Tier.DEFAULT,
            payer=run.payer,
            purpose=PURPOSE,
        )
    except Problem as problem:
        notes.append(f"{problem.cause} So {_PLAIN}")
        return plain
    lessons = _validated(reply.steps, wanted, found, done)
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


def _listing(wanted: Wanted, found: Sequence[Material], done: Sequence[Lesson]) -> str:
    lines = [f"[{n}] {one_line(each.text)}" for n, each in enumerate(found, 1)]
    lines += ["", wanted.worded, *(f"Done already: {lesson.title}" for lesson in done)]
    return "\n".join(lines)


def _validated(
    drafts: Sequence[WrittenLesson],
    wanted: Wanted,
    found: Sequence[Material],
    done: Sequence[Lesson],
) -> list[Lesson]:
    unused = dict(enumerate(found, 1))
    titles = {fold(lesson.title) for lesson in done}
    lessons = []
    for draft in drafts:
        numbers = [n for n in dict.fromkeys(draft.readings) if n in unused][:_MOST_READINGS_A_STEP]
        lesson = _checked_lesson(draft, wanted, [unused[n] for n in numbers])
        if lesson and fold(lesson.title) not in titles:
            titles.add(fold(lesson.title))
            unused = {n: each for n, each in unused.items() if n not in numbers}
            lessons.append(lesson)
    return lessons


def _checked_lesson(
    draft: WrittenLesson, wanted: Wanted, read: Sequence[Material]
) -> Lesson | None:
    parts = list(map(one_line, (draft.title, draft.goal, draft.question)))
    known = " ".join(each.text for each in read)
    if not (read and all(parts)):
        return None
    title, goal, question = parts
    lesson = Lesson(
        title=shorten(_unnumbered(title), 100),
        goal=shorten(goal, 240),
        readings=tuple(each.reading for each in read),
        question=shorten(question, 300),
    )
    said = (lesson.title, goal, question)
    return None if any(invention(each, f"{known}\n{wanted.worded}") for each in said) else lesson


def _unnumbered(title: str) -> str:
    """Code numbers the steps."""
    return re.sub(r"^(?:step \d+ ?[.:)–-]?|\d+[.:)]) +", "", title, flags=re.IGNORECASE)


async def _publish(services: Services, run: Run, state: object) -> None:
    wanted = typed(Wanted, run.input)
    plan = await run.load(_PLAN, LessonPlan)
    assert plan
    async with run.transaction() as db:
        roadmap = await _stored_earlier(db, run) or await _store(db, run, wanted, plan.lessons)
    message = roadmap_message(roadmap, run.id) if roadmap else _too_little(wanted, plan.lessons)
    may_offer = run.can_ask and not (roadmap or wanted.web or wanted.roadmap_id)
    if may_offer and (await services.browser.rules(run.channel.id)).on:
        message = _offering_the_web(message, wanted.topic)
    fields = {
        "status": "done" if roadmap else "too_little",
        "roadmap": roadmap and described(roadmap),
    }
    await run.set_result(Result(messages=(message,), fields=fields, notes=plan.notes))


async def _stored_earlier(db: Connection, run: Run) -> Roadmap | None:
    query = "SELECT id FROM roadmaps WHERE channel_id = %s AND %s = ANY (runs)"
    row = await first(db, query, [run.channel.id, run.id])
    return await records.find(db, run.channel.id, row["id"], run.person.key) if row else None


async def _store(
    db: Connection, run: Run, wanted: Wanted, lessons: Sequence[Lesson]
) -> Roadmap | None:
    roadmap_id = wanted.roadmap_id or await _create(db, run, wanted.topic)
    documents = {each for lesson in lessons for each in lesson.document_ids}
    gone = await draw_on(db, run.channel, ROADMAP(roadmap_id), documents)
    # Read only now, since people go on ticking while a plan is made.
    kept = len((await records.find(db, run.channel.id, roadmap_id, lock=True)).kept)
    new = [each for each in lessons if gone.isdisjoint(each.document_ids)][: MOST_STEPS - kept]
    if not new or kept + len(new) < FEWEST_STEPS:
        await db.execute("DELETE FROM roadmaps WHERE id = %s AND runs = '{}'", [roadmap_id])
        return None
    await records.replace_open_steps(db, roadmap_id, new, run.id)
    roadmap = await records.find(db, run.channel.id, roadmap_id, run.person.key)
    await update_copies(db, roadmap)
    return roadmap


async def _create(db: Connection, run: Run, topic: str) -> int:
    query = "INSERT INTO roadmaps (channel_id, author, topic) VALUES (%s, %s, %s) RETURNING id"
    return int((await one(db, query, [run.channel.id, run.person.key, topic]))["id"])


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
            *[Bullets(tuple(text(*reading_line(each)) for each in pages))] * bool(pages),
            paragraph("Try a broader topic, or add material with ", code("docs add"), "."),
        )
    )


def _offering_the_web(message: Message, topic: str) -> Message:
    button = Button(label="Plan from the web", action=WITH_THE_WEB, arguments={"topic": topic})
    shown = sends(button.label, topic, ", and queries for the parts of that topic")
    return replace(message, blocks=(*message.blocks, shown), buttons=(button,))


def _or_empty(written: object) -> WrittenLesson:
    with suppress(ValidationError):
        return WrittenLesson.model_validate(written)
    return WrittenLesson()
