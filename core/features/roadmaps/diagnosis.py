"""“How am I doing?” Code gives the counts and the next step, and a model may add to them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import BaseModel

from core.base.chat.message import Block, Field, File, Span, Title, text, whisper
from core.base.chat.request import Request, Result
from core.base.errors import Problem
from core.base.models.chat import ChatModels, Payer, Tier
from core.base.services import Services
from core.base.text.plain import count, shorten
from core.base.text.sentences import Excerpt, whole
from core.features.roadmaps import records
from core.features.roadmaps.records import Roadmap, RoadmapStep
from core.knowledge.evidence.sources import Evidence, Picked
from core.knowledge.evidence.writing import Part, check
from core.knowledge.memory.preferences import profile_of

_INSTRUCTIONS = """
These numbered lines are all that is known of one learner. Speak to them as "you". Name up to 3
strengths, up to 3 weak spots and up to 2 things to do next, each in one sentence that names its
subject, with the numbers of the lines that it rests on. Coming back to one question again and
again may be a weak spot. Use no figure that those lines lack. Give none where they show none.
"""
_MOST_ROADMAPS = 8
_MOST_OF_A_KIND = 3
_MEMORY_CHARS, _POINT_CHARS = 200, 300
_LABELS = {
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


@dataclass(frozen=True, slots=True)
class Point:
    kind: str  # One of `_LABELS`.
    text: str
    rests_on: Sequence[Ground]


class Remark(BaseModel):
    text: str = ""
    rests_on: Picked = []


class Appraisal(BaseModel):
    strengths: list[Remark] = []
    weak_spots: list[Remark] = []
    next: list[Remark] = []


async def diagnose(services: Services, request: Request) -> Result:
    """From one person's record, in one channel."""
    db, channel, person = request.db, request.channel, request.person
    roadmaps = await records.followed_by(db, [channel.id], person.key, _MOST_ROADMAPS)
    preferences, facts, events = await profile_of(db, channel, person)
    acts = dict(Counter(event.act or event.kind for event in events).most_common())
    fields = {"roadmaps": list(map(records.described, roadmaps)), "events": acts}
    if not (roadmaps or events):
        return Result(messages=(whisper(_NOTHING_YET),), fields={"points": [], **fields})
    listed = ", ".join(f"{act} {times}" for act, times in acts.items())
    activity = [Ground("events", f"Your latest {count(len(events), 'event')} here: {listed}.")]
    activity *= bool(events)
    grounds = [
        *(_ground(roadmap, step) for roadmap in roadmaps for step in (None, *roadmap.steps)),
        *(Ground("profile", f"Your {name} is {v}.") for name, v in preferences.stated.items()),
        *activity,
        *(
            Ground(each.source, f"{each.said_at.date()}: {shorten(each.text, _MEMORY_CHARS)}")
            for each in (*facts, *events)
        ),
    ]
    payer, style = Payer(channel, person), preferences.instructions
    judged, notes = await _appraised(services.models, payer, grounds, style)
    points = [*_counted(roadmaps, activity), *judged]
    blocks: list[Block] = [Title("How you are doing")]
    for kind, label in _LABELS.items():
        if pieces := [piece for each in points if each.kind == kind for piece in _written(each)]:
            blocks.append(Field(label, text(*pieces[:-1])))
    buttons = (records.button(r, f"Open {shorten(r.topic, 30)}", records.SHOW) for r in roadmaps)
    chart, undrawn = await chart_of(services, roadmaps) if roadmaps else ((), ())
    message = replace(records.private(records.SEVERAL, blocks, buttons), files=chart)
    return Result(messages=(message,), fields={"points": points, **fields}, notes=notes + undrawn)


async def chart_of(
    services: Services, roadmaps: Sequence[Roadmap]
) -> tuple[tuple[File, ...], tuple[str, ...]]:
    """The chart of a person's progress, or a note on why it could not be drawn."""
    try:
        chart = await services.exporter.progress(list(map(_charted, roadmaps)))
    except Problem as problem:
        return (), (problem.cause,)
    return (File("progress.png", chart),), ()


def _counted(roadmaps: Sequence[Roadmap], activity: Sequence[Ground]) -> list[Point]:
    points = [Point("progress", f"{r.topic}: {records.bar(r)}", [_ground(r)]) for r in roadmaps]
    points += [Point("progress", each.text, [each]) for each in activity]
    for roadmap in roadmaps:
        if step := roadmap.next_step:
            advice = f"Go on with {roadmap.topic}. {step.lesson.goal}"
            return [*points, Point("next", advice, [_ground(roadmap, step)])]
    advice = "You have no open roadmap here. Start one with roadmap TOPIC."
    return [*points, Point("next", advice, [*map(_ground, roadmaps), *activity])]


def _ground(roadmap: Roadmap, step: RoadmapStep | None = None) -> Ground:
    if not step:
        done = f"{len(roadmap.done)} of {len(roadmap.steps)} steps done"
        return Ground(f"roadmap {roadmap.id}", f"{roadmap.topic}: {done}.")
    state = f"done on {step.done_at.date()}" if step.done_at else "not done"
    return Ground(f"roadmap {roadmap.id}, step {step.n}", f"{step.lesson.title}: {state}.")


async def _appraised(
    models: ChatModels, payer: Payer, grounds: Sequence[Ground], style: str
) -> tuple[list[Point], tuple[str, ...]]:
    """A model's strengths, weak spots and advice, and notes. A point that rests on nothing is cut."""
    try:
        reply = await models.ask(
            Appraisal,
            instructions=_INSTRUCTIONS + style,
            material="\n".join(f"[{n}] ({g.source}) {g.text}" for n, g in enumerate(grounds, 1)),
            tier=Tier.DEFAULT,
            payer=payer,
            purpose=records.PURPOSE,
        )
    except Problem as problem:
        return [], (f"{problem.cause} So these are only the counts and the next step.",)
    remarks = {"strength": reply.strengths, "weak_spot": reply.weak_spots, "next": reply.next}
    said = [(kind, each) for kind, some in remarks.items() for each in some[:_MOST_OF_A_KIND]]
    parts = [Part(kind="judgement", text=each.text, cites=each.rests_on) for _, each in said]
    record = {whole(Excerpt(source=each.source, text=each.text)): each for each in grounds}
    checked = await check(models, payer, parts, Evidence(tuple(record)))
    points = [
        Point(kind, shorten(part.text, _POINT_CHARS), [record[each] for each in part.cited])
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


def _written(point: Point) -> tuple[str | Span, ...]:
    if point.kind == "progress":  # It is its own ground.
        return point.text, "\n"
    grounds = "; ".join(f"{g.source} ({shorten(g.text, 90).rstrip('.')})" for g in point.rests_on)
    return point.text, "\n", Span(f"Rests on {grounds}", "italic"), "\n"
