"""Telling people, and scripts, what became of a batch of files."""

from collections import Counter
from collections.abc import Sequence

from core.chat.message import Block, Bullets, Message, Text, bold, footnote, paragraph, text
from core.chat.request import Result
from core.errors import Problem
from core.library.intake import Outcome
from core.text.plain import count, shorten

_MOST_LINES = 15
_MOST_NOTES = 10
_NAME_CHARS = 120
_SAYS = {
    "added": "is ready.",
    "replaced": "is ready, and replaced the earlier version.",
    "unchanged": "is here already, and has not changed.",
    "removed": "is gone from its source, and was erased.",
}


def report(outcomes: Sequence[Outcome], notes: Sequence[str], shared_with: str) -> Result:
    refused = [outcome for outcome in outcomes if outcome.problem]
    only_a_refusal = len(outcomes) == len(refused) == 1  # The problem then says it all.
    return Result(
        messages=() if only_a_refusal else (Message(blocks=_blocks(outcomes, shared_with)),),
        fields={"documents": [_fields(outcome) for outcome in outcomes]},
        notes=(*notes, *_notes(outcomes)),
        problem=_problem(refused, len(outcomes)),
    )


def _blocks(outcomes: Sequence[Outcome], shared_with: str) -> tuple[Block, ...]:
    if not outcomes:
        return (paragraph("No linked source has anything to read."),)
    kept = any(outcome.change for outcome in outcomes)
    sharing = (footnote(f"Shared with {shared_with}."),) if shared_with and kept else ()
    if len(outcomes) == 1:
        return (paragraph(*_line(outcomes[0])), *sharing)
    tally = Counter(outcome.change or "refused" for outcome in outcomes)
    summary = ", ".join(f"{number:,} {change}" for change, number in tally.items())
    # What needs attention goes first, since a long batch is cut short.
    order = (None, "removed", "replaced", "duplicate", "added", "unchanged")
    shown = sorted(outcomes, key=lambda outcome: order.index(outcome.change))[:_MOST_LINES]
    more = len(outcomes) - len(shown)
    return (
        paragraph(bold(f"{count(len(outcomes), 'file')}:"), f" {summary}."),
        Bullets(tuple(map(_line, shown))),
        *((footnote(f"And {more:,} more."),) if more else ()),
        *sharing,
    )


def _line(outcome: Outcome) -> Text:
    name = bold(shorten(outcome.name, _NAME_CHARS))
    if outcome.problem:
        why = str(outcome.problem)
        if why.startswith(f"{outcome.name} "):
            why = "It" + why.removeprefix(outcome.name)
        return text(name, f" was refused. {why}")
    if outcome.change == "duplicate":
        return text(name, f" is here already, as {shorten(outcome.same_as or '', _NAME_CHARS)}.")
    return text(name, f" {_SAYS[outcome.change or '']}")


def _fields(outcome: Outcome) -> dict[str, object]:
    problem = outcome.problem
    return {
        "name": outcome.name,
        "status": "refused" if problem else "removed" if outcome.change == "removed" else "ready",
        "error": problem and str(problem),
        "code": problem and problem.code,
        "change": outcome.change,
        "same_as": outcome.same_as,
        "notes": outcome.notes,
    }


def _notes(outcomes: Sequence[Outcome]) -> list[str]:
    notes = [
        f"{shorten(outcome.name, _NAME_CHARS)}: {note}"
        for outcome in outcomes
        for note in outcome.notes
    ]
    more = len(notes) - _MOST_NOTES
    return notes[:_MOST_NOTES] + [f"And {count(more, 'more such note')}."] * (more > 0)


def _problem(refused: Sequence[Outcome], total: int) -> Problem | None:
    if not refused or (first := refused[0].problem) is None:
        return None
    if len(refused) == 1:
        name = shorten(refused[0].name, _NAME_CHARS)
        cause = first.cause if refused[0].name in first.cause else f"{name}: {first.cause}"
        return Problem(first.code, cause, first.remedy)
    names = ", ".join(shorten(outcome.name, _NAME_CHARS) for outcome in refused[:5])
    return Problem(
        "some_refused",
        f"{len(refused):,} of {total:,} files were refused: {names}{', …' * (len(refused) > 5)}.",
        "See the reason given for each. Any others were kept.",
    )
