"""The evaluator: whether the whole request was met. It can add a note, and never a step."""

from collections.abc import Sequence

from pydantic import BaseModel

from core.agent.desk import Desk
from core.agent.keywords import keyword_plan
from core.agent.plan import Asked, Step, asked_of, plan_of
from core.agent.steps import State
from core.agent.work import Work, work_of
from core.errors import Problem
from core.evidence.checker import shared_terms
from core.models.chat import Tier
from core.runs.run import Run
from core.text.plain import one_line, shorten

_INSTRUCTIONS = """
Compare a request with the steps that were taken for it.
left_out: the words of the request that no step deals with, copied exactly, or "" if there are none.
"""
_COVERED = 0.5  # The share of a phrase's terms that the steps have, from which it counts as done.
_REPEATED_CHARS = 150


class Evaluation(BaseModel):
    left_out: str = ""


async def evaluator(desk: Desk, run: Run, state: State) -> State:
    asked, steps = asked_of(run), await plan_of(run)
    status = _status([await work_of(run, step.n) for step in steps])
    left_out = _action_left_out(asked, steps)
    if not left_out and len(steps) > 1 and desk.models.available:
        left_out = await _part_left_out(desk, run, asked, steps)
    if left_out:
        note = f"No step dealt with “{shorten(left_out, _REPEATED_CHARS)}”. Ask for it by itself."
        await run.save("note:left_out", note)
        status = "partial" if status == "done" else status
    await run.verdict(status)
    return {"status": status}


def _status(works: Sequence[Work]) -> str:
    if all(work.status in ("done", "empty") for work in works):
        return "done"
    return "failed" if all(work.status == "failed" for work in works) else "partial"


def _action_left_out(asked: Asked, steps: Sequence[Step]) -> str:
    """Nobody should be left believing that a mail went out."""
    if any(step.agent == "tools" for step in steps):
        return ""
    return next((step.task for step in keyword_plan(asked)[1:] if step.agent == "tools"), "")


async def _part_left_out(desk: Desk, run: Run, asked: Asked, steps: Sequence[Step]) -> str:
    taken = "\n".join(f"Step {step.n}: {step.task}" for step in steps)
    try:
        evaluation = await desk.models.ask(
            Evaluation,
            instructions=_INSTRUCTIONS,
            material=f"Request: {asked.text}\n{taken}",
            tier=Tier.FAST,
            payer=run.payer,
            purpose="reflect",
        )
    except Problem:
        return ""
    words = one_line(evaluation.left_out)
    theirs = words.casefold() in one_line(asked.text).casefold()
    return words if theirs and " " in words and shared_terms(words, taken) < _COVERED else ""
