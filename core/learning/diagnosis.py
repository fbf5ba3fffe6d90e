"""“How am I doing?” Code gives the counts and the next step, and a model may add to them."""

from collections.abc import Sequence

from core.chat.message import Block, Field, Message, Span, Title, text, whisper
from core.chat.request import Request, Result
from core.errors import Problem
from core.learning.appraisal import Kind, Point, appraise
from core.learning.charting import with_chart
from core.learning.desk import Desk
from core.learning.grounds import Learner, learner_of, of_roadmap, of_step
from core.learning.messages import SEVERAL, SHOW, bar, button, described, private
from core.models.chat import Payer
from core.text.plain import count, shorten

_LABELS: dict[Kind, str] = {
    "progress": "Progress",
    "strength": "Strengths",
    "weak_spot": "Weak spots",
    "next": "What to do next",
}
_NOTHING_YET = "I have seen nothing of your learning in this channel yet. Start with roadmap TOPIC."


async def diagnose(desk: Desk, request: Request) -> Result:
    learner = await learner_of(request.db, request.channel, request.person)
    return await diagnosis_of(desk, Payer(request.channel, request.person), learner)


async def diagnosis_of(desk: Desk, payer: Payer, learner: Learner, name: str = "") -> Result:
    """One with a `name` is posted once, however often it is made."""
    counted = _counted(learner)
    judged, notes = await _appraised(desk, payer, learner) if counted else ([], ())
    points = [*counted, *judged]
    result = Result(
        messages=(_message(learner, points, name) if points else whisper(_NOTHING_YET),),
        fields={
            "points": points,
            "roadmaps": list(map(described, learner.roadmaps)),
            "events": learner.acts,
        },
        notes=notes,
    )
    return await with_chart(desk.charts, learner.roadmaps, result)


def _counted(learner: Learner) -> list[Point]:
    points = [
        Point("progress", f"{each.topic}: {bar(each)}", (of_roadmap(each),))
        for each in learner.roadmaps
    ]
    if learner.events:
        points.append(Point("progress", learner.activity.text, (learner.activity,)))
    for roadmap in learner.roadmaps:
        if step := roadmap.next_step:
            advice = f"Go on with {roadmap.topic}. {step.lesson.goal}"
            return [*points, Point("next", advice, (of_step(roadmap, step),))]
    advice = "You have no open roadmap here. Start one with roadmap TOPIC."
    rests_on = tuple(ground for point in points for ground in point.rests_on)
    return [*points, Point("next", advice, rests_on)] if points else []


async def _appraised(
    desk: Desk, payer: Payer, learner: Learner
) -> tuple[list[Point], tuple[str, ...]]:
    try:
        points, cut = await appraise(desk.models, payer, learner)
    except Problem as problem:
        return [], (f"{problem.cause} So these are only the counts and the next step.",)
    note = f"Left out {count(cut, 'point')} of the model's that your record does not bear out."
    return points, (note,) * bool(cut)


def _message(learner: Learner, points: Sequence[Point], name: str) -> Message:
    blocks: list[Block] = [Title("How you are doing")]
    for kind, label in _LABELS.items():
        if pieces := [piece for each in points if each.kind == kind for piece in _written(each)]:
            blocks.append(Field(label, text(*pieces[:-1])))
    buttons = (button(each, f"Open {shorten(each.topic, 30)}", SHOW) for each in learner.roadmaps)
    return private(SEVERAL, blocks, buttons, name)


def _written(point: Point) -> tuple[str | Span, ...]:
    if point.kind == "progress":  # It is its own ground.
        return point.text, "\n"
    grounds = "; ".join(f"{g.source} ({shorten(g.text, 90).rstrip('.')})" for g in point.rests_on)
    return point.text, "\n", Span(f"Rests on {grounds}", "italic"), "\n"
