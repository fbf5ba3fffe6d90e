"""Counting runs that have ended, and offering a draft, once, for a kind that keeps coming."""

from dataclasses import replace

from core.chat.channels import channel_by_id
from core.chat.outbox import post
from core.chat.scope import LOCAL, Channel
from core.errors import Problem
from core.models.usage import Payer
from core.skills.cards import card
from core.skills.desk import Desk
from core.skills.drafting import Kind, better_when, draft, kind_of, recipe_of, was_drafted
from core.skills.history import REPEATABLE, SUCCEEDED, successes
from core.skills.matching import called_for
from core.skills.records import has_room, seen_in, take_turn
from core.store.database import Connection, rows
from core.store.jobs import Job, Jobs

OFFER = Job("skills.offer")

_TIMES = 3
_SMALL_TALK = ("general", "")  # Shapes of one step that reads nothing and does nothing.
_MOST_UNDECIDED = 3  # A channel that leaves so many drafts alone is offered no more.


async def sweep_runs(db: Connection, jobs: Jobs, only: Channel | None) -> None:
    for row in await count_runs(db, only):
        lock = f"skills:{row['channel_id']}"
        await jobs.defer(db, OFFER, lock=lock, channel_id=row["channel_id"], run_id=row["id"])


async def count_runs(db: Connection, only: Channel | None) -> list[dict[str, int]]:
    """Gives the new successes that were no skill's. A run that failed may yet be retried."""
    return await rows(
        db,
        f"""
        WITH ended AS (
            SELECT runs.id, channel_id, {SUCCEEDED} AS succeeded
            FROM runs JOIN channels ON channels.id = channel_id
            WHERE {REPEATABLE} AND status = 'done' AND ended_at > now() - %(within)s::interval
                AND CASE WHEN %(only)s::bigint IS NULL THEN platform <> 'local'
                    ELSE channel_id = %(only)s END
                AND NOT EXISTS (
                    SELECT FROM skill_runs WHERE run_id = runs.id AND succeeded IS NOT NULL)
            ORDER BY runs.id LIMIT 200),
        counted AS (
            INSERT INTO skill_runs (run_id, succeeded) SELECT id, succeeded FROM ended
            ON CONFLICT (run_id) DO UPDATE SET succeeded = excluded.succeeded
            WHERE skill_runs.succeeded IS NULL RETURNING run_id, by_skill)
        SELECT id, channel_id FROM ended JOIN counted ON run_id = id
        WHERE succeeded AND NOT by_skill ORDER BY id
        """,
        # Every tick looks at all channels, so it does not look far back.
        {"only": only and only.id, "within": "1 year" if only else "1 day"},
    )


async def offer(desk: Desk, jobs: Jobs, *, channel_id: int, run_id: int) -> None:
    database = desk.library.database
    async with database.connection() as db:
        channel = await channel_by_id(db, channel_id)
        if not (kind := await _new_kind(db, channel, run_id)):
            return
    recipe = recipe_of(kind)
    recipe = replace(recipe, when=await better_when(desk.models, Payer(channel, None), recipe))
    async with database.transaction() as db:
        await take_turn(db, channel_id)
        if await _new_kind(db, channel, run_id) == kind:  # Nobody has been forgotten meanwhile.
            skill = await draft(db, channel, kind, recipe)
            opening = "This kind of request has worked three times. Shall I keep it as a skill?"
            await post(db, channel_id, await card(db, channel, skill, opening, offered=True))


async def catch_up(db: Connection, jobs: Jobs, channel: Channel) -> None:
    """At the command line nothing ticks, so listing the skills does what the tick would have."""
    if channel.platform != LOCAL:
        await sweep_runs(db, jobs, channel)
        return
    await take_turn(db, channel.id)
    for row in await count_runs(db, channel):
        if kind := await _new_kind(db, channel, row["id"]):
            await draft(db, channel, kind, recipe_of(kind))


async def _new_kind(db: Connection, channel: Channel, run_id: int) -> Kind | None:
    # A run that was started earlier may end later, so any of the channel's count.
    past = await successes(db, channel.id)
    run = next((each for each in past if each.id == run_id), None)
    if not run or not run.stands_alone or run.shape in _SMALL_TALK:
        return None
    kind = kind_of(run, [each for each in past if each is not run], _TIMES)
    if not kind or await was_drafted(db, channel, kind):
        return None
    undecided = sum(not each.accepted for each in await seen_in(db, channel, drafts=True))
    if undecided >= _MOST_UNDECIDED or not await has_room(db, channel):
        return None
    try:
        recipe_of(kind)
    except Problem:
        return None
    return None if await called_for(db, channel, run.request) else kind
