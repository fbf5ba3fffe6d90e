"""Linked sources: who may add and share them, and when they are synced."""

from collections.abc import Collection
from dataclasses import replace

from core.base.chat.channels import Channel
from core.base.chat.events import Role
from core.base.chat.message import bold, say
from core.base.chat.outbox import Origin, post
from core.base.chat.request import Request
from core.base.outside.connectors import Connector
from core.base.services import Services
from core.base.store.database import Connection, Row, first, one, rows
from core.base.store.jobs import Job, Jobs
from core.base.text.plain import count
from core.knowledge.access import Sharing, shelf_for
from core.knowledge.documents.catalog import SHELF_KIND, SUGGEST_SOURCES, take_turn
from core.knowledge.documents.indexing import start_filling
from core.knowledge.documents.intake import Intake, widen, wider
from core.knowledge.documents.sync import Sync, forget_nameless

SYNC_LINK = Job("library.sync_link")

STEP_SECONDS = 20  # Then a sync makes way for other work, and the next tick takes it up.
_LANES = 2  # Syncs that run at once. A backlog must not take every slot of the queue.

_LINKS = """
SELECT * FROM links, LATERAL (
    SELECT count(*) FILTER (WHERE state = 'restricted') AS restricted,
        count(*) FILTER (WHERE state = 'due') AS waiting,
        count(error) FILTER (WHERE state = 'read') AS unread,
        min(error) FILTER (WHERE state = 'read') AS why_unread
    FROM link_pages WHERE link_id = links.id) pages
"""


async def add_link(
    request: Request, intake: Intake, connector: Connector, sharing: Sharing, *, confirmed: bool
) -> Row:
    """Adding it again also brings back the files that were removed from it."""
    db, channel_id, by_admin = intake.db, intake.channel_id, request.person.role >= Role.ADMIN
    if confirmed:
        request.require(Role.ADMIN, "confirm who will see a source")
    async with db.transaction():
        await take_turn(db, channel_id)
        shelf_id = await shelf_for(db, channel_id, SHELF_KIND, sharing)
        link = await one(
            db,
            """
            INSERT INTO links (channel_id, address, shelf_id, author, by_admin, kind, confirmed)
            VALUES (%s, %s, %s, %s, %s, %s, %s) ON CONFLICT (channel_id, md5(address)) DO UPDATE
            SET removed = '{}', by_admin = links.by_admin OR excluded.by_admin,
                confirmed = links.confirmed OR excluded.confirmed,
                kind = CASE WHEN excluded.by_admin THEN excluded.kind ELSE links.kind END
            RETURNING *, xmax = 0 AS new
            """,
            (
                *(channel_id, connector.address, shelf_id, intake.author),
                *(by_admin, connector.kind, confirmed),
            ),
        )
        await forget_nameless(db, link["id"], "read")
        if sharing:
            await require_right_to_share(request, db, [link["id"]])
            await share_link(db, channel_id, link["id"], sharing)
            query = "SELECT document_id FROM document_names WHERE link_id = %s"
            held = [row["document_id"] for row in await rows(db, query, [link["id"]])]
            await widen(db, channel_id, held, sharing)
    return link


async def drop_if_barren(db: Connection, link_id: int) -> None:
    await db.execute(
        "DELETE FROM links WHERE id = %s AND listed_at IS NULL"
        " AND NOT EXISTS (SELECT FROM document_names WHERE link_id = links.id)"
        " AND NOT EXISTS (SELECT FROM link_pages WHERE link_id = links.id AND state = 'restricted')",
        [link_id],
    )


async def require_right_to_share(
    request: Request, db: Connection, link_ids: list[int | None]
) -> None:
    if await first(
        db, "SELECT 1 FROM links WHERE id = ANY (%s::bigint[]) AND confirmed", [link_ids]
    ):
        request.require(Role.ADMIN, "share a source whose readers an admin has confirmed")


