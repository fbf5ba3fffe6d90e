"""When a document is taken away, what a run made of it goes too, and the run does not go on."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from core.agent.work import SOURCE_GONE, Work
from core.chat.message import say
from core.chat.outbox import revise
from core.library.answers.withdrawal import REMOVED
from core.library.derived import track
from core.runs.control import abandon
from core.runs.ending import prune
from core.runs.run import Run
from core.store.database import Connection, first

DERIVED = "agent"
ERASED = "erased"  # The key under which an open run finds that this has happened.


@asynccontextmanager
async def unless_removed(run: Run, *works: Work) -> AsyncIterator[list[Work]]:
    """Store or post them inside. A removal has then either replaced them here, or finds them."""
    if not any(work.documents for work in works):
        yield list(works)
        return
    async with run.transaction() as db:
        kept = []
        for work in works:
            key = f"{run.id} {work.message.key if work.message else ''}"
            gone = await track(DERIVED, db, run.channel, key, work.documents)
            kept.append(SOURCE_GONE if gone else work)
        yield kept


async def erase_from_run(
    db: Connection, channel_id: int, key: str, document_ids: Collection[int]
) -> None:
    number, _, message_key = key.partition(" ")
    run_id = int(number)
    await db.execute("UPDATE runs SET result = NULL WHERE id = %s", [run_id])
    await revise(db, channel_id, message_key, say(REMOVED))
    for table in ("run_events", "run_messages", "model_replies"):
        await db.execute(f"DELETE FROM {table} WHERE run_id = %s", [run_id])
    ended = await first(
        db,
        "UPDATE runs SET title = 'Withdrawn', input = '{}', progress_blocks = '[]',"
        " status = CASE status WHEN 'failed' THEN 'cancelled' ELSE status END"
        " WHERE id = %s AND ended_at IS NOT NULL RETURNING id",
        [run_id],
    )
    if ended:
        await prune(db, [run_id])
        return
    # The rest goes as it winds up, which also withdraws the requests that wait for approval.
    await db.execute("DELETE FROM run_data WHERE run_id = %s AND key LIKE 'work:%%'", [run_id])
    await db.execute(
        "INSERT INTO run_data VALUES (%s, %s, 'true') ON CONFLICT DO NOTHING", [run_id, ERASED]
    )
    await abandon(db, run_id)
