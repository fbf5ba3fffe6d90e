"""What was made from what, and the one way to take it back.

Whoever stores or posts a thing that holds a source's words records an edge from the thing to the
source, in the same transaction. When the source goes, `withdraw` follows the edges. It asks each
thing's feature to blank or delete that thing, and goes on from those that are gone whole.

A thing that may lose a part and stay, such as a report, passes nothing on. What is made from it
therefore `inherit`s its documents and memories, and finding all that quotes one takes a single step.
"""

import secrets
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from core.base.chat.channels import Audience, Channel, channel_by_id
from core.base.chat.erasure import Erasure
from core.base.chat.message import Message, say
from core.base.chat.outbox import QUOTING, revise
from core.base.chat.request import Request
from core.base.models.chat import forget_replies
from core.base.services import Services
from core.base.store.database import Connection, Row, rows
from core.base.store.jobs import Jobs


class Thing(NamedTuple):
    kind: str
    key: str


class Kind(str):
    """A stored name. Called with a key, it gives the thing of that kind."""

    def __call__(self, key: object) -> Thing:
        return Thing(str(self), str(key))


# These two are entries of the index, and so share one series of ids.
DOCUMENT, MEMORY = Kind("document"), Kind("memory")
ANSWER = Kind("answer")  # Also the kind of Subject that an answer outside any thread is.
POST = Kind("post")
_PERSON = Kind("person")

_POST_WITHDRAWN = "This message was withdrawn, because what it repeated was removed."
_SEEN = f"shelf_id IN (SELECT id FROM shelves WHERE {Audience.SEES})"
_INSERT = """
    INSERT INTO provenance
        (channel_id, kind, key, source_kind, source_key, entry_id, owner_id, names, upload_refs)
"""
_AMONG = "IN (SELECT * FROM unnest(%(kinds)s::text[], %(keys)s::text[]))"


@dataclass(frozen=True, slots=True, kw_only=True)
class Loss:
    """What a feature's withdrawer is told. It returns True if the thing is gone whole."""

    channel_id: int
    key: str
    sources: frozenset[Thing]  # The thing may no longer hold anything of these.

    def ids(self, *kinds: Kind) -> set[int]:
        return {int(key) for kind, key in self.sources if kind in kinds}


def words_of(workspace: str, author: str) -> Thing:
    """The source that goes with `forget me`."""
    return _PERSON(f"{workspace} {author}")


def memory_ids(sources: Iterable[str]) -> set[int]:
    """From the names that citations give memories."""
    return {int(source.removeprefix("memory ")) for source in sources}


# Recording


async def draw_on(
    db: Connection, channel: Channel, thing: Thing, entry_ids: Collection[int]
) -> set[int]:
    """Record documents and memories as its sources. Gives those that have gone meanwhile."""
    if not entry_ids:
        return set()
    # With the lock, a removal waits for this transaction, and then finds the edges.
    await db.execute(
        f"""
        WITH held AS (
            SELECT id FROM entries WHERE id = ANY (%(ids)s::bigint[]) AND {_SEEN}
            ORDER BY id FOR SHARE)
        {_INSERT}
        SELECT %(reader)s, %(kind)s, %(key)s,
            CASE WHEN channel_id IS NULL THEN 'memory' ELSE 'document' END, id, id, channel_id,
            ARRAY(SELECT name FROM document_names WHERE document_id = held.id),
            ARRAY(SELECT ref FROM document_uploads WHERE document_id = held.id)
        FROM held LEFT JOIN documents USING (id) ON CONFLICT DO NOTHING
        """,
        {"ids": list(entry_ids)} | thing._asdict() | channel.audience.scope,
    )
    # These include older versions of documents, which a thing may go on quoting.
    return set(entry_ids) - set(await behind(db, thing))


async def tie(db: Connection, channel_id: int, thing: Thing, sources: Collection[Thing]) -> None:
    """Record other things as its sources. The caller holds the lock that keeps them there."""
    if sources:
        await db.execute(
            "INSERT INTO provenance (channel_id, kind, key, source_kind, source_key)"
            " SELECT %(channel)s, %(kind)s, %(key)s, *"
            " FROM unnest(%(kinds)s::text[], %(keys)s::text[]) ON CONFLICT DO NOTHING",
            {"channel": channel_id} | thing._asdict() | _among(sources),
        )


