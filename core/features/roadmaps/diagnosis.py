"""“How am I doing?” Code gives the counts and the next step, and a model may add to them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel

from core.base.chat.channels import Channel, Person
from core.base.chat.message import Block, Field, File, Message, Span, Title, text, whisper
from core.base.chat.request import Request, Result
from core.base.errors import Problem
from core.base.models.budgets import Payer
from core.base.models.chat import ChatModels, Tier
from core.base.services import Services
from core.base.store.database import Connection
from core.base.text.plain import count, shorten
from core.base.text.sentences import Excerpt, Sentence, whole
from core.features.roadmaps.records import (
    PURPOSE,
    SEVERAL,
    SHOW,
    Roadmap,
    RoadmapStep,
    bar,
    button,
    described,
    followed_by,
    private,
)
from core.knowledge.evidence.sources import Evidence, Picked
from core.knowledge.evidence.writing import Part, check
from core.knowledge.memory.preferences import PersonProfile, profile_of
from core.knowledge.memory.records import Memory

PointKind = Literal["progress", "strength", "weak_spot", "next"]

_MOST_ROADMAPS = 8
_MEMORY_CHARS = 200

_INSTRUCTIONS = """
These numbered lines are all that is known of one learner. Speak to them as "you". Name up to 3
strengths, up to 3 weak spots and up to 2 things to do next, each in one sentence that names its
subject, with the numbers of the lines that it rests on. Coming back to one question again and
again may be a weak spot. Use no figure that those lines lack. Give none where they show none.
"""
_MOST_OF_A_KIND = 3
_POINT_CHARS = 300

_LABELS: dict[PointKind, str] = {
    "progress": "Progress",
    "strength": "Strengths",
    "weak_spot": "Weak spots",
    "next": "What to do next",
}
_NOTHING_YET = "I have seen nothing of your learning in this channel yet. Start with roadmap TOPIC."


@dataclass(frozen=True, slots=True)
class Ground:
    source: str  # "roadmap 3", "roadmap 3, step 2", "memory 17", "profile" or "events"
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Learner:
    """All that a diagnosis may rest on: one person's record, in one channel."""

    roadmaps: Sequence[Roadmap]
    profile: PersonProfile

    @property
    def acts(self) -> dict[str, int]:
        return dict(Counter(event.act or event.kind for event in self.profile.events).most_common())

    @property
    def activity(self) -> Ground:
        acts = ", ".join(f"{act} {times}" for act, times in self.acts.items())
        events = count(len(self.profile.events), "event")
        return Ground("events", f"Your latest {events} here: {acts}.")

    @property
    def grounds(self) -> list[Ground]:
        stated = self.profile.preferences.stated
        return [
            *(ground for roadmap in self.roadmaps for ground in _with_steps(roadmap)),
            *(Ground("profile", f"Your {name} is {value}.") for name, value in stated.items()),
            *[self.activity] * bool(self.profile.events),
            *map(_of_memory, (*self.profile.facts, *self.profile.events)),
        ]


@dataclass(frozen=True, slots=True)
class Point:
    kind: PointKind
    text: str
    rests_on: tuple[Ground, ...]


class Remark(BaseModel):
    text: str = ""
    rests_on: Picked = []


class Appraisal(BaseModel):
    strengths: list[Remark] = []
    weak_spots: list[Remark] = []
    next: list[Remark] = []


@dataclass(frozen=True, slots=True)
class Diagnosis:
    learner: Learner
    points: Sequence[Point]
    chart: tuple[File, ...]
    notes: tuple[str, ...]

    @property
    def fields(self) -> dict[str, object]:
        roadmaps = list(map(described, self.learner.roadmaps))
        return {"points": self.points, "roadmaps": roadmaps, "events": self.learner.acts}

    def message(self, name: str = "") -> Message:
        """One with a `name` is posted once, however often it is made."""
        if not self.points:
            return whisper(_NOTHING_YET)
        blocks: list[Block] = [Title("How you are doing")]
        for kind, label in _LABELS.items():
            points = (each for each in self.points if each.kind == kind)
            if pieces := [piece for each in points for piece in _written(each)]:
                blocks.append(Field(label, text(*pieces[:-1])))
        buttons = (button(r, f"Open {shorten(r.topic, 30)}", SHOW) for r in self.learner.roadmaps)
        return replace(private(SEVERAL, blocks, buttons, name), files=self.chart)


async def diagnose(services: Services, request: Request) -> Result:
    learner = await learner_of(request.db, request.channel, request.person)
    diagnosis = await diagnosis_of(services, Payer(request.channel, request.person), learner)
    return Result(messages=(diagnosis.message(),), fields=diagnosis.fields, notes=diagnosis.notes)


async def learner_of(db: Connection, channel: Channel, person: Person) -> Learner:
    return Learner(
        roadmaps=await followed_by(db, [channel.id], person.key, _MOST_ROADMAPS),
        profile=await profile_of(db, channel, person),
    )


