"""Retention: what is pruned with age, and when. migrations/retention.md decides on every table."""

import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

import psycopg

from core.base.browser import expire_pages
from core.base.chat.channels import Channel
from core.base.chat.request import Request, Result
from core.base.chat.router import Feature, Handler
from core.base.models.chat import expire_replies
from core.base.runs.engine import erase_old
from core.base.store.database import Connection, Database, first, fold_tallies, one, rows
from core.base.store.jobs import Job, Jobs
from core.features.answers.commands import ASK, VERIFY
from core.features.digest.commands import DIGEST
from core.features.research.commands import RESEARCH

log = logging.getLogger(__name__)

PRUNE = Job("retention.prune")

_EVERY = timedelta(hours=1)
_SECONDS_IN_A_WORKER = 1800
_SECONDS_WHILE_SOMEONE_WAITS = 1

BATCH_ROWS = 500
_USAGE_SHOWN_FOR = timedelta(days=367)  # by `usage --days 366`
_DIGEST_AWAITED_FOR = timedelta(days=366)  # Or one idle channel would keep its sources' items.

_UNNEEDED_ITEMS = """
    WITH batch AS (SELECT * FROM items WHERE id = ANY (%(ids)s) AND author IS NULL),
    followers AS (SELECT * FROM subscriptions WHERE source_id IN (SELECT source_id FROM batch)),
    awaited AS (
        SELECT id FROM batch WHERE EXISTS (
            SELECT FROM followers WHERE source_id = batch.source_id
                AND (seen_through < batch.id OR batch.id = ANY (waiting)))
        UNION ALL  -- for `more`
        SELECT unnest((
            SELECT item_ids FROM digests WHERE channel_id = reader.channel_id
            ORDER BY id DESC LIMIT 1))
        FROM (SELECT DISTINCT channel_id FROM followers) reader
        UNION ALL
        SELECT item_id FROM watch_chores WHERE kind = 'news')
    DELETE FROM items WHERE id IN (
        SELECT id FROM batch WHERE NOT EXISTS (SELECT FROM cards WHERE item_id = batch.id)
        EXCEPT
        SELECT id FROM batch JOIN awaited USING (id) WHERE first_seen_at > now() - %(awaited)s)
"""

# Rows that no edit, reply, click or erasure can lead to. Buttons are erased through their row.
_UNREACHABLE_POSTS = """
    DELETE FROM outbox WHERE id = ANY (%s)
        AND (message IS NULL AND refs = '{}'
            OR key = token AND coalesce(message -> 'subject', 'null') = 'null')
        AND NOT EXISTS (SELECT FROM buttons WHERE outbox_id = outbox.id)
"""
# Of a posted message only its subject is read again, and the text of a run's open question. An
# answer or a report stays whole, since a new version of what it quotes marks it by an edit.
_WORDS_OF_POSTS = """
    UPDATE outbox SET pruned_version = version, message = CASE
        WHEN starts_with(key, 'run:') AND message -> 'buttons' <> '[]' THEN message
        WHEN key IN (SELECT message_key FROM artifact_copies) OR starts_with(key, 'answer:') AND EXISTS (
            SELECT FROM provenance
            WHERE (kind, key, source_kind) = ('answer', substr(outbox.key, 8), 'document')) THEN message
        ELSE message || '{"blocks": [], "buttons": []}' END
    WHERE id = ANY (%s)
"""

Batch = Callable[[Connection], Awaitable[None]]


@dataclass(frozen=True, slots=True)
class Retention:
    """Pruning happens hourly from the tick, or after a command line's heavier commands."""

    database: Database
    days: int  # 0 switches it off.

    def feature(self) -> Feature:
        return Feature(jobs={PRUNE: self._prune}, sweeps=(self._sweep,))

    def after(self, feature: Feature) -> Feature:
        """At the command line, the heavier commands and free text stand in for the tick."""
        heavy = feature.commands.keys() & {DIGEST, ASK, VERIFY, RESEARCH}
        followed = {each: self._following(feature.commands[each]) for each in heavy}
        return replace(
            feature,
            commands={**feature.commands, **followed},
            on_other_text=feature.on_other_text and self._following(feature.on_other_text),
        )

    def _following(self, handler: Handler) -> Handler:
        async def handle(request: Request, /, **arguments: object) -> Result:
            result = await handler(request, **arguments)
            if not request.origin:
                await self._sweep(request.db, request.jobs, request.channel)
            return result

        return handle

    async def _sweep(self, db: Connection, jobs: Jobs, only: Channel | None) -> None:
        if self.days and await _take_turn(db):
            seconds = _SECONDS_WHILE_SOMEONE_WAITS if only else _SECONDS_IN_A_WORKER
            await jobs.defer(db, PRUNE, lock="retention", seconds=seconds)

    async def _prune(self, jobs: Jobs, *, seconds: int) -> None:
        if self.days and not await prune(self.database, jobs, timedelta(self.days), seconds):
            async with self.database.connection() as db:
                await db.execute("UPDATE retention SET due_at = now()")


