"""A channel's sources, and the commands that change and show them."""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from core.base.browser import rules_of
from core.base.chat.channels import Channel
from core.base.chat.events import Role
from core.base.chat.message import (
    Block,
    Bullets,
    Message,
    Text,
    bold,
    code,
    link,
    paragraph,
    say,
    text,
)
from core.base.chat.request import Request, Result, answer
from core.base.errors import Problem
from core.base.outside.sources import FeedEntry, Listing, Subscriptions, no_repository
from core.base.services import Services
from core.base.store.database import Connection, first, one, rows
from core.base.text.links import masked
from core.base.text.plain import count, shorten
from core.features.digest import polls
from core.features.digest.items import mark, store_entries
from core.features.digest.polls import source_at

MAX_SOURCES = 1000

# A source that fails like this may well work tomorrow, so it is followed all the same.
_PASSING = frozenset({"rate_limited", "timeout", "unreachable", "http_error"})
_QUERY = re.compile(r"(arxiv|github|hn|search):", re.IGNORECASE)
_ADDRESS = re.compile(
    r"(pypi|npm|crate|gem):|\w+://|\.{0,2}/|~/|.*\.(opml|xml|rss|atom|rdf)$|www\.", re.IGNORECASE
)

_SEEDS = "Seeds"
_LINK = re.compile(r"https?://\S+", re.IGNORECASE)
_LISTED_ON_FOLLOW = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class FollowedSource:
    id: int
    name: str
    url: str
    asked_as: str
    items: int
    latest_item: int  # Its id, or 0.
    read_at: datetime | None
    error: str | None
    always: bool
    notes: list[str]
    backing_off: bool
    resting: bool  # It is a web search, and the channel has the web off.


@dataclass(slots=True)
class Followed:
    ids: list[int] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    failures: list[tuple[str, Problem]] = field(default_factory=list)

    @property
    def problem(self) -> Problem | None:
        if not self.failures:
            return None
        causes = [
            f"{shorten(masked(written), 100).rstrip(':')}: {problem.cause}"
            for written, problem in self.failures[:10]
        ]
        if len(self.failures) > len(causes):
            causes.append(f"{len(self.failures) - len(causes)} more failed.")
        remedies = dict.fromkeys(problem.remedy for _, problem in self.failures[:10])
        return Problem(self.failures[0][1].code, "\n".join(causes), " ".join(remedies))


async def follow(
    services: Services, request: Request, *, sources: list[str], always: bool = False
) -> Result:
    followed = await follow_sources(services, request, regrouped(sources), always=always)
    every = await sources_of(request.db, request.channel.id)
    added = [source for source in every if source.id in followed.ids]
    blocks: list[Block] = [
        paragraph(f"Following {count(len(added), 'source')}."),
        Bullets(tuple(map(_line, added[:_LISTED_ON_FOLLOW]))),
    ]
    if len(added) > _LISTED_ON_FOLLOW:
        failing = sum(source.error is not None for source in added)
        blocks.append(paragraph(f"{failing} of them failed. See all with ", code("sources"), "."))
    return Result(
        messages=(Message(blocks=tuple(blocks)),) if added else (),
        fields={"sources": _fields(every)},
        notes=(*followed.notes, *(f"{s.name}: {note}" for s in added for note in s.notes)),
        problem=followed.problem,
    )


async def unfollow(services: Services, request: Request, *, source: str) -> Result:
    every = await sources_of(request.db, request.channel.id)
    gone = _find_sources(services, request, every, source)
    ids = [each.id for each in gone]
    await request.db.execute(
        "DELETE FROM subscriptions WHERE channel_id = %s AND source_id = ANY(%s)",
        [request.channel.id, ids],
    )
    await request.db.execute(
        "UPDATE items SET held = false WHERE source_id = ANY(%s) AND author IS NOT NULL", [ids]
    )
    what = gone[0].name if len(gone) == 1 else count(len(gone), "source")
    left = [each for each in every if each.id not in ids]
    return answer(say("No longer following ", bold(what), "."), sources=_fields(left))


async def list_sources(request: Request) -> Result:
    every = await sources_of(request.db, request.channel.id)
    failing_first = sorted(every, key=lambda source: source.error is None)
    blocks: tuple[Block, ...] = (
        paragraph(f"This channel follows {count(len(every), 'source')}."),
        Bullets(tuple(map(_line, failing_first))) if every else how_to_follow(),
    )
    return answer(Message(blocks=blocks, place="private"), sources=_fields(every))


