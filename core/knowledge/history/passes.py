"""Reading a channel whole: at first to import it, and then for what no listener heard.

Each page commits with the place that it leads to, so a pass goes on wherever it was stopped. Only
a pass that has seen everything erases what it did not see.
"""

import asyncio
import time
from datetime import timedelta

from core.base.chat.channels import LOCAL, Channel, channel_by_id
from core.base.chat.platform import Undeliverable
from core.base.chat.transcript import MessagePage, Transcript
from core.base.errors import Problem, Throttled
from core.base.services import Services
from core.base.store.database import Connection, Row, first, rows
from core.base.store.disk import require_room
from core.base.store.jobs import Job, Jobs
from core.knowledge.history.messages import erase, keep, take_turn

READ = Job("history.read")

_EVERY = timedelta(days=1)
_LEASE = timedelta(minutes=5)
_PAUSE_AFTER_FAULT = timedelta(seconds=30)
_PAUSE_AFTER_REFUSAL = timedelta(minutes=15)
_STEP_SECONDS = 5  # Then the job queues its own next step behind other work.
_AT_ONCE = 250  # messages in one transaction, for which a listener may have to wait


async def sweep(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    if only:
        return
    for row in await rows(
        db,
        "SELECT channel_id FROM histories WHERE held_until <= now()"
        " AND (began_at IS NOT NULL OR due_at <= now()) FOR NO KEY UPDATE SKIP LOCKED",
    ):
        await go_on(db, jobs, await channel_by_id(db, row["channel_id"]))


async def go_on(db: Connection, jobs: Jobs, channel: Channel) -> None:
    """A platform's channels take turns, since they share its rate limits."""
    if channel.platform != LOCAL:
        await _hold(db, channel, _LEASE)
        await jobs.defer(db, READ, lock=f"history:{channel.platform}", channel_id=channel.id)


async def read(services: Services, jobs: Jobs, *, channel_id: int) -> None:
    async with services.database.transaction() as db:
        channel = await channel_by_id(db, channel_id)
        await _begin_if_due(db, channel_id)
    try:
        transcript = services.people.transcript(channel)
        more = transcript and await _read_a_while(services, channel, transcript)
    except Problem as problem:
        async with services.database.connection() as db:
            await _pause(db, channel, problem)
        return
    async with services.database.transaction() as db:
        await (go_on(db, jobs, channel) if more else _hold(db, channel, timedelta()))


async def _begin_if_due(db: Connection, channel_id: int) -> None:
    """A reply may have been heard in a thread that is too old to be listed, so those are added."""
    await db.execute(
        """
        WITH begun AS (
            UPDATE histories SET began_at = now(), due_at = now() + %s
            WHERE channel_id = %s AND began_at IS NULL AND due_at <= now() RETURNING channel_id)
        INSERT INTO history_pages SELECT channel_id, '' FROM begun
        UNION SELECT channel_id, thread FROM history_messages JOIN begun USING (channel_id)
            WHERE thread IS NOT NULL
        ON CONFLICT DO NOTHING
        """,
        [_EVERY, channel_id],
    )


async def _read_a_while(services: Services, channel: Channel, transcript: Transcript) -> bool:
    """Whether there is more to do."""
    await transcript.check()
    deadline = time.monotonic() + _STEP_SECONDS
    while time.monotonic() < deadline:
        async with services.database.connection() as db:
            await require_room(db, "The channel's history", text_chars=0)
            place = await first(
                db,
                "SELECT channel_id, since, began_at, thread, cursor FROM histories LEFT JOIN LATERAL ("
                " SELECT thread, cursor FROM history_pages WHERE channel_id = histories.channel_id"
                " ORDER BY thread LIMIT 1) next ON true WHERE channel_id = %s AND began_at IS NOT NULL",
                [channel.id],
            )
        if not place:
            return False
        if place["thread"] is None:
            await transcript.check()  # A right that was lost midway makes pages look empty.
            return await _finish(services, channel, place)
        asked_at = time.monotonic()
        page = await transcript.page(place["thread"] or None, place["since"], place["cursor"])
        await _store(services, channel, place, page)
        await asyncio.sleep(
            asked_at + services.people.read_interval_seconds(channel) - time.monotonic()
        )
    return True


async def _store(services: Services, channel: Channel, place: Row, page: MessagePage) -> None:
    for start in range(0, len(page.messages), _AT_ONCE):
        async with services.database.transaction() as db:
            if await take_turn(db, channel.id):
                await keep(services, db, channel, page.messages[start : start + _AT_ONCE])
    async with services.database.transaction() as db:
        # If history was switched off and on meanwhile, the new pass must not skip this page.
        if not await first(
            db,
            "UPDATE histories SET problem = NULL"
            " WHERE channel_id = %(channel_id)s AND began_at = %(began_at)s RETURNING 1",
            place,
        ):
            return
        this = "WHERE (channel_id, thread) = (%(channel_id)s, %(thread)s)"
        change = (
            "UPDATE history_pages SET cursor = %(next)s"
            if page.cursor
            else "DELETE FROM history_pages"
        )
        await db.execute(f"{change} {this}", {**place, "next": page.cursor})
        await db.execute(
            "INSERT INTO history_pages SELECT %s, unnest(%s::text[]) ON CONFLICT DO NOTHING",
            [channel.id, list(page.threads)],
        )


async def _finish(services: Services, channel: Channel, place: Row) -> bool:
    async with services.database.transaction() as db:
        await take_turn(db, channel.id)
        unseen = "seen_at < %s LIMIT %s"
        if await erase(services, db, channel.id, unseen, place["began_at"], _AT_ONCE) == _AT_ONCE:
            return True
        await db.execute(
            """
            WITH old AS (DELETE FROM history_deletions
                WHERE channel_id = %(channel_id)s AND deleted_at < %(began_at)s - interval '1 day')
            UPDATE histories SET began_at = NULL, read_at = now(), problem = NULL
            WHERE channel_id = %(channel_id)s AND began_at = %(began_at)s
            """,
            place,
        )
    return False


async def _pause(db: Connection, channel: Channel, problem: Problem) -> None:
    if isinstance(problem, Throttled):
        await _hold(db, channel, timedelta(seconds=problem.retry_after_seconds))
        return
    refused = isinstance(problem, Undeliverable)
    await _hold(db, channel, _PAUSE_AFTER_REFUSAL if refused else _PAUSE_AFTER_FAULT)
    await db.execute(
        "UPDATE histories SET problem = %s WHERE channel_id = %s",
        [[problem.code, problem.cause, problem.remedy], channel.id],
    )
    if refused:  # It begins anew, since pages that came back empty just before prove nothing.
        await db.execute(
            "WITH pages AS (DELETE FROM history_pages WHERE channel_id = %(id)s)"
            " UPDATE histories SET began_at = NULL, due_at = now() WHERE channel_id = %(id)s",
            {"id": channel.id},
        )


async def _hold(db: Connection, channel: Channel, pause: timedelta) -> None:
    query = "UPDATE histories SET held_until = now() + %s WHERE channel_id = %s"
    await db.execute(query, [pause, channel.id])
