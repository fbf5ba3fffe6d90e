"""Semantic memory: keeping what someone said. A repeat merges, and a correction supersedes."""

from dataclasses import dataclass
from datetime import datetime

from core.chat.events import Role
from core.chat.scope import Channel, Person
from core.memory.corrections import Statement, fingerprint, is_personal, statement_in
from core.memory.records import Draft, Kind, Memory, memory_from, store, take_turn
from core.store.database import Connection, first, rows

_MOST_COMPARED = 300
_GAIN_OF_A_REPEAT = 0.15


@dataclass(frozen=True, slots=True)
class Kept:
    memory: Memory
    repeated: bool = False
    superseded: tuple[Memory, ...] = ()


def may_change_facts(channel: Channel, person: Person) -> bool:
    return channel.direct or person.role >= Role.MANAGER


async def keep(
    db: Connection,
    channel: Channel,
    person: Person,
    text: str,
    said_at: datetime,
    *,
    kind: Kind = "fact",
    thread: str | None = None,
    is_turn: bool = False,
) -> Kept:
    """A turn of a conversation is a repeat only within that conversation."""
    await take_turn(db, channel.id)
    own = person.key if kind == "preference" else ""
    mark = fingerprint(text, person.key, said_at.date(), (thread or "") if is_turn else own)
    if repeat := await first(
        db,
        "UPDATE memories SET importance = least(importance + %s, 1)"
        " WHERE channel_id = %s AND fingerprint = %s AND superseded_by IS NULL RETURNING *",
        [_GAIN_OF_A_REPEAT, channel.id, mark],
    ):
        return Kept(memory_from(repeat), repeated=True)
    statement = statement_in(text) if kind == "fact" else None
    gist = statement.gist if statement else None
    draft = Draft(kind=kind, text=text, said_at=said_at, thread=thread, fingerprint=mark, gist=gist)
    memory = await store(db, channel, person, draft)
    return await _reconciled(db, memory, statement) if statement else Kept(memory)


async def _reconciled(db: Connection, new: Memory, statement: Statement) -> Kept:
    """Time decides which corrects which, since an old fact may be entered late."""
    outdated, corrected_by = [], None
    for other in await _on_the_subject(db, new, statement):
        theirs = statement_in(other.text)
        if not theirs or (is_personal(new.text) and other.author != new.author):
            continue
        if other.said_at <= new.said_at and statement.supersedes(theirs):
            outdated.append(other)
        elif other.said_at > new.said_at and theirs.supersedes(statement):
            corrected_by = other
    query = "UPDATE memories SET superseded_by = %s WHERE id = ANY (%s::bigint[])"
    if outdated:
        await db.execute(query, [new.id, [each.id for each in outdated]])
    if corrected_by:
        await db.execute(query, [corrected_by.id, [new.id]])
    return Kept(new, superseded=tuple(outdated))


async def _on_the_subject(db: Connection, new: Memory, statement: Statement) -> list[Memory]:
    found = await rows(
        db,
        """
        SELECT * FROM memories
        WHERE channel_id = %(channel)s AND gist >= %(opening)s AND gist < %(opening)s || '!'
            AND superseded_by IS NULL AND id <> %(id)s AND (%(corrects)s OR said_at > %(at)s)
        ORDER BY said_at DESC LIMIT %(most)s
        """,
        {"channel": new.channel_id, "id": new.id, "at": new.said_at, "most": _MOST_COMPARED}
        | {"opening": statement.opening, "corrects": statement.corrects},
    )
    return list(map(memory_from, found))
