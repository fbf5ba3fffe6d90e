"""A roadmap's words in messages and runs, which follow it when it changes or goes."""

from collections.abc import Collection
from dataclasses import replace

from core.chat.erasure import THEIRS, Erasure
from core.chat.message import say
from core.chat.outbox import revise
from core.learning import records
from core.learning.messages import SEVERAL, channel_key, key_prefix, roadmap_message
from core.learning.records import Roadmap
from core.store.database import Connection

DERIVED = "roadmap"


async def update_copies(db: Connection, roadmap: Roadmap) -> None:
    for run_id in roadmap.runs:
        message = roadmap_message(roadmap, run_id)
        await revise(db, roadmap.channel_id, channel_key(roadmap, run_id), message)


async def erase(db: Connection, roadmap: Roadmap) -> None:
    for run_id in roadmap.runs:
        key = channel_key(roadmap, run_id)
        await revise(
            db, roadmap.channel_id, key, replace(say("This roadmap was deleted."), key=key)
        )
    await _erase_stored_copies(db, roadmap)
    await db.execute("DELETE FROM roadmaps WHERE id = %s", [roadmap.id])


async def erase_documents(
    db: Connection, channel_id: int, key: str, document_ids: Collection[int]
) -> None:
    """The steps that read them go, and the rest are renumbered."""
    query = "DELETE FROM roadmap_steps WHERE roadmap_id = %s AND document_ids && %s::bigint[]"
    if not (await db.execute(query, [int(key), list(document_ids)])).rowcount:
        return
    roadmap = await records.find(db, channel_id, key, lock=True)
    if roadmap.steps:
        await update_copies(db, roadmap)
        await _erase_stored_copies(db, roadmap)
    else:
        await erase(db, roadmap)


async def erase_person(erasure: Erasure) -> list[str]:
    """Their ticks, and the roadmaps that they asked for, whose topics are their words."""
    await erasure.run(
        """
        DELETE FROM roadmap_ticks USING roadmap_steps JOIN roadmaps ON roadmaps.id = roadmap_id
        WHERE step_id = roadmap_steps.id AND roadmap_ticks.author = %(author)s
            AND channel_id = ANY (%(channels)s)
        """
    )
    db = erasure.db
    for row in await erasure.run(f"SELECT id, channel_id FROM roadmaps WHERE {THEIRS}"):
        await erase(db, await records.find(db, row["channel_id"], row["id"], lock=True))
    return []


async def _erase_stored_copies(db: Connection, roadmap: Roadmap) -> None:
    """A private message cannot be taken back, but the database need not keep it."""
    await db.execute(
        "UPDATE runs SET result = NULL"
        " WHERE id IN (SELECT unnest(ARRAY[id, root_id]) FROM runs WHERE id = ANY (%s))",
        [list(roadmap.runs)],
    )
    await db.execute(
        "UPDATE outbox SET message = NULL WHERE channel_id = %s AND private"
        " AND (starts_with(key, %s) OR starts_with(key, %s))",
        [roadmap.channel_id, key_prefix(roadmap.id), key_prefix(SEVERAL)],
    )
