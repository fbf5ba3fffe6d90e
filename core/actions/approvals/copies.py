"""Taking back what a request has shown: after `audit erase`, and when a source is removed."""

from collections.abc import Collection
from dataclasses import replace

from core.actions.approvals.cards import EDIT_ACTION
from core.actions.approvals.records import Approval, approval_of, approvals_where
from core.actions.approvals.showing import show, withdraw_files
from core.actions.tools.builtin.attachments import Attachment
from core.actions.tools.calls import CALL
from core.artifacts.erasure import erase_documents
from core.artifacts.records import find
from core.errors import Problem
from core.runs.control import abandon
from core.runs.ending import prune
from core.store.database import Connection, first


async def erase_copies(
    db: Connection, run_ids: Collection[int], approval_ids: Collection[int]
) -> None:
    approvals = await approvals_where(db, "id = ANY(%s::bigint[])", [list(approval_ids)])
    if waiting := next((each for each in approvals if not each.closed_at), None):
        cause = f"Request {waiting.id} is still open, and needs these arguments."
        raise Problem("still_open", cause, "Reject it or let it finish, then erase them.")
    query = "SELECT id FROM runs WHERE id = ANY(%s::bigint[]) AND ended_at IS NULL"
    if run := await first(db, query, [list(run_ids)]):
        cause = f"Run {run['id']} is still open, and holds these arguments."
        raise Problem("still_open", cause, f"Erase them after its end, or `cancel {run['id']}`.")
    for approval in approvals:
        await _erase_request(db, approval)
    await _erase_runs(db, list(run_ids))


async def erase_from_artifact(
    db: Connection, channel_id: int, key: str, document_ids: Collection[int]
) -> None:
    """As `erase_documents`, and the requests that showed it as an attachment are withdrawn."""
    await erase_documents(db, channel_id, key, document_ids)
    artifact_id = int(key)
    condition = (
        "channel_id = %s AND call ->> 'tool' = 'send_email' AND strpos(call ->> 'written', %s) > 0"
    )
    for approval in await approvals_where(
        db, condition, [channel_id, f'"artifact":{artifact_id},']
    ):
        if await _is_outdated(db, approval, artifact_id):
            why = "an attachment quoted a source that was removed, so its files were withdrawn."
            await withdraw_files(db, approval, why)
            if not approval.closed_at and approval.status != "running":
                await abandon(db, approval.run_id)


async def _is_outdated(db: Connection, approval: Approval, artifact_id: int) -> bool:
    for each in approval.call.arguments.get("attachments", ()):
        if each["artifact"] == artifact_id:
            try:
                artifact = await find(db, approval.channel_id, artifact_id, each["version"])
            except Problem:  # It was deleted.
                return True
            if Attachment(artifact, each["format"]).pin not in approval.call.pinned:
                return True
    return False


async def _erase_request(db: Connection, approval: Approval) -> None:
    """An output or an error may repeat the arguments. Who decided what stays."""
    call = replace(approval.call, written="{}", pinned=(), erased=approval.call.hash)
    await db.execute(
        "UPDATE approvals SET call = %s, why = '', outcome = NULL WHERE id = %s",
        [CALL.dump(call), approval.id],
    )
    await db.execute(  # The form behind Edit is filled with them.
        "UPDATE buttons SET form = NULL WHERE action = %s AND arguments ->> 'id' = %s",
        [EDIT_ACTION, str(approval.id)],
    )
    await withdraw_files(db, approval, "an admin has erased its arguments.")
    await show(db, await approval_of(db, approval.id))


async def _erase_runs(db: Connection, run_ids: list[int]) -> None:
    await db.execute(
        "UPDATE runs SET title = 'Erased', input = '{}', result = NULL, progress_blocks = '[]',"
        " status = CASE status WHEN 'failed' THEN 'cancelled' ELSE status END"
        " WHERE id = ANY(%s::bigint[])",
        [run_ids],
    )
    for table in ("run_events", "run_messages"):
        await db.execute(f"DELETE FROM {table} WHERE run_id = ANY(%s::bigint[])", [run_ids])
    await prune(db, run_ids)
