"""An edit is a new request, by whoever made it. The old one's approvals do not carry over."""

from core.actions.approvals import rights
from core.actions.approvals.asking import ask, draft
from core.actions.approvals.changes import audit, set_status
from core.actions.approvals.deciding import current, found, is_own
from core.actions.approvals.desk import Approvals
from core.actions.approvals.forms import edited
from core.actions.approvals.records import approval_of, record_decision
from core.actions.approvals.replies import reply, too_late
from core.actions.approvals.rules import rule_for
from core.actions.approvals.showing import show
from core.actions.tools.calls import Caller, Outcome
from core.chat.message import whisper
from core.chat.request import Request, Result


async def edit(
    desk: Approvals, request: Request, /, *, id: str, hash: str, **answers: str
) -> Result:
    db, old = request.db, await found(request, id, hash)
    if not old.undecided:
        return too_late(request, old)
    if not await is_own(request, old):
        rule = await rule_for(db, old.decided_in, old.call.tool)
        await rights.require_approver(desk.people, request.channel, rule, request.person)
    caller = Caller(channel=request.channel, person=request.person, run=str(old.run_id), typed=True)
    call = await desk.toolbox.check(caller, old.call.tool, edited(old.call, answers))
    if isinstance(call, Outcome):
        return Result(problem=call.problem)
    if call.hash == old.call.hash:
        return Result(messages=(whisper("Nothing was changed, so the request stays as it is."),))
    new = await draft(desk, caller, call)

    old = await current(desk, request, old)
    if not old.undecided:
        return too_late(request, old)
    await record_decision(db, old, request.person, "edit")
    await audit(desk, db, await set_status(db, old, "replaced", closed=True), "replaced")
    asked = await ask(desk, db, new, run_id=old.run_id, key=old.key, why=old.why, replaces=old.id)
    await show(db, await approval_of(db, old.id))
    return reply(asked)
