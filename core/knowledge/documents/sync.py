"""One sync of a link: list its pages, ask after those that were not listed, and read the changed.

Its whole state is in `links` and `link_pages`, and each page commits by itself. So it may stop
anywhere, and go on in another process.
"""

import hashlib
import math
import re
import time
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from urllib.parse import urlsplit

from psycopg.types.json import Jsonb

from core.base.errors import Problem, Throttled
from core.base.outside.connectors import DENIED, GONE, PRIVATE, Connector, Page
from core.base.outside.documents import Original, Parsed, Refused
from core.base.services import Services
from core.base.store.database import Connection, Row, first, one, rows
from core.base.text.plain import one_line
from core.knowledge.access import Sharing, sharing_of
from core.knowledge.documents.catalog import GONE_DAYS, take_turn
from core.knowledge.documents.intake import LINK, Intake, Outcome, Source, drop_names, mark_gone
from core.knowledge.provenance import withdraw_documents

UNCONFIRMED = "readers_unknown"

_HOUR, _DAY = timedelta(hours=1), timedelta(days=1)
_LEASE = timedelta(minutes=10)  # So long after its process has died, a sync is taken up again.
_DOUBT_DAYS = 3  # How long a change that looks like an outage has to hold.
_NOTICE_WORDS = 300  # A page that only says that a site is down has fewer.
_SHUT_OUT = (PRIVATE, "sign_in_page", UNCONFIRMED)
_ENDS_THE_SYNC = (DENIED, "rate_limited", "unreachable", "disk_full")  # No page would fare better.
_WORD = re.compile(r"\w{1,12}")  # with a bound, for scripts that have no spaces


def connector_of(services: Services, link: Row) -> Connector:
    address, kind = link["address"], link["kind"]
    if connector := services.connectors.connect(address, credentials=link["by_admin"], kind=kind):
        return connector
    cause = f"The settings no longer lead to {address}."
    raise Problem(DENIED, cause, "The operator can restore them, and run doctor.")


class _Removed(Exception):
    """Someone removed the link while it was being read."""


