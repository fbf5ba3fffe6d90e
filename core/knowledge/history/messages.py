"""Keeping and erasing messages. Each is an entry of the index, so that erasing one is exact."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC
from typing import LiteralString

from core.base.chat.channels import Channel, channel_from
from core.base.chat.erasure import THEIRS, Eraser, Erasure
from core.base.chat.talk import requests_among
from core.base.chat.transcript import Posted, Reread
from core.base.errors import Problem
from core.base.services import Services
from core.base.store.database import Connection, first, rows
from core.base.text.plain import clean, one_line
from core.knowledge.access import Sharing, shelf_for
from core.knowledge.provenance import MEMORY, withdraw
from core.knowledge.search.entries import add_short_entries

SHELF_KIND = "conversation"


async def take_turn(db: Connection, channel_id: int) -> bool:
    """Wait until nothing else is changing the channel's history. False if it is off."""
    query = "SELECT FROM histories WHERE channel_id = %s FOR NO KEY UPDATE"
    return await first(db, query, [channel_id]) is not None


async def keep(
    services: Services, db: Connection, channel: Channel, messages: Collection[Posted]
) -> int:
    """New, changed and unchanged ones alike. Gives how many it keeps. Needs `take_turn` first."""
    wanted = await _wanted(db, channel, messages)
    kept = len(wanted)
    stored = await rows(
        db,
        "UPDATE history_messages kept SET seen_at = clock_timestamp()"
        " WHERE channel_id = %s AND ref = ANY (%s)"
        " RETURNING ref, changed_at, (SELECT text FROM passages WHERE entry_id = kept.id)",
        [channel.id, list(wanted)],
    )
    edited = []
    for row in stored:
        now = wanted[row["ref"]]
        if clean(now.text) != row["text"] and now.changed_at >= row["changed_at"]:
            edited.append(now.ref)
        else:
            del wanted[now.ref]
    await erase(services, db, channel.id, "ref = ANY (%s)", edited)
    await _add(db, channel, list(wanted.values()))
    await db.execute(
        "UPDATE history_messages SET thread = ref, conversation = ref"
        " WHERE channel_id = %s AND ref = ANY (%s) AND thread IS NULL",
        [channel.id, [*{each.thread for each in messages if each.thread}]],
    )
    return kept


async def erase(
    services: Services, db: Connection, channel_id: int, where: LiteralString, *values: object
) -> int:
    """With all that was made from them. Gives their number."""
    gone = await rows(
        db,
        "DELETE FROM entries WHERE id = ANY (ARRAY("
        f"SELECT id FROM history_messages WHERE channel_id = %s AND {where})) RETURNING id",
        [channel_id, *values],
    )
    if gone:
        await withdraw(services, db, [MEMORY(row["id"]) for row in gone])
    return len(gone)


async def follow(services: Services, channel_key: str, ref: str, read: Reread | None) -> None:
    """A listener heard that a message was written, edited or deleted."""
    async with services.database.connection() as db:
        query = "SELECT * FROM channels JOIN histories ON channel_id = id WHERE key = %s"
        if not (row := await first(db, query, [channel_key])):
            return
    channel = channel_from(row)
    with suppress(Problem):
        message = await read() if read else None
        async with services.database.transaction() as db:
            if not await take_turn(db, channel.id):
                return
            if not message:
                query = "INSERT INTO history_deletions VALUES (%s, %s) ON CONFLICT DO NOTHING"
                await db.execute(query, [channel.id, ref])
            if not (message and await keep(services, db, channel, [message])):
                await erase(services, db, channel.id, "ref = %s", ref)
        return
    async with services.database.connection() as db:  # It could not be read, so a pass will.
        await db.execute("UPDATE histories SET due_at = now() WHERE channel_id = %s", [channel.id])


async def _wanted(
    db: Connection, channel: Channel, messages: Collection[Posted]
) -> dict[str, Posted]:
    """People's words to each other, but for those that were deleted or forgotten."""
    said = {m.ref: m for m in messages if m.by == "person" and not m.to_bot and clean(m.text)}
    query = "SELECT ref FROM history_deletions WHERE channel_id = %s AND ref = ANY (%s)"
    unwanted = {row["ref"] for row in await rows(db, query, [channel.id, list(said)])}
    unwanted.update(await requests_among(db, channel, said))
    query = "SELECT person, forgotten_at FROM members WHERE workspace = %s AND person = ANY (%s)"
    authors = list({_author(channel, each) for each in said.values()})
    forgotten = {
        r["person"]: r["forgotten_at"] for r in await rows(db, query, [channel.workspace, authors])
    }
    return {
        ref: each
        for ref, each in said.items()
        if ref not in unwanted and each.at >= (forgotten.get(_author(channel, each)) or each.at)
    }


async def _add(db: Connection, channel: Channel, messages: Sequence[Posted]) -> None:
    if not messages:
        return
    shelf_id = await shelf_for(db, channel.id, SHELF_KIND, Sharing())
    ids = await add_short_entries(
        db, shelf_id, [(one_line(each.name), clean(each.text)) for each in messages]
    )
    columns = "id, channel_id, ref, thread, conversation, author, name, url, said_at, changed_at"
    async with db.cursor().copy(f"COPY history_messages ({columns}) FROM STDIN") as copy:
        for id, each in zip(ids, messages, strict=True):
            place = (each.ref, each.thread, each.thread or str(each.at.astimezone(UTC).date()))
            who = (_author(channel, each), one_line(each.name))
            await copy.write_row((id, channel.id, *place, *who, each.url, each.at, each.changed_at))
    await db.execute(  # One that was edited may be the first of a thread.
        "UPDATE history_messages root SET thread = ref, conversation = ref WHERE id = ANY (%s)"
        " AND EXISTS (SELECT FROM history_messages"
        " WHERE (channel_id, conversation) = (root.channel_id, root.ref))",
        [ids],
    )


def _author(channel: Channel, message: Posted) -> str:
    return f"{channel.platform}:{message.user}"


async def _erase_person(erasure: Erasure) -> Sequence[str]:
    await erasure.run(
        "SELECT FROM histories WHERE channel_id = ANY (%(channels)s)"
        " ORDER BY channel_id FOR NO KEY UPDATE"
    )
    await erasure.run(
        "UPDATE members SET forgotten_at = clock_timestamp()"
        " WHERE workspace = %(workspace)s AND person = %(author)s"
    )
    theirs = f"SELECT id FROM history_messages WHERE {THEIRS}"
    await erasure.withdraw(MEMORY, f"DELETE FROM entries WHERE id IN ({theirs}) RETURNING id")
    return ()


ERASER = Eraser(erase=_erase_person, erases=("history_messages",))