async def seed(services: Services, request: Request, *, link_or_note: str) -> Result:
    entry = await _seed_entry(services, link_or_note)
    db, channel = request.db, request.channel
    source_id = await source_at(db, f"seeds:{channel.key}", read=False)
    await db.execute("UPDATE sources SET name = %s WHERE id = %s", [_SEEDS, source_id])
    await db.execute(
        "INSERT INTO subscriptions (channel_id, source_id, asked_as, author)"
        " VALUES (%s, %s, 'seeds', %s) ON CONFLICT DO NOTHING",
        [channel.id, source_id, request.person.key],
    )
    seeded = await store_entries(db, source_id, [entry], author=request.person.key)
    await db.execute("UPDATE items SET held = true WHERE id = ANY(%s)", [seeded])
    title = entry.title or shorten(entry.text, 100)
    return answer(
        say(
            "Seeded ",
            link(title, entry.url),
            ". The next digest weighs it, and looks for more like it.",
        ),
        title=title,
        url=entry.url,
    )


async def suggest_sources(db: Connection, channel: Channel, typed: str) -> list[tuple[str, str]]:
    every = await sources_of(db, channel.id)
    return [
        # Discord takes values of 100 characters at most.
        (source.url if masked(source.url)[:100] == source.url else source.name, source.name)
        for source in every
        if typed.casefold() in f"{source.name} {source.url}".casefold()
    ]


async def sources_of(db: Connection, channel_id: int) -> list[FollowedSource]:
    found = await rows(
        db,
        """
        SELECT id, coalesce(nullif(sources.name, ''), followed.name, address) AS name,
               address AS url, asked_as, error, always, notes,
               failures > 0 AND next_poll_at > now() AS backing_off,
               (channel_id, id) IN (TABLE resting_subscriptions) AS resting,
               nullif(polled_at, '-infinity') AS read_at, items, latest_item
        FROM subscriptions followed JOIN sources ON sources.id = source_id, LATERAL (
            SELECT count(*), coalesce(max(items.id), 0) FROM items WHERE source_id = sources.id
        ) AS held (items, latest_item)
        WHERE channel_id = %s ORDER BY id
        """,
        [channel_id],
    )
    return [FollowedSource(**{**row, "name": masked(row["name"])}) for row in found]


def regrouped(words: Sequence[str]) -> list[str]:
    """Nobody types quotes in chat, so the words after hn: or search: belong to that query."""
    sources: list[str] = []
    for word in words:
        if (
            sources
            and _QUERY.match(sources[-1])
            and not (_QUERY.match(word) or _ADDRESS.match(word))
        ):
            sources[-1] += f" {word}"
        else:
            sources.append(word)
    # Commas between sources are dropped, but a comma alone is refused like any other non-source.
    return [source for each in sources if (source := each.rstrip(","))] or sources


def _line(source: FollowedSource) -> Text:
    address = "" if source.url.startswith(("http", "seeds:", "file:")) else f" ({source.url})"
    linkable = source.url.startswith("http") and masked(source.url) == source.url
    return text(
        link(source.name, source.url) if linkable else bold(source.name),
        address if source.name != source.url else "",
        f": {count(source.items, 'item')}",
        ", every one posted" if source.always else "",
        ", resting while the web is off" if source.resting else "",
        f". Failing: {source.error}" if source.error else "",
    )


def _fields(sources: Sequence[FollowedSource]) -> list[dict[str, object]]:
    return [
        {"name": s.name, "url": s.url, "items": s.items, "error": s.error, "always": s.always}
        for s in sources
    ]


def _find_sources(
    services: Services, request: Request, sources: Sequence[FollowedSource], written: str
) -> list[FollowedSource]:
    """One source, or all that came from one OPML file."""
    spellings = {written}
    with suppress(Problem):
        spellings.add(services.sources.address_of(written, local_files=request.person.operator))
    if addressed := [source for source in sources if spellings & {source.url, source.asked_as}]:
        return addressed
    wanted = written.casefold()
    named = [source for source in sources if wanted == source.name.casefold()]
    matches = named or [s for s in sources if s.url.casefold().endswith(f"/{wanted}")]
    if len(matches) == 1:
        return matches
    close = matches or [s for s in sources if wanted in f"{s.name} {s.url}".casefold()]
    raise Problem(
        "not_found",
        f"{'Several sources here are' if matches else 'No source here is'} called"
        f" “{shorten(written, 100)}”.",
        f"Give the address: {', '.join(masked(source.url) for source in close[:5])}"
        if close
        else "Use sources to see what this channel follows.",
    )


def how_to_follow() -> Block:
    return paragraph(
        "Add one with ", code("follow"), " and the address of a feed, a site or a changelog."
    )


async def _seed_entry(services: Services, written: str) -> FeedEntry:
    if not _LINK.fullmatch(written):
        # Without an id of its own, a note would pass for an edit of a similar one.
        return FeedEntry(title="", text=written, url=None, guid=mark("note", written))
    try:
        article = await services.articles.article(written)
    except Problem as problem:
        remedy = f"{problem.remedy} Or seed a few sentences about it instead."
        raise Problem(problem.code, problem.cause, remedy) from problem
    return FeedEntry(title=article.title, text=article.text, blocks=article.blocks, url=written)