class Sync:
    """A page is gone only if its source says so: a listing that lacks it proves nothing."""

    def __init__(self, services: Services, intake: Intake, link: Row, *, takes_over: bool) -> None:
        self.link = link
        self.unfinished = True
        self._services = services
        self._intake = intake
        self._takes_over = takes_over  # A person asked for it as it is now.
        self._anew = False

    async def start(self, seconds: float) -> None:
        """With a new listing. What an earlier sync has read is not read again."""
        self._anew = True
        await self.go_on(seconds)

    async def go_on(self, seconds: float = math.inf) -> None:
        deadline = time.monotonic() + seconds
        self.unfinished = False
        with suppress(_Removed):
            try:
                self._connector = connector_of(self._services, self.link)
                await self._begin()
                while await self._step():
                    if time.monotonic() >= deadline:
                        self.unfinished = True
                        return await self._pause(timedelta())
            except Throttled as throttled:
                self._intake.refuse(self.link["address"], throttled)
                await self._pause(timedelta(seconds=throttled.retry_after_seconds), throttled)
            except Problem as problem:
                await self._fail(problem)
            else:
                await self._end(None)

    async def read_alone(self, id: str) -> None:
        """One page, out of turn. If it has become restricted, it is not read."""
        self._connector = connector_of(self._services, self.link)
        with suppress(_Removed):
            if (page := await self._connector.find(id)) and page.restricted:
                async with self._turn():
                    await self._note([page])
                raise Problem(PRIVATE, "The page has become restricted.", "Change it there.")
            await self._read(id)

    @property
    def _db(self) -> Connection:
        return self._intake.db

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """Never held over a request, so that nobody waits for a slow service."""
        async with self._db.transaction():
            await take_turn(self._db, self._intake.channel_id)
            query = "UPDATE links SET due_at = now() + %s WHERE id = %s RETURNING *"
            if not (link := await first(self._db, query, (_LEASE, self.link["id"]))):
                raise _Removed
            self.link = link
            yield

    async def _begin(self) -> None:
        """A first sync may take hours. Meanwhile it lists again, to see what has been restricted."""
        query = (
            "SELECT 1 FROM links WHERE id = %s AND (cursor IS NOT NULL OR listed_at > now() - %s)"
        )
        if not self._anew and await first(self._db, query, (self.link["id"], _HOUR)):
            return
        self._anew = False
        if not (self.link["confirmed"] or await self._connector.is_open()):
            cause = f"I cannot tell that the whole team may read {self.link['address']}."
            remedy = "An admin can add it with --confirm, for all who see this channel's documents."
            raise Problem(UNCONFIRMED, cause, remedy)
        async with self._turn():
            query = "UPDATE link_pages SET state = 'unlisted' WHERE link_id = %s"
            await self._db.execute(query, [self.link["id"]])
            await self._keep_cursor({})

    async def _keep_cursor(self, cursor: object) -> None:
        self.link = await one(
            self._db,
            "UPDATE links SET cursor = %s, listed_at = now() WHERE id = %s RETURNING *",
            (None if cursor is None else Jsonb(cursor), self.link["id"]),
        )

    async def _step(self) -> bool:
        """Whether there was anything to do. What must stop answering goes before what is new."""
        if self.link["cursor"] is not None:
            changes = await self._connector.changes(self.link["cursor"] or None)
            self._intake.notes += filter(None, [changes.note])
            async with self._turn():
                await self._note(changes.pages)
                await self._keep_cursor(changes.cursor)
            return True
        for state, settle in (("unlisted", self._ask_after), ("due", self._read)):
            query = "SELECT id FROM link_pages WHERE link_id = %s AND state = %s LIMIT 1"
            if page := await first(self._db, query, (self.link["id"], state)):
                try:
                    await settle(page["id"])
                except Problem as problem:
                    is_the_link = state == "due" and page["id"] == self.link["address"]
                    if is_the_link or problem.code in _ENDS_THE_SYNC:
                        raise
                    await self._miss(page["id"], problem)
                return True
        return False

    async def _note(self, pages: Sequence[Page]) -> None:
        """A page that is listed twice, as pages shift, counts once."""
        listed = {page.id: page for page in pages}
        known = await rows(
            self._db,
            "SELECT * FROM link_pages WHERE link_id = %s"
            " AND md5(id) = ANY (ARRAY(SELECT md5(unnest(%s::text[]))))",
            (self.link["id"], list(listed)),
        )
        states = dict.fromkeys(listed, "due")
        same = [
            row for row in known if row["version"] and row["version"] == listed[row["id"]].version
        ]
        states |= {row["id"]: "read" for row in same}
        states |= {id: "read" for id in self.link["removed"] if id in listed}
        states |= {page.id: "restricted" for page in pages if page.restricted}
        await self._db.execute(
            "INSERT INTO link_pages (link_id, id, state)"
            " SELECT %s, * FROM unnest(%s::text[], %s::text[])"
            " ON CONFLICT (link_id, md5(id)) DO UPDATE SET state = excluded.state",
            (self.link["id"], list(states), list(states.values())),
        )
        await self._lose(await self._names(id for id in states if states[id] == "restricted"))
        kept = await self._names(
            row["id"] for row in same if states[row["id"]] == "read" != row["state"]
        )
        await mark_gone(self._db, [row["id"] for row in kept if row["gone_at"]], gone=False)
        self._intake.outcomes += (
            Outcome(name=row["name"], change="restored" if row["gone_at"] else "unchanged")
            for row in kept
        )

    async def _ask_after(self, id: str) -> None:
        page = await self._connector.find(id)
        async with self._turn():
            await (self._note([page]) if page else self._mark(id, "read"))

    async def _miss(self, id: str, problem: Problem) -> None:
        async with self._turn():
            names = await self._names([id])
            if problem.code in (GONE, PRIVATE):
                await self._lose(names)
                await self._mark(id, "gone" if problem.code == GONE else "restricted")
            else:
                self._intake.refuse(names[0]["name"] if len(names) == 1 else id, problem)
                await self._mark(id, "read", problem)

    async def _mark(
        self, id: str, state: str, problem: Problem | None = None, version: str | None = None
    ) -> None:
        """Without a version, the page is read again when it is next listed."""
        await self._db.execute(
            "INSERT INTO link_pages VALUES (%s, %s, %s, %s, %s) ON CONFLICT (link_id, md5(id))"
            " DO UPDATE SET state = excluded.state, version = excluded.version, error = excluded.error",
            (self.link["id"], id, state, version, problem and str(problem)),
        )

    async def _read(self, id: str) -> None:
        page = await self._connector.read(id)
        async with self._turn():
            held = {row["given_name"]: row for row in await self._names([id])}
        start, seen = len(self._intake.outcomes), set()
        async for found in self._intake.reader.unpack(page):
            seen.add(name := one_line(found.name))
            if isinstance(found, Original):
                await self._take(found, name, held)
            elif isinstance(found, Refused) and name not in self.link["removed"]:
                self._intake.refuse(name, found.problem)
        came = self._intake.outcomes[start:]
        failure = came[0].problem if came and seen == {id} else None
        if failure and (failure.code in _ENDS_THE_SYNC or id == self.link["address"]):
            self._intake.outcomes.pop()
            raise failure
        unseen = [row for name, row in held.items() if name not in seen]
        async with self._turn():
            await self._lose([] if failure else self._intake.missing(unseen, came))
            # An archive that has lost files is read until they are erased, or it would revive them.
            await self._mark(id, "read", failure, None if unseen else page.version)
            if page.children:
                await self._db.execute(
                    "INSERT INTO link_pages (link_id, id, state)"
                    " SELECT %s, unnest(%s::text[]), 'unlisted' ON CONFLICT DO NOTHING",
                    (self.link["id"], list(page.children)),
                )

    async def _take(self, original: Original, name: str, held: dict[str, Row]) -> None:
        intake, parsed = self._intake, None
        if not self._takes_over and held and name == self.link["address"] and not original.version:
            parsed = await self._believed(original, held.get(name))
        async with self._turn():
            link = self.link
            if name in link["removed"]:
                return
            sharing = await sharing_of(self._db, link["shelf_id"])
            if not self._takes_over and name in held:
                sharing = Sharing()  # What was unshared by itself stays so in its next version.
            elif not self._takes_over and await intake.namesakes(name):
                return
            source = Source(name=link["address"], origin=LINK, sharing=sharing, link_id=link["id"])
            await intake.take(original, source, parsed)

    async def _names(self, page_ids: Iterable[str]) -> list[Row]:
        return await rows(
            self._db,
            "SELECT * FROM document_names WHERE link_id = %s AND md5(split_part(given_name, '#', 1))"
            " = ANY (ARRAY(SELECT md5(unnest(%s::text[])))) ORDER BY id",
            (self.link["id"], list(page_ids)),
        )

    async def _lose(self, names: Sequence[Row]) -> None:
        """Only a sync erases, so that days without any are no proof that a page has stayed away."""
        if not names:
            return
        await self._intake.retire(names)
        if overdue := await rows(
            self._db,
            "SELECT id, given_name FROM document_names"
            " WHERE id = ANY (%s) AND gone_at < now() - make_interval(days => %s)",
            ([row["id"] for row in names], GONE_DAYS),
        ):
            await drop_names(self._db, [row["id"] for row in overdue])
            await withdraw_documents(self._services, self._db, self._intake.channel_id)
            await self._db.execute(
                "UPDATE link_pages SET version = NULL WHERE link_id = %s"
                " AND md5(id) = ANY (ARRAY(SELECT md5(split_part(unnest(%s::text[]), '#', 1))))",
                (self.link["id"], [row["given_name"] for row in overdue]),
            )

    async def _fail(self, problem: Problem) -> None:
        async with self._turn():
            address, query = self.link["address"], "SELECT * FROM document_names WHERE link_id = %s"
            names = await rows(self._db, query, [self.link["id"]])
            # A page that has just gone is reported as removed instead.
            if problem.code != GONE or all(n["gone_at"] or n["name"] != address for n in names):
                self._intake.refuse(address, problem)
            if problem.code == GONE:
                await self._lose(names)
            elif problem.code in _SHUT_OUT or (
                problem.code == DENIED and self.link["doubted_since"]
            ):
                await self._intake.retire(names)  # It still exists, so it is not erased.
        await self._end(problem)

    async def _pause(self, wait: timedelta, problem: Problem | None = None) -> None:
        await self._db.execute(
            "UPDATE links SET due_at = now() + %s, error = %s WHERE id = %s",
            (wait, problem and str(problem), self.link["id"]),
        )

    async def _end(self, problem: Problem | None) -> None:
        """One refusal may be a passing fault. The sync that tells comes within the hour."""
        code = problem and problem.code
        hourly = code == DENIED or self._connector.hourly
        async with self._turn():
            self.link = await one(
                self._db,
                """
                UPDATE links SET cursor = NULL, listed_at = NULL, doubted_since = CASE
                    WHEN %s THEN coalesce(doubted_since, now()) WHEN %s THEN doubted_since END
                WHERE id = %s RETURNING *
                """,
                (code == DENIED, problem is not None, self.link["id"]),
            )
            await forget_nameless(self._db, self.link["id"], "gone")
            await self._pause(_HOUR if hourly else _DAY, problem)

    async def _believed(self, page: Original, held: Row | None) -> Parsed | None:
        """Raises Problem for what may be a site's notice that it is down, until that has held."""
        db = self._db
        twins = await rows(
            db,
            "SELECT given_name FROM documents JOIN document_names ON document_id = documents.id"
            " WHERE documents.channel_id = %s AND digest = %s AND link_id IS NOT NULL",
            (self._intake.channel_id, hashlib.sha256(page.content).digest()),
        )
        addresses = [row["given_name"] for row in twins]
        if page.name in addresses:
            return None
        parsed = await self._intake.reader.parse(page.name, page.content, page.media_type)
        if not held:
            sign = "is now one page, in place of the files that it held"
        elif urlsplit(page.name).netloc in {urlsplit(each).netloc for each in addresses}:
            sign = "is now the same as another page of its site"
        elif await _has_lost_its_text(db, held["document_id"], parsed):
            sign = "has suddenly lost most of its text"
        else:
            return parsed
        doubt = await one(
            db,
            "UPDATE links SET doubted_since = coalesce(doubted_since, now()) WHERE id = %s"
            " RETURNING doubted_since < now() - make_interval(days => %s) AS over",
            (self.link["id"], _DOUBT_DAYS),
        )
        if doubt["over"]:
            return parsed
        raise Problem(
            "doubted",
            f"{page.name} {sign}, so the site may be down. The earlier version stays until the"
            f" change has held for {_DOUBT_DAYS} days.",
            "To take it now, add the link again.",
        )


async def forget_nameless(db: Connection, link_id: int, state: str) -> None:
    """Forget the pages of which no document is left, so that they are read if they are listed."""
    await db.execute(
        """
        DELETE FROM link_pages page WHERE link_id = %s AND state = %s AND NOT EXISTS (
            SELECT FROM document_names
            WHERE link_id = page.link_id AND md5(split_part(given_name, '#', 1)) = md5(page.id))
        """,
        (link_id, state),
    )


async def _has_lost_its_text(db: Connection, document_id: int, parsed: Parsed) -> bool:
    query = "SELECT text FROM passages WHERE entry_id = %s AND NOT overview"
    before = _words(row["text"] for row in await rows(db, query, [document_id]))
    now = _words(block.text for block in parsed.blocks)
    short = len(now) < max(_NOTICE_WORDS, len(before) / 2)
    return short and len(set(before) & set(now)) < len(set(before)) * 0.4


def _words(texts: Iterable[str]) -> list[str]:
    return _WORD.findall(" ".join(texts).casefold())
