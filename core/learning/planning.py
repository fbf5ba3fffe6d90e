"""Choosing the steps, from the pages that were found and the channel's documents."""

from collections.abc import Sequence
from dataclasses import dataclass

from core.errors import Problem
from core.learning import drafts, records, searching
from core.learning.desk import PURPOSE, Desk, Wanted
from core.learning.material import Material, distinct, from_hit, in_turns
from core.learning.plain_steps import plain_lessons
from core.learning.records import FEWEST_STEPS, MOST_STEPS, Lesson
from core.library.search import search
from core.models.chat import Tier
from core.runs.run import Run
from core.runs.values import typed
from core.text.plain import count

PLAN = "plan"

_MOST_READINGS = 20
_PLAIN_STEPS = 8
_PLAIN = "each step is one reading, and its question is a gap in one of its sentences."


@dataclass(frozen=True, slots=True)
class Plan:
    lessons: tuple[Lesson, ...]  # Besides those that are kept. There may be too few.
    notes: tuple[str, ...]


async def plan(desk: Desk, run: Run, state: object) -> None:
    wanted = typed(Wanted, run.input)
    await run.progress("Planning the steps…")
    async with desk.library.database.connection() as db:
        asked = f"{wanted.topic} {wanted.wish}".strip()
        searched = await search(desk.library, db, run.channel, asked, _MOST_READINGS)
        before = wanted.roadmap_id and await records.find(db, run.channel.id, wanted.roadmap_id)
    done = [step.lesson for step in before.kept] if before else []
    sections = [found for hit in searched.hits for found in from_hit(hit, wanted)]
    pages = await run.load(searching.PAGES, list[Material]) or []
    found = distinct(in_turns(sections, pages), (r for lesson in done for r in lesson.readings))
    found = sorted(found, key=lambda each: not each.wished)[:_MOST_READINGS]
    notes = [*(await run.load(searching.NOTES, list[str]) or ()), *searched.notes]
    lessons = await _lessons(desk, run, found, done, notes)
    await run.save(PLAN, Plan(tuple(lessons), tuple(dict.fromkeys(notes))))
    await run.verdict(f"{count(len(lessons), 'step')} from {count(len(found), 'reading')}")


async def _lessons(
    desk: Desk, run: Run, found: Sequence[Material], done: Sequence[Lesson], notes: list[str]
) -> list[Lesson]:
    wanted = typed(Wanted, run.input)
    fewest, most = max(1, FEWEST_STEPS - len(done)), MOST_STEPS - len(done)
    plain = plain_lessons(wanted, found, min(most, max(_PLAIN_STEPS - len(done), 3)))
    if len(found) < fewest:
        return plain
    if not desk.models.available:
        notes.append(f"No chat model is set up, so {_PLAIN}")
        return plain
    try:
        reply = await desk.models.ask(
            drafts.Drafts,
            instructions=f"{drafts.INSTRUCTIONS}Write {fewest} to {most} steps.",
            material=drafts.listing(wanted, found, done),
            tier=Tier.DEFAULT,
            payer=run.payer,
            purpose=PURPOSE,
        )
    except Problem as problem:
        notes.append(f"{problem.cause} So {_PLAIN}")
        return plain
    lessons = drafts.validated(reply.steps, wanted, found, done)
    if dropped := len(reply.steps) - len(lessons):
        notes.append(f"Dropped {count(dropped, 'step')} of the model's that failed the checks.")
        if len(lessons) < fewest:
            notes.append(f"Too few were left, so {_PLAIN}")
            return plain
    return lessons
