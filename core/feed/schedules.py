"""Scheduled digests. A slot is a row, so it fires once however many processes look at it."""

from dataclasses import replace
from datetime import datetime, timedelta
from typing import Literal

from core.chat.channels import channel_by_id
from core.chat.erasure import NOBODY
from core.chat.events import Role
from core.chat.message import Message, bold, code, footnote, paragraph, say, whisper
from core.chat.outbox import Origin, post
from core.chat.request import Request, Result, answer, unreported
from core.chat.scope import LOCAL, Channel
from core.chat.slots import (
    OFF,
    next_slot,
    parse_timetable,
    slots_in_words,
    upcoming_slots,
    zone_named,
)
from core.feed.digest import make_digest
from core.feed.edition import lock_digests
from core.feed.feeds import Feeds
from core.feed.interests import focus_of
from core.feed.order import Order
from core.memory.preferences import zone_of
from core.models.chat import Payer
from core.store.database import Connection, Row, first, one, rows
from core.store.jobs import Job, Jobs

SCHEDULED_DIGEST = Job("feed.scheduled_digest")

# The terminal chat keeps its jobs in memory, and a queued job gives up in the end.
_DEFER_AGAIN_AFTER = timedelta(minutes=15)
_SHARED_READING = timedelta(minutes=15)


async def schedule(feeds: Feeds, request: Request, *, when: str = "") -> Result:
    db, channel_id = request.db, request.channel.id
    current = await first(db, "SELECT * FROM schedules WHERE channel_id = %s", [channel_id])
    if not when:
        if current:
            return _described(current, feeds.clock(), place="private")
        how = code("schedule weekdays 9:00")
        return answer(whisper("No digests are scheduled. Try ", how, "."), schedule=None, next=[])
    request.require(Role.MANAGER, "change the schedule")
    if when.lower() in OFF:
        await db.execute("DELETE FROM schedules WHERE channel_id = %s", [channel_id])
        return answer(say("Scheduled digests are off."), schedule=None, next=[])
    timetable = parse_timetable(when)
    own_zone = await zone_of(request.db, request.channel, request.person)
    known_zone = timetable.zone or own_zone or (current and current["zone"])
    zone = zone_named(known_zone or "UTC")
    row = await one(
        db,
        """
        INSERT INTO schedules VALUES (%s, %s, %s, %s, %s, %s) ON CONFLICT (channel_id) DO UPDATE
        SET (written, cron, zone, author, next_at) = (
            excluded.written, excluded.cron, excluded.zone, excluded.author, excluded.next_at)
        RETURNING *
        """,
        [
            *(channel_id, when, timetable.cron, zone, request.person.key),
            next_slot(timetable.cron, zone, feeds.clock()),
        ],
    )
    notes = (
        []
        if known_zone
        else ["I do not know your time zone, so this is UTC. Add yours to change it."]
    )
    if request.channel.platform == LOCAL:
        notes.append("Digests of a local channel appear while its terminal chat is open.")
    return replace(_described(row, feeds.clock(), place="reply"), notes=tuple(notes))


def _described(row: Row, now: datetime, place: Literal["private", "reply"]) -> Result:
    local = upcoming_slots(row["cron"], row["zone"], now)
    upcoming = slots_in_words(local[:3])
    blocks = (
        paragraph("Digests are scheduled: ", bold(row["written"])),
        footnote(f"Next, in {row['zone']}: {upcoming}"),
    )
    return answer(
        Message(blocks=blocks, place=place), schedule=row["written"], zone=row["zone"], next=local
    )


async def sweep_schedules(feeds: Feeds, db: Connection, jobs: Jobs, only: Channel | None) -> None:
    now = feeds.clock()
    due = await rows(
        db,
        """
        SELECT schedules.* FROM schedules JOIN channels ON channels.id = channel_id
        WHERE (next_at <= %(now)s OR deferred_at < %(now)s - %(again)s) AND closed IS NULL
        AND CASE WHEN %(only)s::bigint IS NULL THEN platform <> 'local' ELSE channel_id = %(only)s END
        LIMIT 200 FOR UPDATE OF schedules SKIP LOCKED
        """,
        {"now": now, "again": _DEFER_AGAIN_AFTER, "only": only and only.id},
    )
    for row in due:
        # The next slot is counted from now, so any number of missed ones make one digest.
        await db.execute(
            "UPDATE schedules SET owed_since = %s, deferred_at = %s, next_at = %s WHERE channel_id = %s",
            [
                row["next_at"] if row["next_at"] <= now else row["owed_since"],
                *(now, next_slot(row["cron"], row["zone"], now), row["channel_id"]),
            ],
        )
        lock = f"digest:{row['channel_id']}"
        await jobs.defer(db, SCHEDULED_DIGEST, lock=lock, channel_id=row["channel_id"])


async def post_scheduled(feeds: Feeds, jobs: Jobs, *, channel_id: int) -> None:
    async with feeds.database.transaction() as db:
        await lock_digests(db, channel_id)
        query = "SELECT *, now() FROM schedules WHERE channel_id = %s AND owed_since IS NOT NULL"
        if not (owed := await first(db, query, [channel_id])):
            return
        payer = Payer(await channel_by_id(db, channel_id), None)
        order = Order(payer=payer, focus=await focus_of(db, channel_id))
        # Channels that are due at the same moment share one reading of each source.
        since = min(owed["now"], max(owed["owed_since"], owed["now"] - _SHARED_READING))
        result = await make_digest(feeds, db, order, since, unreported)
        for message in result.messages if result.fields["cards"] else ():
            asker = None if owed["author"] == NOBODY else owed["author"]
            await post(db, channel_id, message, Origin(asker=asker))
        await db.execute(
            "UPDATE schedules SET owed_since = NULL, deferred_at = NULL"
            " WHERE channel_id = %s AND owed_since = %s",
            [channel_id, owed["owed_since"]],
        )
