"""When a document is taken away, what a run kept of it goes too. Its report is an artifact."""

from collections.abc import Collection, Sequence

from core.chat.erasure import THEIRS, Erasure
from core.store.database import Connection

DERIVED = "research"


async def erase_from_run(
    db: Connection, channel_id: int, key: str, document_ids: Collection[int]
) -> None:
    await db.execute(
        "DELETE FROM findings WHERE channel_id = %s AND document_id = ANY (%s::bigint[])",
        [channel_id, list(document_ids)],
    )
    await db.execute("UPDATE runs SET result = NULL WHERE id = %s", [int(key)])
    await db.execute("DELETE FROM run_data WHERE run_id = %s AND key LIKE 'written:%%'", [int(key)])
    await db.execute("DELETE FROM model_replies WHERE run_id = %s", [int(key)])


async def erase_findings(erasure: Erasure) -> Sequence[str]:
    """For `forget me`: they show what the person asked."""
    await erasure.run(f"DELETE FROM findings WHERE run_id IN (SELECT id FROM runs WHERE {THEIRS})")
    return ()
