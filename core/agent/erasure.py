"""When a document or a memory is taken away, what a run made of it goes too, and the run stops."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager

from core.agent.plan import GRAPH
from core.agent.work import SOURCE_GONE, Work
from core.chat.erasure import NOBODY
from core.chat.message import say
from core.chat.outbox import revise
from core.library.answers.withdrawal import REMOVED
from core.library.derived import track
from core.memory.records import Memory
from core.runs.control import abandon
from core.runs.ending import prune
from core.runs.run import Run
from core.store.database import Connection, first, rows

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


async def note_memories(run: Run, sources: Sequence[str]) -> None:
    """The run holds words of these. Its trace says so, and `erase_memories` reads that."""
    if sources:
        await run.trace("drew on", memories=sorted(sources))


async def erase_memories(db: Connection, memories: Sequence[Memory], but_in: int) -> None:
    """From the runs that drew on them, and from those whose request stated them."""
    stated = [each for each in memories if each.kind != "event" and not each.from_bot]
    found = await rows(
        db,
        """
        SELECT id, channel_id FROM runs WHERE id IN (
            SELECT run_id FROM run_events
            WHERE kind = 'drew on' AND details::jsonb -> 'memories' ?| %(sources)s::text[])
        UNION SELECT id, runs.channel_id FROM runs
        JOIN unnest(%(channels)s::bigint[], %(authors)s::text[], %(texts)s::text[])
            AS said (channel_id, author, text) USING (channel_id, author)
        WHERE graph = %(graph)s AND cancelled_by IS DISTINCT FROM %(nobody)s AND input ? 'text'
            AND strpos(concat(input ->> 'text', input ->> 'earlier'), said.text) > 0
        ORDER BY id
        """,
        {
            "sources": [each.source for each in memories],
            "channels": [each.channel_id for each in stated],
            "authors": [each.author for each in stated],
            "texts": [each.text for each in stated],
            "graph": GRAPH,
            "nobody": NOBODY,
        },
    )
    for run in found:
        if run["channel_id"] != but_in:
            await erase_from_run(db, run["channel_id"], str(run["id"]), ())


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
