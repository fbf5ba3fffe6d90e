"""Working through the outbox, without ever posting twice.

The Sender leases each channel by itself, so that a slow one holds up no other. A Delivery brings
one row's posts on the platform up to date.
"""

import asyncio
import hashlib
import json
import logging
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Final, LiteralString
from uuid import UUID, uuid4

import psycopg

from core.base.chat.channels import Channel, channel_by_id, channel_from
from core.base.chat.hold import HOLD, Hold, LeaseLost
from core.base.chat.message import say, whisper
from core.base.chat.outbox import MESSAGE, REMAINS, WAKE_SENDERS, Origin, post, revise, with_ids
from core.base.chat.people import People
from core.base.chat.platform import (
    Destination,
    NotSent,
    Part,
    Platform,
    TooLong,
    Undeliverable,
    Unfindable,
)
from core.base.chat.request import problem_message, unexpected
from core.base.chat.transcript import HIDDEN_PAST, MISSING_INTENT
from core.base.errors import Problem, Throttled
from core.base.store.database import Database, Row, connect, first, one, rows
from core.base.store.shares import UNANNOUNCED_SECONDS

log = logging.getLogger(__name__)

_MAX_FAILURES = 30  # about two hours
_MAX_SQUEEZE = 3
_FILE = "file:"
_UNSURE = "unsure"  # In place of a hash, while an edit may or may not have landed.
DOUBT = "doubt:"  # A message whose key starts so is sent as a direct message.
FOR_ANOTHER_CHANNEL = "tool:"  # A message whose key starts so was written in another channel.
_HELD_BACK = (
    "I held back a message, because this channel was shared outside the workspace after I wrote it."
    " Please ask again."
)
# The channels whose messages an answer repeats, be they from their history or read live.
_REPEATED = """
    SELECT * FROM channels WHERE id IN (
        SELECT shelves.channel_id FROM provenance edge JOIN entries ON entries.id = entry_id
        JOIN shelves ON shelves.id = shelf_id AND shelves.kind IN ('conversation', 'speaker')
        WHERE (edge.kind, edge.key) = ('answer', %s))
"""
# One answer of the platform's serves the cards of a digest that go out in this time.
_AUDIENCE_HOLDS = timedelta(seconds=5)
# The shared threads may all be ranking a digest or a run's pages, and a click must not wait for that.
_LAYING_OUT = ThreadPoolExecutor(2, thread_name_prefix="layout")

_CHANNELS_AT_ONCE = 50
_STEPS_A_TURN = 10  # Edits and private answers have no pace that would make a channel let go.
_POLL_SECONDS = 0.2  # for posts that wait for their time; new ones wake the sender at once
_IDLE_SECONDS = 5
_LEASE = timedelta(seconds=10)
_RENEW_SECONDS = 2
# A holder that cannot renew stops this long after its last renewal. The rest of the lease lets a
# request that was under way land, before the next holder looks for it.
_HOLD_SECONDS = 7

# A row that was rewritten meanwhile waits for another turn.
_DONE: Final = f"""
    state = CASE version WHEN %(version)s THEN 'sent' ELSE 'waiting' END,
    message = CASE version WHEN %(version)s THEN {REMAINS} ELSE message END,
    posted_at = coalesce(posted_at, now()), ticket = NULL, failures = 0, error = NULL"""