async def inherit(
    db: Connection, thing: Thing, parents: Collection[Thing], only: Collection[int] | None = None
) -> None:
    """Record their documents and memories as its own, older versions included."""
    if parents:
        await db.execute(
            f"""{_INSERT}
            SELECT channel_id, %(kind)s, %(key)s, source_kind, source_key, entry_id, owner_id,
                names, upload_refs
            FROM provenance WHERE (kind, key) {_AMONG} AND entry_id IS NOT NULL
                AND coalesce(entry_id = ANY (%(only)s::bigint[]), true)
            ON CONFLICT DO NOTHING
            """,
            {"only": None if only is None else list(only)} | thing._asdict() | _among(parents),
        )


async def rename_document(db: Connection, owner_id: int, old: str, new: str) -> None:
    await db.execute(
        "UPDATE provenance SET names = array_replace(names, %(old)s::text, %(new)s::text)"
        " WHERE owner_id = %(owner)s AND %(old)s = ANY (names)",
        {"owner": owner_id, "old": old, "new": new},
    )


async def untie(db: Connection, channel_id: int, things: Collection[Thing]) -> None:
    """They hold nothing of their sources any more."""
    query = f"DELETE FROM provenance WHERE channel_id = %(channel)s AND (kind, key) {_AMONG}"
    await db.execute(query, {"channel": channel_id} | _among(things))


async def quoting(request: Request, message: Message, entry_ids: Collection[int]) -> Message:
    """For a reply that repeats documents or memories, and is withdrawn with any of them."""
    if not (request.origin and entry_ids):
        return message
    key = f"{QUOTING}{secrets.token_hex(8)}"
    if await draw_on(request.db, request.channel, POST(key), entry_ids):
        return replace(say(_POST_WITHDRAWN), place=message.place)
    return replace(message, key=key)


async def repeating(request: Request, message: Message, things: Collection[Thing]) -> Message:
    """For a reply that repeats things of its channel, and so the sources that they drew on."""
    if not (request.origin and things):
        return message
    key = f"{QUOTING}{secrets.token_hex(8)}"
    await inherit(request.db, POST(key), things)
    return replace(message, key=key)


# Reading


async def behind(db: Connection, thing: Thing, kind: Kind | None = None) -> list[int]:
    """The ids of its documents and memories, or of one of the two."""
    found = await rows(
        db,
        "SELECT entry_id FROM provenance WHERE (kind, key) = (%s, %s) AND entry_id IS NOT NULL"
        " AND source_kind = coalesce(%s, source_kind) ORDER BY entry_id",
        [*thing, kind],
    )
    return [row["entry_id"] for row in found]


async def standing_for(
    db: Connection, channel: Channel, entry_ids: Collection[int]
) -> dict[int, int]:
    """Each as it is today: itself, or the version that replaced it. One out of sight is missing."""
    if not entry_ids:
        return {}
    found = await rows(
        db,
        f"""
        SELECT DISTINCT ON (quoted) quoted, id FROM (
            SELECT id AS quoted, id FROM unnest(%(ids)s::bigint[]) AS id
            UNION SELECT entry_id, document_id
            FROM provenance edge CROSS JOIN unnest(names) AS old (name)
            JOIN document_names named
                ON md5(named.name) = md5(old.name) AND named.channel_id = owner_id
            WHERE source_kind = 'document' AND source_key = ANY (%(ids)s::bigint[]::text[])
                AND edge.channel_id = %(reader)s) versions
        JOIN entries USING (id) WHERE {_SEEN} ORDER BY quoted, id <> quoted, id
        """,
        {"ids": list(entry_ids)} | channel.audience.scope,
    )
    return {row["quoted"]: row["id"] for row in found}


# Withdrawing. Call these after the source is deleted or unshared, in the same transaction.


async def withdraw(
    services: Services, db: Connection, sources: Collection[Thing], *, but_in: int = 0
) -> None:
    """All that was made from these, in every channel `but_in` one."""
    await _follow(services, db, await _cut(db, sources, but_in))


async def withdraw_documents(
    services: Services,
    db: Connection,
    owner_id: int,
    *,
    removed: Collection[int] = (),
    deleted_file: str | None = None,
) -> None:
    """All that quotes a document of the channel `owner_id` which it may no longer see.

    What was `removed` or deleted on purpose goes even where a newer version has replaced it.
    """
    edges = await rows(
        db,
        "DELETE FROM provenance WHERE owner_id = %s"
        " AND (entry_id = ANY (%s::bigint[]) OR %s = ANY (upload_refs)) RETURNING *",
        [owner_id, list(removed), deleted_file],
    )
    query = "SELECT DISTINCT channel_id FROM provenance WHERE owner_id = %s ORDER BY 1"
    for reader in await rows(db, query, [owner_id]):
        edges += await _cut_unseen(db, await channel_by_id(db, reader["channel_id"]), owner_id)
    await _follow(services, db, edges)


