"""Working memory: a thread's messages to and from the bot."""

from dataclasses import dataclass

from core.base.chat.channels import Channel
from core.base.services import Services
from core.base.store.database import Connection, rows
from core.knowledge.memory.recall import recall
from core.knowledge.memory.records import MESSAGES, Memory, memories_where

RECENT = 12
_MOST_EXCHANGES = 4
_IN_THREAD = "channel_id = %s AND thread = %s AND kind = 'message'"


@dataclass(frozen=True, slots=True)
class WorkingMemory:
    recent: tuple[Memory, ...]  # Oldest first, and without the message being answered.
    older: tuple[Memory, ...] = ()  # Earlier exchanges that bear on the query, best first.


async def working_memory(
    services: Services, db: Connection, channel: Channel, thread: str | None, query: str
) -> WorkingMemory:
    """`thread` is that of the Request or the run."""
    key = channel.id, thread_key(channel, thread)
    latest = await memories_where(db, f"{_IN_THREAD} ORDER BY turn DESC LIMIT %s", *key, RECENT)
    if len(recent := latest[::-1]) < RECENT or not query:
        return WorkingMemory(recent)
    before = recent[0].turn or 0
    earlier = f"SELECT passage_id FROM memories WHERE {_IN_THREAD} AND turn < %s"
    if not (among := [row["passage_id"] for row in await rows(db, earlier, [*key, before])]):
        return WorkingMemory(recent)
    found = await recall(services, db, channel, query, RECENT * 2, kinds=(MESSAGES,), among=among)
    # Each message with the one that it answers, or that answers it.
    turns = ((each.memory.turn or 0, each.memory.from_bot) for each in found.memories)
    starts = dict.fromkeys(turn - from_bot for turn, from_bot in turns if turn < before)
    wanted = [start + n for start in list(starts)[:_MOST_EXCHANGES] for n in (0, 1)]
    among_them = f"{_IN_THREAD} AND turn < %s AND turn = ANY (%s)"
    older = await memories_where(db, among_them, *key, before, wanted)
    return WorkingMemory(
        recent, tuple(sorted(older, key=lambda each: wanted.index(each.turn or 0)))
    )


def thread_key(channel: Channel, thread: str | None) -> str | None:
    """A direct message is one conversation, whichever threads it has."""
    return "direct" if channel.direct else thread
