"""What someone who acted on a request is told."""

from dataclasses import replace
from functools import partial

from core.actions.approvals.outcome import Acted
from core.actions.approvals.records import Approval, approval_of
from core.actions.approvals.wording import state_of, story_of
from core.chat.feature import Handler
from core.chat.message import say, whisper
from core.chat.request import Request, Result
from core.errors import Problem
from core.runs.outcome import outcome_of
from core.store.database import Connection


def fields_of(acted: Acted) -> dict[str, object]:
    return {
        "status": acted.status,
        "approval": acted.approval,
        "tool": acted.tool,
        "output": acted.output,
        "reason": acted.reason or None,
    }


def reply(approval: Approval) -> Result:
    """A press needs no answer but the change of its card."""
    decided = {"decided": f"request {approval.id}, {approval.call.tool}"}
    return Result(fields=decided, final=partial(_outcome, approval.id))


async def spoken(handler: Handler, request: Request, **arguments: object) -> Result:
    """For a command, which is answered even where a press is not."""
    result = await handler(request, **arguments)
    return replace(
        result, messages=result.messages or (whisper("Noted. Its card shows the rest."),)
    )


def too_late(request: Request, approval: Approval) -> Result:
    told = f"Request {approval.id}: {story_of(approval)}"
    if request.origin:
        return Result(messages=(whisper(told),))
    return Result(final=partial(_refusal, approval.id))


async def _outcome(approval_id: int, db: Connection) -> Result:
    """Once the command line has finished the action, and then the run."""
    approval = await approval_of(db, approval_id)
    run, acted = await outcome_of(db, approval.run_id), approval.acted
    left = bool(approval.chose("leave"))
    return replace(
        run,
        messages=run.messages or (say(f"Request {approval.id}: {state_of(approval)}"),),
        fields={**run.fields, **fields_of(acted)},
        notes=(*run.notes, *acted.notes),
        problem=None if left else _choices(approval) or acted.problem or run.problem,
    )


async def _refusal(approval_id: int, db: Connection) -> Result:
    approval = await approval_of(db, approval_id)
    cause = f"Nothing was changed. Request {approval.id}: {story_of(approval)}"
    problem = Problem("already_decided", cause, "The command approvals lists those that wait.")
    return Result(fields=fields_of(approval.acted), problem=_choices(approval) or problem)


def _choices(approval: Approval) -> Problem | None:
    if not (approval.in_doubt and (problem := approval.acted.problem)):
        return None
    remedy = (
        f"Look, then run `approve {approval.id} --again`, or `reject {approval.id}` to leave it."
    )
    return Problem(problem.code, problem.cause, remedy)
