"""What the bot knows of one person. It is read channel by channel, but for their preferences."""

from collections.abc import Sequence
from dataclasses import dataclass

from core.chat.scope import Channel, Person
from core.memory.preferences import Preferences, preferences_of
from core.memory.records import Kind, Memory, memory_from
from core.store.database import Connection, rows

_LATEST = 50


@dataclass(frozen=True, slots=True, kw_only=True)
class Profile:
    preferences: Preferences
    facts: tuple[Memory, ...]  # What they told the bot here and nobody corrected, latest first.


async def profile_of(db: Connection, channel: Channel, person: Person) -> Profile:
    told = await _latest(db, channel, person, ("fact",))
    return Profile(preferences=await preferences_of(db, channel, person), facts=told)


async def latest_events(db: Connection, channel: Channel, person: Person) -> tuple[Memory, ...]:
    """What they asked, decided, saved and concluded in this channel, latest first."""
    return await _latest(db, channel, person, ("event", "conclusion"))


async def _latest(
    db: Connection, channel: Channel, person: Person, kinds: Sequence[Kind]
) -> tuple[Memory, ...]:
    found = await rows(
        db,
        "SELECT * FROM memories WHERE author = %s AND channel_id = %s AND kind = ANY (%s)"
        " AND superseded_by IS NULL ORDER BY said_at DESC, id DESC LIMIT %s",
        [person.key, channel.id, list(kinds), _LATEST],
    )
    return tuple(map(memory_from, found))
