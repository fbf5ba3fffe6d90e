"""People whose messages were read live, and quoted.

Such a message is stored nowhere, yet `forget me` must find all that is made from it. So an entry
with no words stands for its speaker, and is passed on from thing to thing as a memory's id is.
"""

from collections.abc import Collection, Sequence

from core.base.chat.erasure import THEIRS, Eraser, Erasure
from core.base.store.database import Connection, rows
from core.knowledge.access import Sharing, shelf_for
from core.knowledge.provenance import MEMORY
from core.knowledge.search.entries import new_entry

_SHELF_KIND = "speaker"


async def entries_for(db: Connection, channel_id: int, authors: Collection[str]) -> dict[str, int]:
    """By author. Two requests at once may each add one, and both are erased."""
    if not authors:
        return {}
    query = "SELECT author, id FROM speakers WHERE channel_id = %s AND author = ANY (%s)"
    ids = {row["author"]: row["id"] for row in await rows(db, query, [channel_id, list(authors)])}
    for author in sorted({*authors} - {*ids}):
        shelf_id = await shelf_for(db, channel_id, _SHELF_KIND, Sharing())
        ids[author] = (await new_entry(db, shelf_id, title="")).id
        query = "INSERT INTO speakers VALUES (%s, %s, %s)"
        await db.execute(query, [ids[author], channel_id, author])
    return ids


async def _erase(erasure: Erasure) -> Sequence[str]:
    theirs = f"SELECT id FROM speakers WHERE {THEIRS}"
    await erasure.withdraw(MEMORY, f"DELETE FROM entries WHERE id IN ({theirs}) RETURNING id")
    return ()


ERASER = Eraser(erase=_erase, erases=("speakers",))
