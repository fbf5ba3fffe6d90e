"""One pruning: batches of each kind in turn, each in a short transaction, until none is left."""

import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable
from datetime import timedelta
from functools import partial

import psycopg

from core.browsing.cache import expire_pages
from core.models.replies import expire_replies
from core.retention.batches import prune_inbox, prune_items, prune_model_calls, prune_outbox
from core.runs.sweeping import erase_old
from core.store.database import Connection, Database, one
from core.store.jobs import Jobs
from core.store.tallies import fold_tallies

log = logging.getLogger(__name__)

Batch = Callable[[Connection], Awaitable[None]]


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
    own = (prune_items, prune_outbox, prune_inbox, prune_model_calls)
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
