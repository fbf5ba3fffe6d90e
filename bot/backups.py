"""`backup` and `restore`."""

import os
import secrets
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import asdict, dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Final

import psycopg

from adapters.postgres.archive import Manifest, SavedTable, reading, writing
from adapters.postgres.backup import copy_in, copy_out, require_unused, tables_with_data
from bot.command_line import BACKUP
from bot.postgres import UNUSABLE, open_server, unreachable
from bot.services import Bot
from bot.settings import Settings
from core.base.chat.delivery import DOUBT
from core.base.chat.events import FileDeleted, HomeOpened, Invited, RoomChanged
from core.base.chat.grammar import Call
from core.base.chat.inbox import EVENT, mark_handled, progress_key
from core.base.chat.message import Block, Bullets, Message, code, footnote, paragraph, text, whisper
from core.base.chat.outbox import REMAINS, Origin, post, revise
from core.base.chat.request import Result
from core.base.chat.slots import next_slot
from core.base.errors import Problem
from core.base.store.database import Connection, Database, connect, one, rows
from core.base.store.migrations import applied, migrate, schema_lock
from core.base.text.plain import count
from core.features.actions.approvals import doubt_unfinished
from core.features.actions.records import when

_Asker = tuple[int, str]  # a channel's id and a person's key

_NUMBERS_LEFT_OUT = 10_000

# For digests, skills and briefs: those whose slot has come, and how to move one on.
_SCHEDULES: Final = (
    (
        "SELECT channel_id AS id, cron, zone, now() FROM schedules"
        " WHERE next_at <= now() OR owed_since IS NOT NULL",
        "UPDATE schedules SET next_at = %(slot)s, owed_since = NULL, deferred_at = NULL"
        " WHERE channel_id = %(id)s",
    ),
    (
        "SELECT id, cron, zone, now() FROM skill_schedules"
        " WHERE next_at <= now() OR deferred_at IS NOT NULL",
        "UPDATE skill_schedules SET next_at = %(slot)s, deferred_at = NULL WHERE id = %(id)s",
    ),
    (
        "SELECT id, cron, zone, now() FROM watch_chores JOIN brief_schedules USING (channel_id)"
        " WHERE kind = 'brief' AND due_at <= now()",
        "UPDATE watch_chores SET due_at = %(slot)s, offer_at = %(slot)s WHERE id = %(id)s",
    ),
)

_NAMED = {  # the tables that a person would count
    "channels": "channel",
    "documents": "document",
    "memories": "memory",
    "sources": "source",
    "skills": "skill",
    "runs": "run",
}


async def back_up_or_restore(settings: Settings, call: Call) -> Result:
    path = _path(str(call.arguments["file"]))
    work = _back_up if call.command is BACKUP else _restore
    try:
        return await work(settings, path, replace=bool(call.arguments.get("replace")))
    except psycopg.errors.InsufficientPrivilege as error:
        raise Problem(
            "database_rights",
            f"The database user lacks a right: {error.diag.message_primary}.",
            "Use the user who owns the tables of the schema insightgap. Nothing was changed.",
        ) from None
    except UNUSABLE as error:
        raise unreachable(settings, error) from None


def _path(written: str) -> Path:
    """A link is followed, so that its file is replaced and not the link."""
    return Path(os.path.realpath(os.path.expanduser(written)))  # noqa: PTH111  # These never raise.


async def _back_up(settings: Settings, path: Path, *, replace: bool) -> Result:
    with writing(path, replace=replace) as writer:
        async with open_server(settings) as (url, _), await connect(url) as db, schema_lock(db):
            # An old schema is saved as it is: this may be the backup before an upgrade.
            if not await applied(db):
                await migrate(db)
            manifest = await copy_out(db, writer)
            empty = not await tables_with_data(db)
    size = path.stat().st_size  # noqa: ASYNC240
    blocks = (
        paragraph("Backed up to ", code(str(path)), f" ({_megabytes(size)})."),
        paragraph(_contents(manifest.tables)),
        footnote("It holds the team's documents and words unencrypted, so keep it private."),
    )
    return Result(
        messages=(Message(blocks=blocks),),
        fields=_fields(path, manifest, manifest.tables) | {"bytes": size},
        notes=("The database holds no data. Are INSIGHTGAP_HOME and DATABASE_URL right?",) * empty,
    )


async def _restore(settings: Settings, path: Path, *, replace: bool) -> Result:
    with reading(path) as backup:
        manifest = backup.manifest
        async with AsyncExitStack() as closing:
            url, _ = await closing.enter_async_context(open_server(settings))
            # Its pool stays closed: all is written through `db`, in one transaction.
            bot = Bot(settings, Database(url), closing)
            async with await connect(url) as db, schema_lock(db), db.transaction():
                await require_unused(db)
                if not replace:
                    await _require_empty(db)
                loaded = await copy_in(db, backup)
                settled = await _settle(bot, db, manifest.made_at)
    blocks: tuple[Block, ...] = (
        paragraph(f"Restored the backup of {when(manifest.made_at)}."),
        paragraph(_contents(loaded)),
        *_consequences(settled),
        footnote("Stop the old installation before you start this one, or both will answer."),
    )
    return Result(
        messages=(Message(blocks=blocks),),
        fields=_fields(path, manifest, loaded) | asdict(settled),
        notes=tuple(
            f"The table {table.name} is not one of insightgap's, and was left out."
            for table in manifest.tables
            if table not in loaded
        ),
    )


async def _require_empty(db: Connection) -> None:
    if holding := await tables_with_data(db):
        shown = sorted(holding, key=lambda table: table not in _NAMED)[:3]
        raise Problem(
            "database_not_empty",
            f"The database holds data already, such as {', '.join(shown)}.",
            "Restore into an empty one, or add --replace to erase what this one holds.",
        )