async def withdraw_unseen(
    services: Services, db: Connection, channel: Channel, also: Collection[int] = ()
) -> None:
    """All in the channel that quotes what it no longer sees, as when it gains outsiders."""
    query = "DELETE FROM provenance WHERE channel_id = %s AND entry_id = ANY (%s::bigint[])"
    edges = await rows(db, f"{query} RETURNING *", [channel.id, list(also)])
    await _follow(services, db, edges + await _cut_unseen(db, channel, None))


async def withdraw_person(
    services: Services, db: Connection, jobs: Jobs, workspace: str, author: str
) -> list[str]:
    """`forget me`. Gives a phrase for each thing that stays."""
    query = "SELECT id FROM channels WHERE workspace = %s ORDER BY id"
    ids = [row["id"] for row in await rows(db, query, [workspace])]
    erasure = Erasure(db=db, jobs=jobs, workspace=workspace, channel_ids=ids, author=author)
    erasers, remains = services.router.erasers, list[str]()
    for eraser in erasers:
        remains += await eraser.erase(erasure) if eraser.erase else ()
    theirs = [words_of(workspace, author), *(Thing(*each) for each in erasure.gone)]
    await withdraw(services, db, theirs)
    for eraser in erasers:
        await erasure.delete(*eraser.deletes)
        remains += [eraser.stays] * bool(await erasure.disown(*eraser.disowns))
    return list(dict.fromkeys(remains))


async def _follow(services: Services, db: Connection, edges: list[Row]) -> None:
    """It ends in spite of circles, since an edge is cut before it is followed."""
    channel_ids = {edge["channel_id"] for edge in edges}
    while edges:
        lost = defaultdict(set)
        # Oldest first: a report has lost its quote by the time that its watch reads it again.
        for edge in sorted(edges, key=lambda edge: edge["id"]):
            source = Thing(edge["source_kind"], edge["source_key"])
            lost[edge["channel_id"], Thing(edge["kind"], edge["key"])].add(source)
        gone = []
        for (channel_id, thing), sources in lost.items():
            loss = Loss(channel_id=channel_id, key=thing.key, sources=frozenset(sources))
            if await _tell(services, db, thing.kind, loss):
                await untie(db, channel_id, [thing])
                gone.append(thing)
        edges = await _cut(db, gone)
    for channel_id in sorted(channel_ids):
        await forget_replies(db, channel_id)


async def _tell(services: Services, db: Connection, kind: str, loss: Loss) -> bool:
    if kind != POST:
        return await services.router.withdrawers[kind](db, loss)
    await revise(db, loss.channel_id, loss.key, say(_POST_WITHDRAWN))
    return True


async def _cut(db: Connection, sources: Collection[Thing], but_in: int = 0) -> list[Row]:
    return await rows(
        db,
        f"DELETE FROM provenance WHERE (source_kind, source_key) {_AMONG}"
        " AND channel_id <> %(but_in)s RETURNING *",
        {"but_in": but_in} | _among(sources),
    )


async def _cut_unseen(db: Connection, channel: Channel, owner_id: int | None) -> list[Row]:
    edges = "provenance WHERE channel_id = %(channel)s AND entry_id IS NOT NULL"
    edges += " AND owner_id = %(owner)s" if owner_id else ""
    which = {"channel": channel.id, "owner": owner_id}
    ids = {r["entry_id"] for r in await rows(db, f"SELECT DISTINCT entry_id FROM {edges}", which)}
    # Whoever has left a channel keeps what they were told, until that channel loses it too.
    read = await rows(db, "SELECT read_id FROM read_across WHERE channel_id = %s", [channel.id])
    channel = replace(channel, across=tuple(row["read_id"] for row in read))
    unseen = list(ids.difference(await standing_for(db, channel, ids)))
    query = f"DELETE FROM {edges} AND entry_id = ANY (%(unseen)s::bigint[]) RETURNING *"
    return await rows(db, query, {**which, "unseen": unseen})


def _among(things: Collection[Thing]) -> dict[str, object]:
    return {"kinds": [each.kind for each in things], "keys": [each.key for each in things]}
