"""Working through the outbox, without ever posting twice.

The Sender leases each channel by itself, so that a slow one holds up no other. A Delivery is one
turn with that lease: it brings one row's posts on the platform up to date, and lets go.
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

from core.base.chat.channels import Channel, channel_by_id
from core.base.chat.hold import Hold, LeaseLost, holding
from core.base.chat.message import say, whisper
from core.base.chat.outbox import (
    MESSAGE,
    PROGRESS,
    REMAINS,
    WAKE_SENDERS,
    Origin,
    post,
    revise,
    with_ids,
)
from core.base.chat.people import AT_STAKE, HeldBack, People
from core.base.chat.platform import (
    FILE_POST,
    Destination,
    NotSent,
    Outlet,
    Part,
    TooLong,
    Undeliverable,
    Unfindable,
)
from core.base.chat.request import problem_message, unexpected
from core.base.errors import Problem, Throttled
from core.base.store.database import Database, Row, connect, one, rows
from core.base.store.shares import UNANNOUNCED_SECONDS

log = logging.getLogger(__name__)

_MAX_FAILURES = 30  # about two hours
_MAX_SQUEEZE = 3
_UNSURE = "unsure"  # In place of a hash, while an edit may or may not have landed.
DOUBT = "doubt:"  # A message whose key starts so is sent as a direct message.
FOR_ANOTHER_CHANNEL = "tool:"  # A message whose key starts so was written in another channel.
_HELD_BACK = (
    "I held back a message, because this channel was shared outside the workspace after I wrote it."
    " Please ask again."
)
# One answer of the platform's serves the cards of a digest that go out in this time.
_AUDIENCE_HOLDS = timedelta(seconds=5)
# The shared threads may all be ranking a digest or a run's pages, and a click must not wait for that.
_LAYING_OUT = ThreadPoolExecutor(2, thread_name_prefix="layout")

_CHANNELS_AT_ONCE = 50
_POLL_SECONDS = 0.2  # for posts that wait for their time; new ones wake the sender at once
_IDLE_SECONDS = 5
_LEASE = timedelta(seconds=10)
_RENEW_SECONDS = 2
# A holder that cannot renew stops this long after its last renewal. The rest of the lease lets a
# request that was under way land, before the next holder looks for it.
_HOLD_SECONDS = 7

_STILL_HELD: Final = """
    senders.channel_id = %(channel_id)s AND holder = %(holder)s AND leased_until > now()"""
_UNCHANGED: Final = "state = state"
# A row that was rewritten meanwhile waits for another turn.
_DONE: Final = f"""
    sending_since = NULL,
    state = CASE version WHEN %(version)s THEN 'sent' ELSE 'waiting' END,
    message = CASE version WHEN %(version)s THEN {REMAINS} ELSE message END,
    posted_at = coalesce(posted_at, now()), ticket = NULL, failures = 0, error = NULL"""


class Sender:
    def __init__(
        self,
        database: Database,
        platforms: Mapping[str, Outlet],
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
        self._active = 0

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            if announced := self._database.shares.announced:
                group.create_task(self._listen())
            while True:
                self._wake.clear()
                pause = _POLL_SECONDS
                with suppress(psycopg.OperationalError):  # The tick reports a lost database.
                    holder, until = uuid4(), time.time() + _HOLD_SECONDS
                    for row in await self._lease(holder):
                        group.create_task(self._serve(row, holder, until))
                        self._active += 1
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

    async def _lease(self, holder: UUID) -> list[Row]:
        """The next post of each channel that it got."""
        if not (free := _CHANNELS_AT_ONCE - self._active):
            return []
        async with self._database.connection() as db:
            return await rows(
                db,
                f"""
                SELECT post.*, platform, workspace, channels.ref AS channel_ref,
                    channels.name AS channel_name, outsiders, {AT_STAKE} AS audience_matters,
                    checked_at > greatest(now() - %(known)s, written_at, paused_until,
                        CASE WHEN failures > 0 THEN due_at END) AS audience_known
                FROM lease_posts(%(holder)s, %(lease)s, %(platforms)s, %(only)s, %(free)s) post
                JOIN senders USING (channel_id) JOIN channels ON channels.id = channel_id
                """,
                {"holder": holder, "lease": _LEASE, "free": free, "known": _AUDIENCE_HOLDS}
                | self._mine,
            )

    async def _serve(self, row: Row, holder: UUID, until: float) -> None:
        platform, channel_id = self._platforms[row["platform"]], row["channel_id"]
        delivery = Delivery(self._database, platform, row, holder, self._people)
        try:
            async with holding(until) as hold:
                renewing = asyncio.create_task(self._renew(channel_id, holder, hold))
                try:
                    await delivery.advance()
                finally:
                    renewing.cancel()
        except (psycopg.OperationalError, LeaseLost, TimeoutError):
            log.warning("Sending to channel %s was interrupted and will go on.", channel_id)
        except Exception:
            log.exception("Sending to channel %s failed.", channel_id)
        # A channel that must keep its pace is left to the poll, which serves many at once.
        if not delivery.pace or self._active == _CHANNELS_AT_ONCE:
            self._wake.set()
        self._active -= 1

    async def _renew(self, channel_id: int, holder: UUID, hold: Hold) -> None:
        while True:
            await asyncio.sleep(_RENEW_SECONDS)
            until = time.time() + _HOLD_SECONDS
            with suppress(psycopg.OperationalError):
                async with self._database.connection() as db:
                    renewed = await db.execute(
                        f"UPDATE senders SET leased_until = now() + %(lease)s WHERE {_STILL_HELD}",
                        {"lease": _LEASE, "channel_id": channel_id, "holder": holder},
                    )
                if renewed.rowcount:
                    hold.renew(until)


class Delivery:
    def __init__(
        self, database: Database, platform: Outlet, row: Row, holder: UUID, people: People | None
    ) -> None:
        self._people = people
        self._database = database
        self._platform = platform
        self._row = row
        self._holder = holder
        self._refs: list[str] = row["refs"]
        self._hashes: list[str] = row["hashes"]
        self._with_files = set[int](row["with_files"])
        self.pace = timedelta()  # Until the channel's next new post, if it made one.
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
                return await self._end()
            await self._find_thread()
            loop = asyncio.get_running_loop()
            await self._catch_up(await loop.run_in_executor(_LAYING_OUT, self._parts))
        except Throttled as throttled:
            await self._end(pause=timedelta(seconds=throttled.retry_after_seconds))
        except TooLong:
            await self._squeeze()
        except (Undeliverable, HeldBack) as refusal:
            await self._give_up(refusal)
        except Unfindable:
            await self._leave_in_doubt()
        except (psycopg.Error, LeaseLost):
            raise
        except Exception as error:
            await self._retry_later(error)

    async def _suits_its_readers(self, people: People) -> bool:
        """Nothing goes out until the platform has said who reads it. False if it was rewritten."""
        row = self._row
        if row["message"] is None:
            return True
        if row["platform"] != "slack":
            if row["key"] != row["token"]:  # What quotes has a key.
                await self._leave_out_hidden_past(people)
            return True
        at_stake = row["audience_matters"] or row["key"].startswith(FOR_ANOTHER_CHANNEL)
        must_ask = at_stake and not (row["outsiders"] or row["audience_known"])
        if row["private"] or not (must_ask or row["outsiders"]):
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

    async def _leave_out_hidden_past(self, people: People) -> None:
        """An edit sends all of a message again, and may post parts of it anew. But it may also be
        what erases something, so it goes out as a notice. The row keeps its words for the next."""
        row = self._row
        if row["posted_at"] and row["key"].startswith(PROGRESS):
            return
        try:
            await people.require_no_hidden_past(row["channel_id"], row["key"])
        except HeldBack as why:
            if not row["posted_at"]:
                raise
            blocks = say(str(why)).blocks
            notice = replace(MESSAGE.load(row["message"]), blocks=blocks, buttons=(), files=())
            self._row = row | {"message": MESSAGE.dump(notice).obj}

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

    async def _find_thread(self) -> None:
        """Posts go out in order, so the one above has its ref by now, if it ever will."""
        row = self._row
        if not row["under"] and (key := (row["message"] or {}).get("under")):
            async with self._database.connection() as db:
                found = await one(
                    db,
                    "UPDATE outbox SET under = (SELECT refs[1] FROM outbox"
                    " WHERE (channel_id, key) = (%s, %s)) WHERE id = %s RETURNING under",
                    [row["channel_id"], key, row["id"]],
                )
            self._to = replace(self._to, under=found["under"])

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
        if since := self._row["sending_since"]:
            at = len(self._refs)
            part = parts[at] if at < len(parts) else Part(payload={})
            await self._settle(await self._platform.find(self._to, part, self._key(at), since))
        await self._edit_posted(parts)
        if len(self._refs) < len(parts):
            await self._send(parts[len(self._refs)])
        await self._end(_DONE if len(self._refs) >= len(parts) else "sending_since = NULL")

    async def _edit_posted(self, parts: Sequence[Part]) -> None:
        keeps_files = (self._row["message"] or {}).get("keeps_files")
        for at, ref in enumerate(self._refs):
            part = parts[at] if at < len(parts) else None
            keeps = bool(keeps_files and at in self._with_files)
            loses_files = at in self._with_files and not (keeps or (part and part.files))
            if (_hash(part) == self._hashes[at] and not loses_files) if part else keeps:
                continue
            if not part or part.files or loses_files or ref.startswith(FILE_POST):
                await self._delete_from(at)  # A posted file cannot be edited.
                return
            await self._edit(at, replace(part, keeps_files=keeps))

    async def _edit(self, at: int, part: Part) -> None:
        # Otherwise a change that is undone before its edit is confirmed would show for ever.
        self._hashes[at] = _UNSURE
        await self._record()
        await self._platform.edit(self._to, self._refs[at], part, self._key(at))
        self._hashes[at] = _hash(part)
        await self._record()

    async def _delete_from(self, at: int) -> None:
        while len(self._refs) > at:
            await self._platform.delete(self._to, self._refs[-1])
            del self._refs[-1], self._hashes[-1]
            await self._record()

    async def _send(self, part: Part) -> None:
        at = len(self._refs)
        self._hashes.append(_hash(part))
        (self._with_files.add if part.files else self._with_files.discard)(at)
        await self._record("sending_since = now()")
        try:
            self._refs.append(await self._platform.send(self._to, part, self._key(at)))
        except (Throttled, TooLong, Undeliverable, NotSent):
            await self._settle(None)
            raise
        if not self._row["private"]:
            self.pace = timedelta(seconds=self._platform.post_interval_seconds)

    async def _settle(self, ref: str | None) -> None:
        """The part that was in doubt has this ref, or did not arrive."""
        if ref is None:
            del self._hashes[-1]
        else:
            self._refs.append(ref)
        await self._record("sending_since = NULL")

    def _key(self, at: int) -> str:
        return f"{self._row['token']}-{at}-{self._hashes[at][-6:]}"

    async def _squeeze(self) -> None:
        if self._row["squeeze"] < _MAX_SQUEEZE:
            await self._end("squeeze = squeeze + 1")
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
        delay = timedelta(seconds=min(300, 2 ** (failures + 1)))
        await self._end("failures = failures + 1, due_at = now() + %(delay)s", delay=delay)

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
        await self._end()

    async def _give_up(self, problem: Problem) -> None:
        row = self._row
        channel_closed = isinstance(problem, Undeliverable) and problem.channel_closed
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
            # The word is private, so it would fail as a private post did that the platform refused.
            can_tell = not row["private"] or isinstance(problem, HeldBack)
            if row["asker"] and can_tell and not row["posted_at"]:
                origin = Origin(asker=row["asker"], ticket=row["ticket"])
                key = f"undelivered:{row['asker']}:{row['created_at'].timestamp()}"
                await post(
                    db, row["channel_id"], replace(problem_message(problem), key=key), origin
                )
        await self._end()

    async def _record(self, changes: LiteralString = _UNCHANGED) -> None:
        await self._write(_update(changes))

    async def _end(self, changes: LiteralString = _UNCHANGED, **values: object) -> None:
        """Record it, and let go of the channel. A `pause` holds up all that is to go there."""
        await self._write(
            f"""
            WITH recorded AS ({_update(changes)} RETURNING 1)
            UPDATE senders SET leased_until = now(),
                next_post_at = coalesce(now() + %(pace)s::interval, next_post_at),
                paused_until = coalesce(now() + %(pause)s::interval, paused_until)
            FROM recorded WHERE channel_id = %(channel_id)s AND holder = %(holder)s
            """,
            **{"pace": self.pace or None, "pause": None} | values,
        )

    async def _write(self, query: LiteralString, **values: object) -> None:
        posted = {"refs": self._refs, "hashes": self._hashes, "with_files": [*self._with_files]}
        async with self._database.connection() as db:
            cursor = await db.execute(query, self._row | posted | {"holder": self._holder} | values)
        if cursor.rowcount == 0:
            raise LeaseLost


def _update(changes: LiteralString) -> LiteralString:
    return f"""
        UPDATE outbox SET refs = %(refs)s, hashes = %(hashes)s, with_files = %(with_files)s, {changes}
        WHERE id = %(id)s AND EXISTS (SELECT FROM senders WHERE {_STILL_HELD})"""


def _hash(part: Part) -> str:
    digest = hashlib.sha256(json.dumps(part.payload, sort_keys=True).encode())
    for file in part.files:
        digest.update(file.content)
    return digest.hexdigest()[:16]