# Following: each address is looked up and read before the channel subscribes to it.


async def follow_sources(
    services: Services, request: Request, written: Sequence[str], *, always: bool
) -> Followed:
    """Following again never clears `always`, or importing a list would silence security releases."""
    since = (await one(request.db, "SELECT now()"))["now"]
    slots = asyncio.Semaphore(polls.SOURCES_AT_ONCE)
    followed = Followed()
    rules = await rules_of(request.db, request.channel.id)

    async def look_up(source: str) -> list[_LookedUp]:
        async with slots:
            try:
                address = services.sources.address_of(source, local_files=request.person.operator)
                if address.startswith("search:"):
                    rules.require_on()
                found = await _look_up(services, source, address, since, followed)
                if request.person.role < Role.ADMIN and await _any_private(services, found):
                    raise no_repository(address.partition(":")[2])
                return found
            except Problem as problem:
                followed.failures.append((source, problem))
                return []

    await request.progress("Reading sources")
    sources = list(dict.fromkeys(written))
    found = [each for some in await asyncio.gather(*map(look_up, sources)) for each in some]
    await _subscribe(request, found, always)
    followed.ids = list(dict.fromkeys(each.source_id for each in found))
    if any(each.listed for each in found):
        await polls.poll_all(services, followed.ids, since, request.progress)
    return followed


@dataclass(frozen=True, slots=True)
class _LookedUp:
    source_id: int
    asked_as: str
    name: str | None = None
    listed: bool = False  # It comes from an OPML file, and has not been read yet.


async def _look_up(
    services: Services, written: str, address: str, since: datetime, followed: Followed
) -> list[_LookedUp]:
    async with services.database.connection() as db:
        known = await first(
            db,
            "SELECT id FROM sources WHERE md5(address) = md5(%s)"
            " AND (error IS NULL AND polled_at > '-infinity' OR rest_until > now())",
            [address],
        )
    if known:
        await polls.poll(services, known["id"], since)
        return [_LookedUp(known["id"], address)]
    try:
        reading = await polls.read(services, address, {})
    except Problem as problem:
        if problem.code not in _PASSING:
            raise
        source_id = await _source_at(services, address)
        await polls.record_failure(services, source_id, problem)
        kept = "It is followed all the same, and will be tried again. To drop it, use unfollow."
        followed.failures.append((written, Problem(problem.code, problem.cause, kept)))
        return [_LookedUp(source_id, address)]
    if isinstance(reading, Subscriptions):
        followed.notes += reading.notes
        return await _listed(services, reading, address)
    source_id = await _source_at(
        services, reading.address if isinstance(reading, Listing) else address
    )
    await polls.record_reading(services, source_id, reading)
    return [_LookedUp(source_id, address)]


async def _source_at(services: Services, address: str) -> int:
    # Outside the request's transaction, since the polls that follow must see the row.
    async with services.database.connection() as db:
        return await source_at(db, address)


async def _listed(services: Services, opml: Subscriptions, asked_as: str) -> list[_LookedUp]:
    if len(opml.feeds) > MAX_SOURCES:
        raise _too_many()
    return [
        _LookedUp(
            await _source_at(services, address), asked_as, shorten(name, 100) or None, listed=True
        )
        for address, name in opml.feeds
    ]


def _too_many() -> Problem:
    cause = f"A channel can follow at most {MAX_SOURCES:,} sources."
    return Problem("too_many", cause, "Unfollow some, or spread them over several channels.")


async def _any_private(services: Services, found: Sequence[_LookedUp]) -> bool:
    """Sources are shared, so one that an admin follows elsewhere is here with all its items."""
    async with services.database.connection() as db:
        query = "SELECT 1 FROM sources WHERE id = ANY (%s::bigint[]) AND private"
        return bool(await first(db, query, [[each.source_id for each in found]]))


async def _subscribe(request: Request, found: Sequence[_LookedUp], always: bool) -> None:
    shared = {"channel": request.channel.id, "author": request.person.key, "always": always}
    shared["admin"] = request.person.role >= Role.ADMIN
    await request.db.cursor().executemany(
        """
        INSERT INTO subscriptions (channel_id, source_id, asked_as, name, always, author, by_admin)
        VALUES (%(channel)s, %(source)s, %(asked_as)s, %(name)s, %(always)s, %(author)s, %(admin)s)
        ON CONFLICT (channel_id, source_id)
        DO UPDATE SET always = %(always)s OR subscriptions.always,
            by_admin = %(admin)s OR subscriptions.by_admin
        """,
        [shared | {"source": f.source_id, "asked_as": f.asked_as, "name": f.name} for f in found],
    )
    query = "SELECT count(*) FROM subscriptions WHERE channel_id = %s"
    if (await one(request.db, query, [request.channel.id]))["count"] > MAX_SOURCES:
        raise _too_many()
