"""Working memory: a thread's messages to and from the bot."""

from collections.abc import Sequence
from dataclasses import dataclass

from core.chat.scope import Channel
from core.memory.mind import Mind
from core.memory.recall import Recalled, recall
from core.memory.records import MESSAGES, Memory, memory_from
from core.store.database import Connection, first, one, rows

RECENT = 12
_SEGMENTS = 4


@dataclass(frozen=True, slots=True)
class Segment:
    """An older message with the one that it answers, or that answers it."""

    messages: tuple[Memory, ...]
    score: float


@dataclass(frozen=True, slots=True, kw_only=True)
class WorkingMemory:
    recent: tuple[Memory, ...] = ()  # Oldest first, and without the message being answered.
    summary: str = ""  # Of the messages before those.
    segments: tuple[Segment, ...] = ()  # Best first.
    notes: tuple[str, ...] = ()


async def working_memory(
    mind: Mind, db: Connection, channel: Channel, thread: str | None, query: str = ""
) -> WorkingMemory:
    """`thread` is that of the Request or the run. Segments are recalled only for a `query`."""
    key = [channel.id, thread_key(channel, thread)]
    latest = await rows(
        db,
        "SELECT * FROM memories WHERE channel_id = %s AND thread = %s AND kind = 'message'"
        " ORDER BY turn DESC LIMIT %s",
        [*key, RECENT],
    )
    recent = tuple(map(memory_from, reversed(latest)))
    if len(recent) < RECENT:
        return WorkingMemory(recent=recent)
    summary = await first(
        db, "SELECT text FROM thread_summaries WHERE channel_id = %s AND thread = %s", key
    )
    older = await one(
        db,
        "SELECT ARRAY(SELECT passage_id FROM memories"
        " WHERE channel_id = %s AND thread = %s AND kind = 'message' AND turn < %s) AS passages",
        [*key, recent[0].turn],
    )
    text = summary["text"] if summary else ""
    if not (query and older["passages"]):
        return WorkingMemory(recent=recent, summary=text)
    found = await recall(
        mind, db, channel, query, RECENT * 2, kinds=(MESSAGES,), among=older["passages"]
    )
    segments = await _segments(db, found.memories, before=recent[0].turn or 0)
    return WorkingMemory(recent=recent, summary=text, segments=segments, notes=found.notes)


def thread_key(channel: Channel, thread: str | None) -> str | None:
    """A direct message is one conversation, whichever threads it has."""
    return "direct" if channel.direct else thread


async def _segments(db: Connection, found: Sequence[Recalled], before: int) -> tuple[Segment, ...]:
    segments: list[Segment] = []
    taken: set[int] = set()
    for each in found:
        memory, turn = each.memory, each.memory.turn or 0
        if len(segments) == _SEGMENTS or turn >= before or memory.id in taken:
            continue
        start = turn - memory.from_bot
        pair = await rows(
            db,
            "SELECT * FROM memories WHERE channel_id = %s AND thread = %s AND kind = 'message'"
            " AND turn BETWEEN %s AND %s ORDER BY turn",
            [memory.channel_id, memory.thread, start, min(start + 1, before - 1)],
        )
        messages = tuple(memory_from(row) for row in pair if row["id"] not in taken)
        taken.update(message.id for message in messages)
        segments.append(Segment(messages, each.score))
    return tuple(segments)
