"""When a document is taken away, what a run kept of it goes too. Its report is an artifact."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from core.artifacts.messages import withdrawn_copy
from core.artifacts.records import find
from core.chat.erasure import THEIRS, Erasure
from core.chat.outbox import revise
from core.chat.request import Result
from core.runs.values import dump_result
from core.store.database import Connection, first

DERIVED = "research"

_WITHDRAWN = "A document that this drew on was removed. The artifact has the rest."


def result_key(run_id: int) -> str:
    """What a run's result is tracked by. Its findings and drafts go by the bare id."""
    return f"{run_id} result"


def message_key(run_id: int) -> str:
    return f"report:{run_id}"


async def erase_from_run(
    db: Connection, channel_id: int, key: str, document_ids: Collection[int]
) -> None:
    run_id = int(key.partition(" ")[0])
    if key == result_key(run_id):
        await _withdraw_result(db, channel_id, run_id)
    await db.execute(
        "DELETE FROM findings WHERE channel_id = %s AND document_id = ANY (%s::bigint[])",
        [channel_id, list(document_ids)],
    )
    await db.execute("DELETE FROM run_data WHERE run_id = %s AND key LIKE 'written:%%'", [run_id])
    await db.execute("DELETE FROM model_replies WHERE run_id = %s", [run_id])


async def _withdraw_result(db: Connection, channel_id: int, run_id: int) -> None:
    """A run posts its result while it holds its row, so the message is either here or yet to come."""
    await db.execute("UPDATE runs SET result = NULL WHERE id = %s", [run_id])
    query = "SELECT id FROM artifacts WHERE channel_id = %s AND run = %s FOR NO KEY UPDATE"
    if not (row := await first(db, query, [channel_id, str(run_id)])):
        return
    message = replace(
        withdrawn_copy(await find(db, channel_id, row["id"])), key=message_key(run_id)
    )
    await revise(db, channel_id, message_key(run_id), message)
    fields = {"status": "partial", "report": "", "citations": (), "artifact": str(row["id"])}
    result = Result(messages=(message,), fields=fields, notes=(_WITHDRAWN,))
    query = "UPDATE runs SET result = %s WHERE id = %s AND NOT erased"
    await db.execute(query, [dump_result(result), run_id])


async def erase_findings(erasure: Erasure) -> Sequence[str]:
    """For `forget me`: they show what the person asked."""
    await erasure.run(f"DELETE FROM findings WHERE run_id IN (SELECT id FROM runs WHERE {THEIRS})")
    return ()