class Sender:
    def __init__(
        self,
        database: Database,
        platforms: Mapping[str, Platform],
        only_channel: int | None = None,
        *,
        people: People | None = None,
    ) -> None:
        """`people` is needed wherever a channel can have outsiders."""
        self._people = people
        self._database = database
        self._platforms = platforms
        self._mine = {"platforms": list(platforms), "only": only_channel}
        self._wake = asyncio.Event()
        self._active: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            if announced := self._database.shares.announced:
                group.create_task(self._listen())
            while True:
                self._wake.clear()
                pause = _POLL_SECONDS
                with suppress(psycopg.OperationalError):  # The tick reports a lost database.
                    holder, until = uuid4(), time.time() + _HOLD_SECONDS
                    for channel_id in await self._lease(holder):
                        task = group.create_task(self._serve(channel_id, holder, Hold(until)))
                        self._active.add(task)
                        task.add_done_callback(self._served)
                    if not (self._active or self._wake.is_set() or await self._has_waiting()):
                        pause = _IDLE_SECONDS if announced else UNANNOUNCED_SECONDS
                with suppress(TimeoutError):
                    async with asyncio.timeout(pause):
                        await self._wake.wait()

    async def drained(self) -> None:
        """Wait, while `run` runs, until nothing is left to send."""
        while self._active or await self._has_waiting():  # noqa: ASYNC110
            await asyncio.sleep(0.02)

    async def _has_waiting(self) -> bool:
        async with self._database.connection() as db:
            row = await one(
                db,
                """
                SELECT EXISTS (
                    SELECT FROM outbox JOIN channels ON channels.id = channel_id
                    WHERE state = 'waiting' AND platform = ANY(%(platforms)s)
                    AND channel_id = coalesce(%(only)s, channel_id))
                """,
                self._mine,
            )
        return bool(row["exists"])

    async def _listen(self) -> None:
        while True:
            with suppress(psycopg.OperationalError):
                async with await connect(self._database.url) as db:
                    await db.execute(f"LISTEN {WAKE_SENDERS}")
                    self._wake.set()  # Whatever was announced until now went unheard.
                    async for _ in db.notifies():
                        self._wake.set()
            await asyncio.sleep(1)

    async def _lease(self, holder: UUID) -> list[int]:
        """Workspaces get equal shares, and each one's goes to the channels that waited longest."""
        if len(self._active) >= _CHANNELS_AT_ONCE:
            return []
        async with self._database.connection() as db:
            leased = await rows(
                db,
                """
                WITH line AS (
                    SELECT channel_id, row_number() OVER (  -- Those that are being served count first.
                        PARTITION BY workspace ORDER BY leased_until < now(), leased_until) AS place
                    FROM senders JOIN channels ON channels.id = channel_id
                    WHERE channel_id IN (SELECT channel_id FROM outbox_due)
                    AND platform = ANY(%(platforms)s) AND channel_id = coalesce(%(only)s, channel_id))
                UPDATE senders SET holder = %(holder)s, leased_until = now() + %(lease)s
                WHERE channel_id = ANY(ARRAY(
                    SELECT channel_id FROM senders JOIN line USING (channel_id)
                    WHERE leased_until < now()
                    ORDER BY place, leased_until LIMIT %(free)s FOR UPDATE OF senders SKIP LOCKED))
                RETURNING channel_id
                """,
                {"holder": holder, "lease": _LEASE, "free": _CHANNELS_AT_ONCE - len(self._active)}
                | self._mine,
            )
        return [row["channel_id"] for row in leased]

    async def _serve(self, channel_id: int, holder: UUID, hold: Hold) -> None:
        HOLD.set(hold)
        try:
            async with asyncio.timeout(_HOLD_SECONDS) as limit:
                renewing = asyncio.create_task(self._renew(channel_id, holder, hold, limit))
                try:
                    for _ in range(_STEPS_A_TURN):
                        if not (delivery := await self._next(channel_id, holder)):
                            break
                        await delivery.advance()
                finally:
                    renewing.cancel()
            await self._extend(channel_id, holder, timedelta())
        except (psycopg.OperationalError, LeaseLost, TimeoutError):
            log.warning("Sending to channel %s was interrupted and will go on.", channel_id)
        except Exception:
            log.exception("Sending to channel %s failed.", channel_id)

    def _served(self, task: asyncio.Task[None]) -> None:
        self._active.discard(task)
        self._wake.set()  # Something may have come in while the lease was still held.

    async def _renew(
        self, channel_id: int, holder: UUID, hold: Hold, limit: asyncio.Timeout
    ) -> None:
        while True:
            await asyncio.sleep(_RENEW_SECONDS)
            asked_at, by_the_clock = asyncio.get_running_loop().time(), time.time()
            with suppress(psycopg.OperationalError):
                if await self._extend(channel_id, holder, _LEASE) and not limit.expired():
                    limit.reschedule(asked_at + _HOLD_SECONDS)
                    hold.until = by_the_clock + _HOLD_SECONDS

    async def _extend(self, channel_id: int, holder: UUID, length: timedelta) -> bool:
        async with self._database.connection() as db:
            cursor = await db.execute(
                "UPDATE senders SET leased_until = now() + %s"
                " WHERE channel_id = %s AND holder = %s AND leased_until > now()",
                [length, channel_id, holder],
            )
        return cursor.rowcount == 1

    async def _next(self, channel_id: int, holder: UUID) -> "Delivery | None":
        async with self._database.connection() as db:
            row = await first(
                db,
                """
                SELECT outbox.*, platform, workspace, channels.ref AS channel_ref,
                       channels.name AS channel_name, outsiders,
                       checked_at > greatest(now() - %s, written_at, paused_until,
                           CASE WHEN failures > 0 THEN due_at END) AS audience_known
                FROM outbox JOIN senders USING (channel_id) JOIN channels ON channels.id = channel_id
                WHERE outbox.id = (SELECT min(id) FROM outbox_due WHERE channel_id = %s)
                """,
                [_AUDIENCE_HOLDS, channel_id],
            )
            if row and not row["under"] and (key := (row["message"] or {}).get("under")):
                # Posts go out in order, so the one above has its ref by now, if it ever will.
                row |= await one(
                    db,
                    "UPDATE outbox SET under = (SELECT refs[1] FROM outbox"
                    " WHERE (channel_id, key) = (%s, %s)) WHERE id = %s RETURNING under",
                    [channel_id, key, row["id"]],
                )
        if not row:
            return None
        return Delivery(self._database, self._platforms[row["platform"]], row, holder, self._people)


