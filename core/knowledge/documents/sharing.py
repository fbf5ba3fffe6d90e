"""`docs share`, `unshare` and `docs remove`: giving documents to others, and taking them away."""

import re
from collections.abc import Sequence
from functools import partial

from core.base.chat.channels import Channel
from core.base.chat.erasure import THEIRS, Eraser, Erasure
from core.base.chat.message import Message, bold, footnote, paragraph, say
from core.base.chat.request import Request, Result, answer
from core.base.errors import Problem
from core.base.services import Services
from core.base.store.database import Connection, rows
from core.base.store.jobs import Jobs
from core.base.text.plain import count, shorten
from core.knowledge.access import WORKSPACE, Sharing, sharing_names
from core.knowledge.documents import catalog, links
from core.knowledge.documents.catalog import GONE_DAYS, PASTED, Selection, select_own, take_turn
from core.knowledge.documents.intake import drop_names, erase, widen, withdraw
from core.knowledge.provenance import withdraw_documents

_MOST_CHANNELS = 50


async def sharing_named(request: Request, written: str) -> Sharing:
    names = set(re.findall(r"[^\s,]+", written))
    if not 0 < len(names) <= _MOST_CHANNELS:
        cause = f"Sharing takes from 1 to {_MOST_CHANNELS} channels."
        raise Problem("bad_usage", cause, "Name some channels, or share with the workspace.")
    channels = [
        await request.find_channel(name) for name in sorted(names) if name.lower() != WORKSPACE
    ]
    others = frozenset(channel.id for channel in channels) - {request.channel.id}
    return Sharing(workspace=len(channels) < len(names), channels=others)


async def share(services: Services, request: Request, name: str, to: str) -> Result:
    db, channel = request.db, request.channel
    await take_turn(db, channel.id)
    chosen = await select_own(db, services.connectors, channel, name)
    link_ids = [chosen.link_id, *(row["link_id"] for row in chosen.names)]
    await links.require_right_to_share(request, db, link_ids)
    sharing = await sharing_named(request, to)
    await widen(db, channel.id, chosen.document_ids, sharing)
    if chosen.link_id:
        await links.share_link(db, channel.id, chosen.link_id, sharing)
    to = ", ".join(await sharing_names(db, sharing, sharing.channels)) or "this channel"
    limit = " Channels with outside members do not see it." if sharing.workspace else ""
    return answer(
        say("Shared ", bold(_described(chosen)), f" with {to}.{limit}"), shared=_names(chosen)
    )


async def unshare(services: Services, request: Request, name: str) -> Result:
    db, channel = request.db, request.channel
    await take_turn(db, channel.id)
    try:
        chosen = await select_own(db, services.connectors, channel, name)
    except Problem:
        for unshare_other in services.router.unsharers:
            if result := await unshare_other(request, name):
                return result
        raise
    await withdraw(db, channel.id, chosen.document_ids)
    await withdraw_documents(services, db, channel.id)
    if chosen.link_id:
        await links.unshare_link(db, channel.id, chosen.link_id)
    return answer(
        say("Only this channel sees ", bold(_described(chosen)), " now."), unshared=_names(chosen)
    )


def _described(chosen: Selection) -> str:
    if len(chosen.names) == 1:
        return shorten(chosen.names[0]["name"], 200)
    return count(len(chosen.document_ids), "document")


def _names(chosen: Selection) -> list[str]:
    return [row["name"] for row in chosen.names]


async def remove(services: Services, request: Request, name: str) -> Result:
    db, channel = request.db, request.channel
    await take_turn(db, channel.id)
    chosen = await select_own(db, services.connectors, channel, name)
    removed, remarks = _names(chosen), ["Its link is no longer read."] * bool(chosen.link_id)
    if chosen.whole_source:
        await drop_names(db, [row["id"] for row in chosen.names])
        await db.execute("DELETE FROM links WHERE id = %s", [chosen.link_id])
        await withdraw_documents(services, db, channel.id, removed=chosen.document_ids)
    else:
        (document,) = (await catalog.documents_by_id(db, chosen.document_ids)).values()
        await erase_shared(services, db, channel.id, [document.id], [])
        removed = [document.name, *document.other_names]
        if others := [name for name in removed if name != chosen.names[0]["name"]]:
            remarks.append(f"It was also here as {shorten(', '.join(others), 300)}.")
    erased = paragraph("Erased ", bold(_described(chosen)), ".")
    message = Message(blocks=(erased, *map(footnote, remarks)))
    return answer(message, removed=removed, documents=await catalog.listing(db, channel))


async def erase_shared(
    services: Services,
    db: Connection,
    channel_id: int,
    document_ids: list[int],
    link_ids: list[int],
) -> None:
    """No sync brings them back. An admin may name what goes from another channel."""
    await take_turn(db, channel_id)
    await links.stop_syncing(db, document_ids)
    await db.execute("DELETE FROM links WHERE id = ANY (%s::bigint[])", [link_ids])
    await erase(db, document_ids)
    await withdraw_documents(services, db, channel_id, removed=document_ids)


async def erase_upload(services: Services, request: Request, ref: str) -> Result:
    db, channel_id = request.db, request.channel.id
    await take_turn(db, channel_id)
    await db.execute(
        "INSERT INTO deleted_uploads VALUES (%s, %s) ON CONFLICT DO NOTHING", (channel_id, ref)
    )
    held = await rows(
        db,
        """
        DELETE FROM document_uploads upload USING document_names named
        WHERE ref = %s AND named.id = name_id AND channel_id = %s
        RETURNING name_id, named.document_id, uploaded AND NOT EXISTS (
            SELECT FROM document_uploads WHERE name_id = named.id AND ref <> upload.ref) AS alone
        """,
        (ref, channel_id),
    )
    erased = await drop_names(db, [row["name_id"] for row in held if row["alone"]])
    # What rests on a copy that someone else added stays with that copy.
    spared = {row["document_id"] for row in held} - set(erased)
    await withdraw_documents(
        services, db, channel_id, removed=erased, deleted_file=None if spared else ref
    )
    return Result()


async def sweep_gone(services: Services, db: Connection, jobs: Jobs, only: Channel | None) -> None:
    """Erase what newer exports have lacked for long enough. A link's files go at its sync."""
    overdue = (
        "FROM document_names WHERE channel_id = coalesce(%s, channel_id) AND link_id IS NULL"
        " AND gone_at < now() - make_interval(days => %s)"
    )
    query = f"SELECT DISTINCT channel_id {overdue}"
    for row in await rows(db, query, (only and only.id, GONE_DAYS)):
        if await catalog.turn_is_free(db, channel_id := row["channel_id"]):
            names = await rows(db, f"SELECT id {overdue} LIMIT 100", (channel_id, GONE_DAYS))
            await drop_names(db, [name["id"] for name in names])
            await withdraw_documents(services, db, channel_id)


def eraser(services: Services) -> Eraser:
    """A file that someone added to a channel is the channel's."""
    stays = "Files and links that you added to channels. A manager can use docs remove."
    return Eraser(erase=partial(_erase, services), disowns=("documents", "links"), stays=stays)


async def _erase(services: Services, erasure: Erasure) -> Sequence[str]:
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
        await withdraw_documents(services, erasure.db, own["channel_id"], removed=own["ids"])
    await erasure.run(
        f"DELETE FROM links WHERE {THEIRS} AND channel_id IN (SELECT id FROM channels WHERE direct)"
    )
    return ()
