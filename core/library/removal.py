"""`docs remove`, and a file that was deleted in chat."""

from core.chat.message import Message, bold, footnote, paragraph
from core.chat.request import Request, Result, answer
from core.library.browsing import listed_fields
from core.library.catalog import documents_by_id, listing
from core.library.changes import drop_names, erase, take_turn
from core.library.derived import withdraw_derived
from core.library.library import Library
from core.library.links import stop_syncing
from core.library.names import Selection, select_own
from core.library.sharing import described
from core.store.database import Connection, rows
from core.text.plain import shorten


async def remove(library: Library, request: Request, name: str) -> Result:
    db, channel = request.db, request.channel
    await take_turn(db, channel.id)
    chosen = await select_own(db, library.reader, channel, name)
    removed = await (_remove_source if chosen.whole_source else _remove_document)(db, chosen)
    await withdraw_derived(library.erasers, db, channel.id, removed=chosen.document_ids)
    remarks = ["Its link is no longer read."] if chosen.link_id else []
    if others := [n for n in removed if not chosen.whole_source and n != chosen.names[0]["name"]]:
        remarks.append(f"It was also here as {shorten(', '.join(others), 300)}.")
    erased = paragraph("Erased ", bold(described(chosen)), ".")
    return answer(
        Message(blocks=(erased, *map(footnote, remarks))),
        removed=removed,
        documents=list(map(listed_fields, await listing(db, channel))),
    )


async def erase_upload(library: Library, request: Request, ref: str) -> Result:
    db, channel_id = request.db, request.channel.id
    await take_turn(db, channel_id)
    await db.execute(
        "INSERT INTO deleted_uploads VALUES (%s, %s) ON CONFLICT DO NOTHING", (channel_id, ref)
    )
    found = await rows(
        db,
        "SELECT id FROM document_uploads JOIN documents ON id = document_id"
        " WHERE ref = %s AND channel_id = %s",
        (ref, channel_id),
    )
    await erase(db, [row["id"] for row in found])
    await withdraw_derived(library.erasers, db, channel_id, deleted_file=ref)
    return Result()


async def _remove_document(db: Connection, chosen: Selection) -> list[str]:
    (document,) = (await documents_by_id(db, chosen.document_ids)).values()
    await stop_syncing(db, [document.id])
    await erase(db, [document.id])
    return [document.name, *document.other_names]


async def _remove_source(db: Connection, chosen: Selection) -> list[str]:
    await drop_names(db, [row["id"] for row in chosen.names])
    await db.execute("DELETE FROM links WHERE id = %s", [chosen.link_id])
    return [row["name"] for row in chosen.names]