async def share_link(db: Connection, channel_id: int, link_id: int, sharing: Sharing) -> int:
    link = await one(db, "SELECT shelf_id FROM links WHERE id = %s", [link_id])
    shelf_id = await wider(db, channel_id, link["shelf_id"], sharing)
    await db.execute("UPDATE links SET shelf_id = %s WHERE id = %s", (shelf_id, link_id))
    return shelf_id


async def unshare_link(db: Connection, channel_id: int, link_id: int) -> None:
    shelf_id = await shelf_for(db, channel_id, SHELF_KIND, Sharing())
    await db.execute("UPDATE links SET shelf_id = %s WHERE id = %s", (shelf_id, link_id))


async def stop_syncing(db: Connection, document_ids: Collection[int]) -> None:
    """Keep the next sync from bringing these documents back."""
    await db.execute(
        """
        UPDATE links SET removed = removed || theirs.names FROM (
            SELECT link_id, array_agg(given_name) AS names FROM document_names
            WHERE document_id = ANY (%s::bigint[]) GROUP BY link_id) theirs
        WHERE links.id = theirs.link_id
        """,
        [list(document_ids)],
    )
    await db.execute(
        "DELETE FROM links USING document_names WHERE document_id = ANY (%s::bigint[])"
        " AND links.id = link_id AND address = given_name",
        [list(document_ids)],
    )


async def links_of(db: Connection, channel_id: int) -> list[Row]:
    return await rows(db, _LINKS + "WHERE channel_id = %s ORDER BY id", [channel_id])


def link_notes(link: Row) -> list[str]:
    address, notes = link["address"], []
    if link["restricted"]:
        notes.append(f"Left out {count(link['restricted'], 'restricted page')} of {address}.")
    if link["listed_at"]:
        known = f", with at least {count(link['waiting'], 'page')} to go" * bool(link["waiting"])
        notes.append(f"The sync of {address} goes on while the bot runs{known}.")
    return notes


def unread_note(link: Row) -> str:
    if link["error"]:
        return f"The last sync of {link['address']} failed. {link['error']}"
    unread = f"{count(link['unread'], 'page')} of {link['address']}"
    return f"Could not read {unread}. {link['why_unread']}" if link["unread"] else ""


async def sweep_links(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    due = await rows(
        db,
        """
        UPDATE links SET due_at = now() + interval '1 hour' WHERE id IN (
            SELECT id FROM links WHERE due_at <= now() AND channel_id = coalesce(%s, channel_id)
            FOR NO KEY UPDATE SKIP LOCKED)
        RETURNING id AS link_id, channel_id
        """,
        [only.id if only else None],
    )
    for link in due:
        await jobs.defer(db, SYNC_LINK, lock=f"sync:{link['channel_id'] % _LANES}", **link)


async def sync_link(services: Services, jobs: Jobs, *, link_id: int, channel_id: int) -> None:
    async with services.database.connection() as db:
        if not (link := await first(db, "SELECT * FROM links WHERE id = %s", [link_id])):
            return
        intake = Intake(services.documents, db, channel_id, link["author"])
        await Sync(services, intake, link, takes_over=False).go_on(STEP_SECONDS)
        async with db.transaction():
            await start_filling(services, db, jobs, channel_id)
            query = _LINKS + "WHERE id = %s AND listed_at IS NULL AND report_in IS NOT NULL"
            if ended := await first(db, query, [link_id]):
                await _report(db, ended)
                lock = f"suggest:{channel_id}"
                await jobs.defer(db, SUGGEST_SOURCES, lock=lock, channel_id=channel_id)


async def _report(db: Connection, link: Row) -> None:
    query = "SELECT count(*) FROM document_names WHERE link_id = %s AND gone_at IS NULL"
    held = count((await one(db, query, [link["id"]]))["count"], "document")
    notes = " ".join(filter(None, [*link_notes(link), unread_note(link)]))
    message = say(bold(held), f" of {link['address']} can be searched now. {notes}".rstrip())
    origin = Origin(message=link["report_in"] or None)  # On Discord it may have no thread yet.
    await post(db, link["channel_id"], replace(message, place="thread"), origin)
    await db.execute("UPDATE links SET report_in = NULL WHERE id = %s", [link["id"]])