async def _take_turn(db: Connection) -> bool:
    taken = await first(
        db,
        "UPDATE retention SET due_at = now() + %s WHERE due_at = ("
        " SELECT due_at FROM retention WHERE due_at <= now() FOR UPDATE SKIP LOCKED) RETURNING 1",
        [_EVERY],
    )
    return taken is not None


async def prune(database: Database, jobs: Jobs, kept_for: timedelta, seconds: float) -> bool:
    """False if the time ran out first."""
    deadline = time.monotonic() + seconds
    waiting = deque(_batches(jobs, kept_for))
    while waiting:
        batch = waiting.popleft()
        if await _changed_anything(database, batch):
            waiting.append(batch)
        if waiting and time.monotonic() > deadline:
            return False
    return True


def _batches(jobs: Jobs, kept_for: timedelta) -> list[Batch]:
    own = (_prune_items, _prune_outbox, _prune_inbox, _prune_model_calls)
    return [
        *(partial(each, kept_for=kept_for) for each in own),
        # The tick does these too, but the command line has no tick.
        lambda db: expire_pages(db, jobs, None),
        lambda db: expire_replies(db, jobs, None),
        lambda db: erase_old(db, jobs, None),
        fold_tallies,
    ]


async def _changed_anything(database: Database, batch: Batch) -> bool:
    try:
        async with database.transaction() as db:
            # A click must not queue up behind a batch that is itself waiting.
            await db.execute("SET LOCAL lock_timeout = '200ms'")
            await batch(db)
            # A transaction gets its id when it first writes.
            return bool((await one(db, "SELECT pg_current_xact_id_if_assigned() AS id"))["id"])
    except psycopg.Error as error:  # At the command line it would spoil a command that worked.
        log.warning("Some pruning is put off for an hour: %s", str(error).partition("\n")[0])
        return False


# What goes. A batch takes the oldest rows from an index, and passes by those that are locked.


async def _prune_items(db: Connection, kept_for: timedelta) -> None:
    # Locked first and judged in a later statement, which sees a vote that came in between.
    found = await rows(
        db,
        "SELECT id FROM items WHERE NOT held AND needed_at < now() - %s"
        " ORDER BY needed_at LIMIT %s FOR UPDATE SKIP LOCKED",
        [kept_for, BATCH_ROWS],
    )
    if ids := [row["id"] for row in found]:
        await db.execute(_UNNEEDED_ITEMS, {"ids": ids, "awaited": _DIGEST_AWAITED_FOR})
        await db.execute("UPDATE items SET needed_at = now() WHERE id = ANY (%s)", [ids])


async def _prune_outbox(db: Connection, kept_for: timedelta) -> None:
    found = await rows(
        db,
        "SELECT id FROM outbox WHERE pruned_version < version AND state <> 'waiting'"
        " AND created_at < now() - %s ORDER BY created_at LIMIT %s FOR UPDATE SKIP LOCKED",
        [kept_for, BATCH_ROWS],
    )
    if ids := [row["id"] for row in found]:
        await db.execute(_UNREACHABLE_POSTS, [ids])
        await db.execute(_WORDS_OF_POSTS, [ids])


async def _prune_inbox(db: Connection, kept_for: timedelta) -> None:
    """The last event of a DM stays: it is how Home knows whose DM that is."""
    await db.execute(
        """
        DELETE FROM inbox WHERE id = ANY (ARRAY(
            SELECT id FROM inbox old WHERE handled_at < now() - %s
                AND (NOT (SELECT direct FROM channels WHERE id = channel_id) OR EXISTS (
                    SELECT FROM inbox WHERE author = old.author AND channel_id = old.channel_id
                        AND received_at > old.received_at))
            ORDER BY handled_at LIMIT %s FOR UPDATE SKIP LOCKED))
        """,
        [kept_for, BATCH_ROWS],
    )


async def _prune_model_calls(db: Connection, kept_for: timedelta) -> None:
    await db.execute(
        "DELETE FROM model_calls WHERE id = ANY (ARRAY(SELECT id FROM model_calls"
        " WHERE called_at < now() - %s ORDER BY called_at LIMIT %s FOR UPDATE SKIP LOCKED))",
        [max(kept_for, _USAGE_SHOWN_FOR), BATCH_ROWS],
    )
