"""`forget me`, for documents. A file that someone added to a channel is the channel's."""

from collections.abc import Sequence
from functools import partial

from core.chat.erasure import THEIRS, Eraser, Erasure
from core.library.changes import erase, take_turn
from core.library.derived import withdraw_derived
from core.library.library import PASTED, Library


def eraser(library: Library) -> Eraser:
    return Eraser(tables=("documents", "links"), erase=partial(_erase, library))


async def _erase(library: Library, erasure: Erasure) -> Sequence[str]:
    for own in await erasure.run(
        f"""
        SELECT channel_id, array_agg(id) AS ids FROM documents WHERE {THEIRS} AND (
            channel_id IN (SELECT id FROM channels WHERE direct) OR media_type = %(pasted)s
            AND id NOT IN (SELECT document_id FROM document_uploads)
            AND id IN (SELECT document_id FROM document_names WHERE url IS NULL))
        GROUP BY channel_id ORDER BY channel_id
        """,
        pasted=PASTED,
    ):
        await take_turn(erasure.db, own["channel_id"])
        await erase(erasure.db, own["ids"])
        await withdraw_derived(library.erasers, erasure.db, own["channel_id"], removed=own["ids"])
    await erasure.run(
        f"DELETE FROM links WHERE {THEIRS} AND channel_id IN (SELECT id FROM channels WHERE direct)"
    )
    if await erasure.disown("documents", "links"):
        return ("Files and links that you added to channels. A manager can use docs remove.",)
    return ()
