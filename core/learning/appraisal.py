"""Strengths, weak spots and advice from a model. A point that rests on nothing is cut."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from core.evidence.checker import invention, shared_terms
from core.evidence.picking import MOST_PICKED, Picked
from core.learning.desk import PURPOSE
from core.learning.grounds import Ground, Learner
from core.models.chat import ChatModels, Payer, Tier
from core.text.plain import one_line, shorten

Kind = Literal["progress", "strength", "weak_spot", "next"]

_INSTRUCTIONS = """
These numbered lines are all that is known of one learner. Speak to them as "you". Name up to 3
strengths, up to 3 weak spots and up to 2 things to do next, each in one sentence that names its
subject, with the numbers of the lines that it rests on. Coming back to one question again and
again may be a weak spot. Use no figure that those lines lack. Give none where they show none.
"""
_MOST_OF_A_KIND = 3


@dataclass(frozen=True, slots=True)
class Point:
    kind: Kind
    text: str
    rests_on: tuple[Ground, ...]


class Remark(BaseModel):
    text: str = ""
    rests_on: Picked = []


class Appraisal(BaseModel):
    strengths: list[Remark] = []
    weak_spots: list[Remark] = []
    next: list[Remark] = []


async def appraise(models: ChatModels, payer: Payer, learner: Learner) -> tuple[list[Point], int]:
    """The points that passed, and how many were cut. Raises Problem."""
    grounds = learner.grounds
    lines = (f"[{n}] ({each.source}) {each.text}" for n, each in enumerate(grounds, 1))
    reply = await models.ask(
        Appraisal,
        instructions=_INSTRUCTIONS + learner.profile.preferences.instructions,
        material="\n".join(lines),
        tier=Tier.DEFAULT,
        payer=payer,
        purpose=PURPOSE,
    )
    remarks: dict[Kind, list[Remark]] = {
        "strength": reply.strengths,
        "weak_spot": reply.weak_spots,
        "next": reply.next,
    }
    checked = [
        _point(kind, remark, grounds)
        for kind, some in remarks.items()
        for remark in some[:_MOST_OF_A_KIND]
    ]
    return list(filter(None, checked)), checked.count(None)


def _point(kind: Kind, remark: Remark, grounds: Sequence[Ground]) -> Point | None:
    numbers = [n for n in dict.fromkeys(remark.rests_on) if 0 < n <= len(grounds)]
    cited = tuple(grounds[n - 1] for n in numbers[:MOST_PICKED])
    said, known = one_line(remark.text), "\n".join(f"{g.source}: {g.text}" for g in cited)
    if not shared_terms(said, known) or invention(said, known):
        return None
    return Point(kind, shorten(said, 300), cited)