async def diagnosis_of(services: Services, payer: Payer, learner: Learner) -> Diagnosis:
    counted = _counted(learner)
    judged, notes = await _appraised(services.models, payer, learner) if counted else ([], ())
    chart, undrawn = await chart_of(services, learner.roadmaps)
    return Diagnosis(learner, [*counted, *judged], chart, notes + undrawn)


async def chart_of(
    services: Services, roadmaps: Sequence[Roadmap]
) -> tuple[tuple[File, ...], tuple[str, ...]]:
    """The chart of a person's progress, or a note on why it could not be drawn."""
    if not roadmaps:
        return (), ()
    try:
        chart = await services.exporter.progress(list(map(_charted, roadmaps)))
    except Problem as problem:
        return (), (problem.cause,)
    return (File("progress.png", chart),), ()


def _counted(learner: Learner) -> list[Point]:
    points = [
        Point("progress", f"{each.topic}: {bar(each)}", (_of_roadmap(each),))
        for each in learner.roadmaps
    ]
    if learner.profile.events:
        points.append(Point("progress", learner.activity.text, (learner.activity,)))
    for roadmap in learner.roadmaps:
        if step := roadmap.next_step:
            advice = f"Go on with {roadmap.topic}. {step.lesson.goal}"
            return [*points, Point("next", advice, (_of_step(roadmap, step),))]
    advice = "You have no open roadmap here. Start one with roadmap TOPIC."
    rests_on = tuple(ground for point in points for ground in point.rests_on)
    return [*points, Point("next", advice, rests_on)] if points else []


def _of_roadmap(roadmap: Roadmap) -> Ground:
    done = f"{len(roadmap.done)} of {len(roadmap.steps)} steps done"
    return Ground(f"roadmap {roadmap.id}", f"{roadmap.topic}: {done}.")


def _of_step(roadmap: Roadmap, step: RoadmapStep) -> Ground:
    state = f"done on {step.done_at.date()}" if step.done_at else "not done"
    return Ground(f"roadmap {roadmap.id}, step {step.n}", f"{step.lesson.title}: {state}.")


async def _appraised(
    models: ChatModels, payer: Payer, learner: Learner
) -> tuple[list[Point], tuple[str, ...]]:
    """A model's strengths, weak spots and advice, and notes. A point that rests on nothing is cut."""
    grounds = learner.grounds
    lines = (f"[{n}] ({each.source}) {each.text}" for n, each in enumerate(grounds, 1))
    try:
        reply = await models.ask(
            Appraisal,
            instructions=_INSTRUCTIONS + learner.profile.preferences.instructions,
            material="\n".join(lines),
            tier=Tier.DEFAULT,
            payer=payer,
            purpose=PURPOSE,
        )
    except Problem as problem:
        return [], (f"{problem.cause} So these are only the counts and the next step.",)
    remarks: dict[PointKind, list[Remark]] = {
        "strength": reply.strengths,
        "weak_spot": reply.weak_spots,
        "next": reply.next,
    }
    said = [(kind, each) for kind, some in remarks.items() for each in some[:_MOST_OF_A_KIND]]
    parts = [Part(kind="judgement", text=each.text, cites=each.rests_on) for _, each in said]
    record = tuple(whole(Excerpt(source=each.source, text=each.text)) for each in grounds)
    checked = await check(models, payer, parts, Evidence(record))
    points = [
        Point(kind, shorten(part.text, _POINT_CHARS), tuple(map(_of_cited, part.cited)))
        for (kind, _), part in zip(said, checked.each, strict=True)
        if part.text and part.cited
    ]
    cut = len(said) - len(points)
    note = f"Left out {count(cut, 'point')} of the model's that your record does not bear out."
    return points, tuple(filter(None, (note * bool(cut), checked.unjudged)))


def _charted(roadmap: Roadmap) -> dict[str, object]:
    steps = [
        {
            "n": step.n,
            "title": shorten(step.lesson.title, 60),
            "done": step.done_at and step.done_at.date().isoformat(),
            "next": step == roadmap.next_step,
        }
        for step in roadmap.steps
    ]
    return {"topic": shorten(roadmap.topic, 80), "steps": steps}


def _with_steps(roadmap: Roadmap) -> Iterator[Ground]:
    yield _of_roadmap(roadmap)
    yield from (_of_step(roadmap, step) for step in roadmap.steps)


def _of_cited(line: Sentence) -> Ground:
    return Ground(line.excerpt.source, line.text)


def _of_memory(memory: Memory) -> Ground:
    return Ground(memory.source, f"{memory.said_at.date()}: {shorten(memory.text, _MEMORY_CHARS)}")


def _written(point: Point) -> tuple[str | Span, ...]:
    if point.kind == "progress":  # It is its own ground.
        return point.text, "\n"
    grounds = "; ".join(f"{g.source} ({shorten(g.text, 90).rstrip('.')})" for g in point.rests_on)
    return point.text, "\n", Span(f"Rests on {grounds}", "italic"), "\n"
