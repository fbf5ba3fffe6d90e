"""A memory's row, and its entry in the index."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Literal
from uuid import UUID

from core.base.chat.channels import Channel, Person
from core.base.store.database import Connection, Row, lock, one, rows
from core.base.text.plain import one_line
from core.knowledge import provenance
from core.knowledge.access import Sharing, shelf_for
from core.knowledge.documents.catalog import MEMORY_SHELF_KIND
from core.knowledge.provenance import ANSWER, MEMORY, Loss, tie
from core.knowledge.search.entries import add_entry
from core.knowledge.search.passages import Passage, PassageBlock

MemoryKind = Literal["fact", "preference", "conclusion", "event", "message"]

# The kinds of shelf. Only what is on the first counts as the team's knowledge in an answer.
FACTS, EVENTS, MESSAGES = MEMORY_SHELF_KIND, "episode", "message"
# A memory as a source of the question or the request that stated it. Only `forget ID` withdraws it:
# a message that goes with a document must not stop the later runs of its thread.
STATED = provenance.Kind("stated")
REQUEST = provenance.Kind("request")  # The words that began a run, by the run's id.

_SHELVES = {"fact": FACTS, "message": MESSAGES}
_IMPORTANCE = {"fact": 0.6, "preference": 0.6, "conclusion": 0.5, "event": 0.2, "message": 0.2}


@dataclass(frozen=True, slots=True, kw_only=True)
class Memory:
    id: int
    channel_id: int
    kind: MemoryKind
    text: str
    author: str  # Who said or did it. For a message `from_bot`, whom it answered.
    name: str
    from_bot: bool
    said_at: datetime
    thread: str | None
    turn: int | None
    importance: float  # From 0 to 1. A repeat raises it.
    act: str  # Of an event or a conclusion: asked, verified, researched, saved, approved...
    topic: str  # What that was about.
    superseded_by: int | None  # Then it is history. Its own id, if its correction was erased.
    url: str | None = None  # The chat message, if it is a reply that was kept as an answer.

    @property
    def source(self) -> str:
        """What a citation calls it."""
        return f"memory {self.id}"


@dataclass(frozen=True, slots=True, kw_only=True)
class NewMemory:
    kind: MemoryKind
    text: str
    said_at: datetime
    thread: str | None = None
    from_bot: bool = False
    act: str = ""
    topic: str = ""
    answer_id: UUID | None = None
    fingerprint: bytes | None = None


_FIELDS = tuple(field.name for field in fields(Memory))


def memory_from(row: Row) -> Memory:
    return Memory(**{name: row[name] for name in _FIELDS})


async def memories_where(db: Connection, condition: str, *values: object) -> tuple[Memory, ...]:
    return tuple(
        map(memory_from, await rows(db, f"SELECT * FROM memories WHERE {condition}", values))
    )


async def corrected_in(db: Connection, channel_id: int, texts: Iterable[str]) -> list[str]:
    """The corrected facts that occur in these, unless they were stated again since."""
    found = await rows(
        db,
        """
        SELECT text FROM memories old
        WHERE channel_id = %s AND kind = 'fact' AND superseded_by IS NOT NULL
            AND strpos(%s, text) > 0 AND NOT EXISTS (
                SELECT FROM memories WHERE channel_id = old.channel_id
                    AND fingerprint = old.fingerprint AND superseded_by IS NULL)
        """,
        [channel_id, "\n".join(texts)],
    )
    return [one_line(row["text"]) for row in found]


async def take_turn(db: Connection, channel_id: int) -> None:
    """Wait until no other transaction is changing this channel's memories."""
    await lock(db, "memories", channel_id)


async def mend_history(db: Connection, leaving: Collection[int]) -> None:
    """Call it before erasing memories. What they replaced stays history if a later one stands.

    Otherwise an old fact holds again. An old preference would not, so its words go too.
    """
    ids = [list(leaving)]
    while await rows(
        db,
        """
        UPDATE memories old SET superseded_by = coalesce(nullif(gone.superseded_by, gone.id), old.id)
        FROM memories gone WHERE old.superseded_by = gone.id AND old.id <> gone.id
            AND gone.id = ANY (%s::bigint[]) AND gone.superseded_by IS NOT NULL RETURNING old.id
        """,
        ids,
    ):
        pass  # Each round steps over one of several in a row.
    await db.execute(
        """
        WITH RECURSIVE former AS (
            SELECT id FROM memories WHERE superseded_by = ANY (%s::bigint[]) AND kind = 'preference'
            UNION SELECT memories.id FROM memories JOIN former ON superseded_by = former.id)
        DELETE FROM memories WHERE id IN (TABLE former)
        """,
        ids,
    )


async def store(db: Connection, channel: Channel, person: Person, draft: NewMemory) -> Memory:
    """It is found by keyword at once. Needs `take_turn` first."""
    shelf_id = await shelf_for(db, channel.id, _SHELVES.get(draft.kind, EVENTS), Sharing())
    passage = Passage(text=draft.text, blocks=(PassageBlock(0, len(draft.text)),))
    entry_id = await add_entry(db, shelf_id, [passage], title="")
    values = {field.name: getattr(draft, field.name) for field in fields(NewMemory)}
    values |= {"id": entry_id, "channel": channel.id, "importance": _IMPORTANCE[draft.kind]}
    row = await one(
        db,
        """
        INSERT INTO memories (id, passage_id, channel_id, kind, author, name, from_bot, text, said_at,
                              thread, turn, importance, act, topic, answer_id, fingerprint)
        VALUES (%(id)s, (SELECT id FROM passages WHERE entry_id = %(id)s), %(channel)s, %(kind)s,
            %(author)s, %(name)s, %(from_bot)s, %(text)s, %(said_at)s, %(thread)s,
            (SELECT coalesce(max(turn), 0) + 1 FROM memories
             WHERE channel_id = %(channel)s AND thread = %(thread)s AND kind = %(kind)s),
            %(importance)s, %(act)s, %(topic)s, %(answer_id)s, %(fingerprint)s)
        RETURNING *
        """,
        {**values, "author": person.key, "name": person.name},
    )
    if draft.answer_id:
        await tie(db, channel.id, MEMORY(entry_id), [ANSWER(draft.answer_id)])
    return memory_from(row)


async def withdraw(db: Connection, loss: Loss) -> bool:
    await db.execute("DELETE FROM memories WHERE id = %s", [int(loss.key)])
    return True
