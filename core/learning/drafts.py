"""Steps that a model writes. It names readings by number, and code checks every step."""

import re
from collections.abc import Sequence
from contextlib import suppress

from pydantic import BaseModel, ValidationError, field_validator

from core.evidence.checker import invention, shared_terms
from core.evidence.picking import Picked
from core.learning.desk import Wanted
from core.learning.material import Material
from core.learning.records import Lesson
from core.text.plain import one_line, shorten
from core.text.terms import fold

INSTRUCTIONS = """
Plan a learning roadmap from the numbered readings, from the foundations to advanced practice, in
the topic's language. Give each step a short title, a goal that says what the learner can do
afterwards, the numbers of one or two readings that no earlier step has, and one check question
that those readings answer. Use no figure, address or quotation that they do not have. Skip
readings that are off the topic, and what is done already. Write fewer steps rather than pad.
"""
_MOST_READINGS = 2


class Draft(BaseModel):
    title: str = ""
    goal: str = ""
    readings: Picked = []
    question: str = ""


class Drafts(BaseModel):
    steps: list[Draft]

    @field_validator("steps", mode="before")
    @classmethod
    def _one_by_one(cls, steps: object) -> object:
        """A malformed step becomes an empty one, and does not take the others with it."""
        return list(map(_draft, steps)) if isinstance(steps, list) else steps


def listing(wanted: Wanted, found: Sequence[Material], done: Sequence[Lesson]) -> str:
    lines = [f"[{n}] {one_line(each.text)}" for n, each in enumerate(found, 1)]
    lines += ["", wanted.worded, *(f"Done already: {lesson.title}" for lesson in done)]
    return "\n".join(lines)


def validated(
    drafts: Sequence[Draft], wanted: Wanted, found: Sequence[Material], done: Sequence[Lesson]
) -> list[Lesson]:
    unused = dict(enumerate(found, 1))
    titles = {fold(lesson.title) for lesson in done}
    lessons = []
    for draft in drafts:
        numbers = [n for n in dict.fromkeys(draft.readings) if n in unused][:_MOST_READINGS]
        lesson = _lesson(draft, wanted, [unused[n] for n in numbers])
        if lesson and fold(lesson.title) not in titles:
            titles.add(fold(lesson.title))
            unused = {n: each for n, each in unused.items() if n not in numbers}
            lessons.append(lesson)
    return lessons


def _draft(written: object) -> Draft:
    with suppress(ValidationError):
        return Draft.model_validate(written)
    return Draft()


def _lesson(draft: Draft, wanted: Wanted, read: Sequence[Material]) -> Lesson | None:
    parts = list(map(one_line, (draft.title, draft.goal, draft.question)))
    known = " ".join(each.text for each in read)
    if not (read and all(parts) and shared_terms(" ".join(parts), known)):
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
