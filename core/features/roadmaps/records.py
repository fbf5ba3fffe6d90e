"""Roadmaps as they are stored, shown and erased. Each is read with one person's ticks."""

import re
import secrets
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import LiteralString

from core.base.chat.erasure import THEIRS, Eraser, Erasure
from core.base.chat.message import (
    Block,
    Button,
    Field,
    Form,
    Message,
    Question,
    Span,
    Title,
    bold,
    footnote,
    link,
    paragraph,
    say,
    text,
)
from core.base.chat.outbox import revise
from core.base.errors import Problem
from core.base.store.database import Connection, Stored, rows
from core.base.text.plain import shorten
from core.knowledge.provenance import DOCUMENT, Kind, Loss

FEWEST_STEPS, MOST_STEPS = 5, 10

PURPOSE = "learning"  # Stored with model calls, as the actions below are with posted buttons.

TICK, UNTICK = "learning.tick", "learning.untick"
SHOW, REPLAN = "learning.show", "learning.replan"
ASK_TO_DELETE, DELETE = "learning.ask_to_delete", "learning.delete"
WITH_THE_WEB = "learning.with_the_web"
SEVERAL = "several"  # In place of an id, for a message about more than one roadmap.

ROADMAP = Kind("roadmap")

_WISH = Question(
    name="wish",
    label="What should be different?",
    hint="Steps that anyone has done stay. If it reads the web, this is searched for.",
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Reading:
    """A page that was read, or a section of a document. Code fills in every field."""

    source: str  # A document's name, or a URL.
    title: str
    where: str = ""
    url: str | None = None
    quote: str = ""
    document_id: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Lesson:
    """What a step asks of the learner. It is a stored format."""

    title: str
    goal: str
    readings: tuple[Reading, ...]
    question: str

    @property
    def document_ids(self) -> list[int]:
        return [each.document_id for each in self.readings if each.document_id]


@dataclass(frozen=True, slots=True, kw_only=True)
class RoadmapStep:
    id: int  # Buttons hold this, since a new plan changes the numbers.
    n: int
    lesson: Lesson
    done_at: datetime | None
    done_by_anyone: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Roadmap:
    id: int
    channel_id: int
    author: str
    topic: str
    runs: tuple[int, ...]
    created_at: datetime
    steps: tuple[RoadmapStep, ...]

    @property
    def done(self) -> list[RoadmapStep]:
        return [step for step in self.steps if step.done_at]

    @property
    def kept(self) -> list[RoadmapStep]:
        """What a new plan leaves alone."""
        return [step for step in self.steps if step.done_by_anyone]

    @property
    def next_step(self) -> RoadmapStep | None:
        return next((step for step in self.steps if not step.done_at), None)


_LESSON, _ROADMAP = Stored(Lesson), Stored(Roadmap)
_WITH_STEPS = """
    SELECT *, ARRAY(SELECT to_jsonb(step) FROM (
        SELECT id, lesson, row_number() OVER (ORDER BY id) AS n,
            EXISTS (SELECT FROM roadmap_ticks WHERE step_id = id) AS done_by_anyone,
            (SELECT ticked_at FROM roadmap_ticks WHERE step_id = id AND author = %(person)s) AS done_at
        FROM roadmap_steps WHERE roadmap_id = roadmaps.id ORDER BY id) step) AS steps
    FROM roadmaps
"""
_LAST_TICK = """(
    SELECT max(ticked_at) FROM roadmap_ticks JOIN roadmap_steps step ON step.id = step_id
    WHERE roadmap_id = roadmaps.id AND roadmap_ticks.author = %(person)s)"""


@dataclass(frozen=True, slots=True, kw_only=True)
class Wanted:
    """A run's input, and so a stored format."""

    topic: str
    wish: str = ""
    roadmap_id: int | None = None  # The one to plan anew.
    web: bool = False  # The learner asked for it, so these words may reach a search engine.

    @property
    def worded(self) -> str:
        return f"Topic: {self.topic}" + (f"\nThe learner's wish: {self.wish}" if self.wish else "")


async def _where(db: Connection, condition: LiteralString, **values: object) -> list[Roadmap]:
    return list(map(_ROADMAP.load, await rows(db, f"{_WITH_STEPS} WHERE {condition}", values)))


async def in_channel(db: Connection, channel_id: int, person: str, limit: int) -> list[Roadmap]:
    condition = "channel_id = %(channel)s ORDER BY id DESC LIMIT %(limit)s"
    return await _where(db, condition, channel=channel_id, person=person, limit=limit)


async def followed_by(
    db: Connection, channel_ids: Sequence[int], person: str, limit: int
) -> list[Roadmap]:
    """Those that the person asked for or has ticked a step of, the latest to be worked on first."""
    condition = f"""
        channel_id = ANY (%(channels)s::bigint[]) AND (author = %(person)s OR {_LAST_TICK} IS NOT NULL)
        ORDER BY coalesce({_LAST_TICK}, created_at) DESC LIMIT %(limit)s
    """
    return await _where(db, condition, channels=channel_ids, person=person, limit=limit)


async def find(
    db: Connection, channel_id: int, written: str | int, person: str = "", *, lock: bool = False
) -> Roadmap:
    """Lock it for a change, so that a tick and a new plan take turns."""
    if number := re.fullmatch(r"#?([0-9]{1,18})", str(written)):
        this = "id = %(id)s AND channel_id = %(channel)s"
        which = {"id": int(number[1]), "channel": channel_id}
        if lock:  # By itself, so that the steps are read after the wait.
            await db.execute(f"SELECT FROM roadmaps WHERE {this} FOR UPDATE", which)
        for roadmap in await _where(db, this, person=person, **which):
            return roadmap
    cause = f"This channel has no roadmap {shorten(str(written), 40)}."
    raise Problem("not_found", cause, "The command roadmaps lists them.")


async def replace_open_steps(
    db: Connection, roadmap_id: int, lessons: Sequence[Lesson], run_id: int
) -> None:
    await db.execute(
        "DELETE FROM roadmap_steps WHERE roadmap_id = %s"
        " AND NOT EXISTS (SELECT FROM roadmap_ticks WHERE step_id = roadmap_steps.id)",
        [roadmap_id],
    )
    await db.cursor().executemany(
        "INSERT INTO roadmap_steps (roadmap_id, lesson, document_ids) VALUES (%s, %s, %s)",
        [(roadmap_id, _LESSON.dump(lesson), lesson.document_ids) for lesson in lessons],
    )
    query = "UPDATE roadmaps SET runs = runs || %s::bigint WHERE id = %s"
    await db.execute(query, [run_id, roadmap_id])


def private(about: int | str, blocks: Iterable[Block], buttons: Iterable[Button]) -> Message:
    key = _key(about, secrets.token_hex(8))
    return Message(blocks=tuple(blocks), buttons=tuple(buttons), place="private", key=key)


def roadmap_message(roadmap: Roadmap, run_id: int) -> Message:
    """For the channel, so with nobody's ticks."""
    hint = "Press a step's button once you can answer its check. Only you see your progress."
    return Message(
        blocks=(
            Title(f"Roadmap: {roadmap.topic}"),
            *(_step_field(step) for step in roadmap.steps),
            footnote(f"Roadmap {roadmap.id} · {hint}"),
        ),
        buttons=(
            *(tick_button(roadmap, step) for step in roadmap.steps),
            button(roadmap, "My progress", SHOW),
            *_managing(roadmap),
        ),
        key=_key(roadmap.id, run_id),
    )


def own_roadmap(roadmap: Roadmap) -> Message:
    head: list[Block] = [Title(f"Roadmap: {roadmap.topic}"), paragraph(bar(roadmap))]
    steps = (_step_field(step, ticked=bool(step.done_at)) for step in roadmap.steps)
    ticks = (tick_button(roadmap, step, undo=bool(step.done_at)) for step in roadmap.steps)
    return private(roadmap.id, (*head, *steps), (*ticks, *_managing(roadmap)))


def after_tick(roadmap: Roadmap, step: RoadmapStep) -> Message:
    said = f"Step {step.n} is done." if step.done_at else f"Step {step.n} is open again."
    blocks: list[Block] = [paragraph(bold(roadmap.topic), f": {said}\n{bar(roadmap)}")]
    buttons = [tick_button(roadmap, step, undo=True)] if step.done_at else []
    if coming := roadmap.next_step:
        blocks += [paragraph("Next:"), _step_field(coming)]
        buttons.insert(0, tick_button(roadmap, coming))
    else:
        blocks.append(paragraph("You have finished this roadmap."))
    return private(roadmap.id, blocks, (*buttons, button(roadmap, "My progress", SHOW)))


def bar(roadmap: Roadmap) -> str:
    done, total = len(roadmap.done), len(roadmap.steps)
    return f"{'█' * done}{'░' * (total - done)} {done} of {total} steps"


def button(roadmap: Roadmap, label: str, action: str) -> Button:
    return Button(label=label, action=action, arguments={"id": str(roadmap.id)})


def reading_line(reading: Reading) -> tuple[str | Span, ...]:
    if not reading.document_id:
        return (link(reading.title, reading.url),)
    where = f", {shorten(reading.where, 100)}" if reading.where else ""
    return link(shorten(reading.source, 80), reading.url), where


def described(roadmap: Roadmap) -> dict[str, object]:
    steps = [
        {
            "n": step.n,
            "title": step.lesson.title,
            "goal": step.lesson.goal,
            "reading": [
                {"source": each.source, "where": each.where, "quote": each.quote}
                for each in step.lesson.readings
            ],
            "question": step.lesson.question,
            "done": bool(step.done_at),
        }
        for step in roadmap.steps
    ]
    return {
        "id": str(roadmap.id),
        "topic": roadmap.topic,
        "done": len(roadmap.done),
        "steps": steps,
    }


def tick_button(roadmap: Roadmap, step: RoadmapStep, *, undo: bool = False) -> Button:
    word, action = ("Undo", UNTICK) if undo else ("Done", TICK)
    which = {"id": str(roadmap.id), "step": str(step.id)}
    return Button(label=f"{word} {step.n}", action=action, arguments=which)


async def update_copies(db: Connection, roadmap: Roadmap) -> None:
    for run_id in roadmap.runs:
        message = roadmap_message(roadmap, run_id)
        await revise(db, roadmap.channel_id, _key(roadmap.id, run_id), message)


async def erase(db: Connection, roadmap: Roadmap) -> None:
    for run_id in roadmap.runs:
        await revise(
            db, roadmap.channel_id, _key(roadmap.id, run_id), say("This roadmap was deleted.")
        )
    await _erase_stored_copies(db, roadmap)
    await db.execute("DELETE FROM roadmaps WHERE id = %s", [roadmap.id])


async def withdraw(db: Connection, loss: Loss) -> bool:
    """The steps that read the documents go, and the rest are renumbered."""
    query = "DELETE FROM roadmap_steps WHERE roadmap_id = %s AND document_ids && %s::bigint[]"
    if not (await db.execute(query, [int(loss.key), list(loss.ids(DOCUMENT))])).rowcount:
        return False
    roadmap = await find(db, loss.channel_id, loss.key, lock=True)
    if not roadmap.steps:
        await erase(db, roadmap)
        return True
    await update_copies(db, roadmap)
    await _erase_stored_copies(db, roadmap)
    return False


def _key(roadmap_id: int | str, name: int | str = "") -> str:
    """Of a message that shows the roadmap's words. One for everyone is named by its run."""
    return f"roadmap:{roadmap_id}:{name}"


def _step_field(step: RoadmapStep, *, ticked: bool = False) -> Field:
    lesson = step.lesson
    reading = [piece for each in lesson.readings for piece in ("\nRead: ", *reading_line(each))]
    said = text(lesson.goal, *reading, f"\nCheck: {lesson.question}")
    return Field(f"{'✓ ' * ticked}{step.n}. {lesson.title}", said)


def _managing(roadmap: Roadmap) -> tuple[Button, ...]:
    form = Form(title="Re-plan", questions=(_WISH,), submit="Re-plan")
    return replace(button(roadmap, "Re-plan", REPLAN), form=form), button(
        roadmap, "Delete", ASK_TO_DELETE
    )


async def _erase_stored_copies(db: Connection, roadmap: Roadmap) -> None:
    """A private message cannot be taken back, but the database need not keep it."""
    await db.execute(
        "UPDATE runs SET result = NULL"
        " WHERE id IN (SELECT unnest(ARRAY[id, root_id]) FROM runs WHERE id = ANY (%s))",
        [list(roadmap.runs)],
    )
    await db.execute(
        "UPDATE outbox SET message = NULL WHERE channel_id = %s AND private"
        " AND (starts_with(key, %s) OR starts_with(key, %s))",
        [roadmap.channel_id, _key(roadmap.id), _key(SEVERAL)],
    )


async def _erase_person(erasure: Erasure) -> list[str]:
    """Their ticks, and the roadmaps that they asked for, whose topics are their words."""
    await erasure.run(
        """
        DELETE FROM roadmap_ticks USING roadmap_steps JOIN roadmaps ON roadmaps.id = roadmap_id
        WHERE step_id = roadmap_steps.id AND roadmap_ticks.author = %(author)s
            AND channel_id = ANY (%(channels)s)
        """
    )
    db = erasure.db
    for row in await erasure.run(f"SELECT id, channel_id FROM roadmaps WHERE {THEIRS}"):
        await erase(db, await find(db, row["channel_id"], row["id"], lock=True))
    return []


ERASER = Eraser(erase=_erase_person, erases=("roadmaps", "roadmap_ticks"))