class Delivery:
    def __init__(
        self, database: Database, platform: Platform, row: Row, holder: UUID, people: People | None
    ) -> None:
        self._people = people
        self._database = database
        self._platform = platform
        self._row = row
        self._holder = holder
        self._refs: list[str] = row["refs"]
        self._hashes: list[str] = row["hashes"]
        self._to = Destination(
            workspace=row["workspace"].rpartition(":")[2],
            channel=row["channel_ref"],
            thread=row["thread"],
            under=row["under"],
            only_for=row["asker"].partition(":")[2] if row["private"] and row["asker"] else None,
            ticket=row["ticket"],
            as_direct_message=row["key"].startswith(DOUBT),
        )

    async def advance(self) -> None:
        """Do what can be done now, posting at most one new part, and record where that leaves it."""
        try:
            if self._people and not await self._suits_its_readers(self._people):
                return
            loop = asyncio.get_running_loop()
            await self._catch_up(await loop.run_in_executor(_LAYING_OUT, self._parts))
        except Throttled as throttled:
            await self._wait("paused_until", throttled.retry_after_seconds)
        except TooLong:
            await self._squeeze()
        except Undeliverable as refusal:
            await self._give_up(refusal, channel_closed=refusal.channel_closed)
        except Unfindable:
            await self._leave_in_doubt()
        except (psycopg.Error, LeaseLost):
            raise
        except Exception as error:
            await self._retry_later(error)

    async def _suits_its_readers(self, people: People) -> bool:
        """Nothing goes out until the platform has said who reads it. False if it was rewritten."""
        row = self._row
        if row["private"] or row["message"] is None:
            return True
        if row["platform"] != "slack":
            return bool(row["posted_at"]) or await self._repeats_no_hidden_past(people)
        foreign = row["key"].startswith(FOR_ANOTHER_CHANNEL)
        settled = row["outsiders"] or row["audience_known"]
        must_ask = not settled and (foreign or await people.audience_matters(row["channel_id"]))
        if not (must_ask or row["outsiders"]):
            return True
        async with self._database.connection() as db:
            channel = await channel_by_id(db, row["channel_id"])
        if must_ask:
            try:
                channel = await people.as_it_is_now(channel)
            except Undeliverable as refusal:
                # With the bot out of the channel, an edit may still take a document's words off.
                if not (refusal.channel_closed and row["posted_at"]):
                    raise
        return not channel.outsiders or await self._suits_outsiders(people, channel)

    async def _suits_outsiders(self, people: People, channel: Channel) -> bool:
        row = self._row
        async with self._database.transaction() as db:
            early = await rows(
                db,
                "UPDATE outbox SET written_at = now() FROM channels"
                " WHERE channels.id = channel_id AND channel_id = %s AND state = 'waiting'"
                " AND NOT outbox.private AND written_at < outsiders_since AND message IS NOT NULL"
                " RETURNING outbox.key, token",
                [channel.id],
            )
            if early:  # Their transactions may have been open while the rest was withdrawn.
                await people.withdraw(db, channel)
            for each in early:
                # Nothing records what these were made from.
                if each["key"] == each["token"] or each["key"].startswith(FOR_ANOTHER_CHANNEL):
                    await revise(db, channel.id, each["key"], say(_HELD_BACK))
            now = await one(db, "SELECT version FROM outbox WHERE id = %s", [row["id"]])
        return bool(now["version"] == row["version"])

    async def _repeats_no_hidden_past(self, people: People) -> bool:
        """On Discord, some may have lost the right to read earlier messages since it was written."""
        row = self._row
        kind, _, answer_id = row["key"].partition(":")
        if kind != "answer" or not row["message"]["buttons"]:  # With none, it was withdrawn.
            return True
        async with self._database.connection() as db:
            repeated = await rows(db, _REPEATED, [answer_id])
        try:
            for transcript in filter(None, map(people.transcript, map(channel_from, repeated))):
                await transcript.check()
        except Problem as problem:
            if problem.code == MISSING_INTENT:
                return True
            if problem.code != HIDDEN_PAST and not isinstance(problem, Undeliverable):
                raise
            async with self._database.transaction() as db:
                held = say(f"I held back my answer. {problem}")
                await revise(db, row["channel_id"], row["key"], held)
            return False
        return True

    def _parts(self) -> Sequence[Part]:
        if self._row["message"] is None:
            return ()
        try:
            message = with_ids(MESSAGE.load(self._row["message"]), self._row["token"])
            return self._platform.render(message, self._row["squeeze"])
        except Exception as error:  # Trying again would only hold up the channel.
            raise Undeliverable(
                "The answer could not be laid out.", unexpected(error).remedy
            ) from None

    async def _catch_up(self, parts: Sequence[Part]) -> None:
        if self._row["sending_since"]:
            await self._settle_doubt(parts)
        await self._edit_posted(parts)
        if len(self._refs) < len(parts):
            await self._send(parts[len(self._refs)], last=len(self._refs) + 1 == len(parts))
        else:
            await self._update(_DONE)

    async def _settle_doubt(self, parts: Sequence[Part]) -> None:
        at = len(self._refs)
        part = parts[at] if at < len(parts) else Part(payload={})
        ref = await self._platform.find(self._to, part, self._key(at), self._row["sending_since"])
        await self._settled(ref)

    async def _edit_posted(self, parts: Sequence[Part]) -> None:
        keeps_files = bool((self._row["message"] or {}).get("keeps_files"))
        for at, (ref, shown) in enumerate(zip(self._refs, self._hashes, strict=True)):
            wanted = _hash(parts[at]) if at < len(parts) else None
            kept = _FILE * (shown.startswith(_FILE) and keeps_files)
            if wanted == shown or (kept and wanted in (None, shown.removeprefix(_FILE))):
                continue
            has_words = kept and not ref.startswith(_FILE)  # On Slack a file is a post by itself.
            if (
                not wanted
                or wanted.startswith(_FILE)
                or (shown.startswith(_FILE) and not has_words)
            ):
                await self._delete_from(at)  # A posted file cannot be edited.
                return
            # Otherwise a change that is undone before its edit is confirmed would show for ever.
            self._hashes[at] = kept + _UNSURE
            await self._update()
            part = replace(parts[at], keeps_files=bool(kept))
            await self._platform.edit(self._to, ref, part, self._key(at))
            self._hashes[at] = kept + wanted
            await self._update()

    async def _delete_from(self, at: int) -> None:
        while len(self._refs) > at:
            await self._platform.delete(self._to, self._refs[-1])
            del self._refs[-1], self._hashes[-1]
            await self._update()

    async def _send(self, part: Part, *, last: bool) -> None:
        self._hashes.append(_hash(part))
        await self._update("sending_since = now()")
        try:
            ref = await self._platform.send(self._to, part, self._key(len(self._refs)))
        except (Throttled, TooLong, Undeliverable, NotSent):
            await self._settled(None)
            raise
        self._refs.append(ref)
        await self._update(f"sending_since = NULL, {_DONE}" if last else "sending_since = NULL")
        if not self._row["private"]:
            await self._wait("next_post_at", self._platform.post_interval_seconds)

    async def _settled(self, ref: str | None) -> None:
        if ref is None:
            del self._hashes[-1]
        else:
            self._refs.append(ref)
        await self._update("sending_since = NULL")

    def _key(self, at: int) -> str:
        return f"{self._row['token']}-{at}-{self._hashes[at][-6:]}"

    async def _squeeze(self) -> None:
        if self._row["squeeze"] < _MAX_SQUEEZE:
            await self._update("squeeze = squeeze + 1")
        else:
            await self._give_up(Problem("too_long", "The answer was too long.", "Ask for less."))

    async def _retry_later(self, error: Exception) -> None:
        log.warning("Post %s is not confirmed yet: %s", self._row["id"], type(error).__name__)
        failures = self._row["failures"]
        if failures >= _MAX_FAILURES:
            cause = "The platform kept failing while I tried to post an answer."
            await self._give_up(Problem("undeliverable", cause, "Ask again."))
            return
        # Even the first pause is long enough for a request that is still under way to land.
        pause = timedelta(seconds=min(300, 2 ** (failures + 1)))
        await self._update("failures = failures + 1, due_at = now() + %(pause)s", pause=pause)

    async def _leave_in_doubt(self) -> None:
        """Sending it again might answer twice. So the asker is told, in a way that can be checked."""
        row = self._row
        log.warning("Post %s was not confirmed and cannot be looked up.", row["id"])
        where = f" in #{row['channel_name']}" if row["channel_name"] else ""
        note = whisper(
            f"My answer to your request{where} may not have reached you: it was never confirmed."
            " If you do not see it there, please ask again."
        )
        async with self._database.transaction() as db:
            await db.execute(
                f"UPDATE outbox SET state = 'unknown', ticket = NULL, message = {REMAINS}"
                " WHERE id = %s",
                [row["id"]],
            )
            if row["asker"] and not self._to.as_direct_message:
                note = replace(note, key=f"{DOUBT}{row['id']}")
                await post(db, row["channel_id"], note, Origin(asker=row["asker"]))

    async def _give_up(self, problem: Problem, *, channel_closed: bool = False) -> None:
        row = self._row
        log.warning("Post %s was given up: %s", row["id"], problem.cause)
        async with self._database.transaction() as db:
            await db.execute(
                f"""
                UPDATE outbox SET error = %(cause)s, ticket = NULL, message = {REMAINS},
                    state = CASE WHEN sending_since IS NULL THEN 'failed' ELSE 'unknown' END
                WHERE channel_id = %(channel_id)s AND state = 'waiting' AND (id = %(id)s
                    -- What was written in the same transaction would fail in the same way.
                    OR NOT private AND posted_at IS NULL AND %(whole)s AND created_at = %(created_at)s)
                """,
                {**row, "cause": problem.cause, "whole": channel_closed},
            )
            if channel_closed and not row["private"]:
                query = "UPDATE channels SET closed = %s WHERE id = %s"
                await db.execute(query, [problem.cause, row["channel_id"]])
            if row["asker"] and not row["private"] and not row["posted_at"]:
                origin = Origin(asker=row["asker"], ticket=row["ticket"])
                key = f"undelivered:{row['asker']}:{row['created_at'].timestamp()}"
                await post(
                    db, row["channel_id"], replace(problem_message(problem), key=key), origin
                )

    async def _wait(self, column: LiteralString, seconds: float) -> None:
        async with self._database.connection() as db:
            await db.execute(
                f"UPDATE senders SET {column} = now() + %s WHERE channel_id = %s",
                [timedelta(seconds=seconds), self._row["channel_id"]],
            )

    async def _update(self, changes: LiteralString = "state = state", **values: object) -> None:
        async with self._database.connection() as db:
            cursor = await db.execute(
                f"""
                UPDATE outbox SET refs = %(refs)s, hashes = %(hashes)s, {changes}
                WHERE id = %(id)s AND EXISTS (
                    SELECT FROM senders WHERE channel_id = outbox.channel_id
                    AND holder = %(holder)s AND leased_until > now())
                """,
                {"id": self._row["id"], "version": self._row["version"], "holder": self._holder}
                | {"refs": self._refs, "hashes": self._hashes}
                | values,
            )
        if cursor.rowcount == 0:
            raise LeaseLost


def _hash(part: Part) -> str:
    digest = hashlib.sha256(json.dumps(part.payload, sort_keys=True).encode())
    for file in part.files:
        digest.update(file.content)
    return (_FILE if part.files else "") + digest.hexdigest()[:16]