def _fields(path: Path, manifest: Manifest, tables: Sequence[SavedTable]) -> dict[str, object]:
    return {"file": str(path), "made_at": manifest.made_at, "rows": sum(t.rows for t in tables)}


def _contents(tables: Sequence[SavedTable]) -> str:
    rows = {table.name: table.rows for table in tables}
    named = [count(rows[table], one, table) for table, one in _NAMED.items() if rows.get(table)]
    whole = count(sum(rows.values()), "row")
    return f"{', '.join(named)}: {whole} in all." if named else f"{whole}."


@dataclass(frozen=True, slots=True, kw_only=True)
class Settled:
    unknown_posts: int
    unknown_actions: int
    unknown_requests: int
    skipped_schedules: int
    waiting_approvals: int
    open_runs: int


def _consequences(settled: Settled) -> tuple[Block, ...]:
    lines = [
        (settled.waiting_approvals, "approval", "Still waiting: {}."),
        (settled.open_runs, "run", "Going on from the last step: {}."),
        (settled.unknown_actions, "action", "Marked unknown, for the approvers to decide: {}."),
        (settled.unknown_posts, "post", "Marked unknown, and not sent again: {}."),
        (settled.unknown_requests, "request", "Not handled again, with a word to who asked: {}."),
        (settled.skipped_schedules, "schedule", "Overdue, and moved to the next slot: {}."),
    ]
    told = tuple(text(line.format(count(number, noun))) for number, noun, line in lines if number)
    return (Bullets(told),) if told else ()


def _megabytes(size: int) -> str:
    return f"{max(size / 1e6, 0.1):,.1f} MB"


async def _settle(bot: Bot, db: Connection, made_at: datetime) -> Settled:
    """Make a restored database safe to serve from.

    The machine that made the backup may have gone on with what was pending in it. So nothing
    pending is posted, handled or done here, and whoever waited for it is told once.
    """
    await db.execute(
        "UPDATE procrastinate_jobs SET status = 'todo', worker_id = NULL WHERE status = 'doing';"
        " DELETE FROM procrastinate_workers"
    )
    # Later requests' cards are still in chat, and `approve 12` must not decide another one.
    await db.execute(
        "SELECT setval('approvals_id_seq', nextval('approvals_id_seq') + %s - 1)",
        [_NUMBERS_LEFT_OUT],
    )
    await db.execute("UPDATE senders SET holder = NULL, leased_until = '-infinity'")
    requests = await _drop_requests(db)
    posts, waiting = await _doubt_posts(db)
    for asker in sorted({*requests, *waiting}):
        await _tell(db, asker, made_at)
    actions = await doubt_unfinished(db)  # Only now, since it posts.
    going_on = await one(
        db,
        """
        SELECT (SELECT count(*) FROM approvals WHERE status IN ('unconfirmed', 'waiting')) AS approvals,
               (SELECT count(DISTINCT coalesce(root_id, id)) FROM runs
                WHERE status IN ('queued', 'running')) AS runs
        """,
    )
    return Settled(
        unknown_posts=posts,
        unknown_actions=actions,
        unknown_requests=len(requests),
        skipped_schedules=await _skip_due_slots(db),
        waiting_approvals=going_on["approvals"],
        open_runs=going_on["runs"],
    )


async def _skip_due_slots(db: Connection) -> int:
    skipped = 0
    for due, move in _SCHEDULES:
        for row in await rows(db, due):
            slot = next_slot(row["cron"], row["zone"], row["now"])
            await db.execute(move, {"id": row["id"], "slot": slot})
            skipped += 1
    return skipped


async def _doubt_posts(db: Connection) -> tuple[int, list[_Asker]]:
    """Edits and withdrawals go on: they add no message, and may erase a removed document's words."""
    marked = await rows(
        db,
        f"""
        UPDATE outbox SET state = 'unknown', ticket = NULL, message = {REMAINS}
        WHERE state = 'waiting' AND message IS NOT NULL AND (posted_at IS NULL OR refs = '{{}}')
        RETURNING channel_id, asker, starts_with(key, 'home:') OR starts_with(key, %s) AS unmissed
        """,
        [DOUBT],
    )
    missed = [row for row in marked if row["asker"] and not row["unmissed"]]
    return len(marked), [(row["channel_id"], row["asker"]) for row in missed]


async def _drop_requests(db: Connection) -> list[_Asker]:
    """One of them may be a click on Approve, whose mail has gone out since."""
    askers = []
    for row in await rows(db, "SELECT * FROM inbox WHERE handled_at IS NULL"):
        body = EVENT.load(row["event"]).body
        if isinstance(body, FileDeleted | RoomChanged):  # Safe to repeat. Nobody could ask again.
            continue
        await revise(db, row["channel_id"], progress_key(row["id"]), None)
        await mark_handled(db, row["id"])
        if not isinstance(body, HomeOpened | Invited):
            askers.append((row["channel_id"], row["author"]))
    return askers


async def _tell(db: Connection, asker: _Asker, made_at: datetime) -> None:
    channel_id, person = asker
    (channel,) = await rows(db, "SELECT name FROM channels WHERE id = %s", [channel_id])
    where = f" in #{channel['name']}" if channel["name"] else ""
    note = whisper(
        f"I was restored from a backup of {made_at.day} {made_at:%b %Y, %H:%M %Z}. A request of"
        f" yours{where} was under way then, and I do not know whether it was carried out or"
        " answered. I have not repeated it. Please look there before you ask again."
    )
    key = f"{DOUBT}restored:{secrets.token_hex(7)}"
    await post(db, channel_id, replace(note, key=key), Origin(asker=person))
