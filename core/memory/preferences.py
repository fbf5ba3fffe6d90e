"""How a person likes to be answered. That follows them to every channel of the workspace."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass

from core.chat.scope import Channel, Person
from core.memory.records import mend_history
from core.store.database import Connection, rows

_LENGTHS = {"short": "Keep it short.", "long": "Answer at length, with the details."}
_LEVELS = {
    "beginner": "The reader is a beginner: use plain words and explain terms.",
    "intermediate": "The reader knows the basics.",
    "expert": "The reader is an expert: leave out the basics.",
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Preferences:
    """All values come from closed lists, so they may stand in a model's instructions."""

    language: str | None = None  # in English, such as "German"
    length: str | None = None  # short, medium or long
    level: str | None = None  # beginner, intermediate or expert
    zone: str | None = None  # such as "Europe/Berlin"

    @property
    def stated(self) -> dict[str, str]:
        return {name: value for name, value in asdict(self).items() if value}

    @property
    def instructions(self) -> str:
        """For a model that writes to this person. Empty when there is nothing to say."""
        language = self.language and f"Write in {self.language}, whatever else is said of language."
        lines = (language, _LENGTHS.get(self.length or ""), _LEVELS.get(self.level or ""))
        return " ".join(filter(None, lines))


async def preferences_of(db: Connection, channel: Channel, person: Person) -> Preferences:
    query = "SELECT name, value FROM preferences WHERE workspace = %s AND author = %s"
    found = await rows(db, query, [channel.workspace, person.key])
    return Preferences(**{row["name"]: row["value"] for row in found})


async def style_for(db: Connection, channel: Channel, person: Person) -> str:
    return (await preferences_of(db, channel, person)).instructions


async def zone_of(db: Connection, channel: Channel, person: Person) -> str | None:
    """The one that they stated, or else the one that the platform has."""
    return (await preferences_of(db, channel, person)).zone or person.zone


async def set_preferences(
    db: Connection,
    channel: Channel,
    person: Person,
    values: Mapping[str, str | None],
    memory_id: int | None = None,
) -> None:
    """None clears one. The words that stated the former value become history, or go."""
    for name, value in values.items():
        key = [channel.workspace, person.key, name]
        former = await rows(
            db,
            "DELETE FROM preferences WHERE (workspace, author, name) = (%s, %s, %s)"
            " RETURNING memory_id",
            key,
        )
        if value:
            query = "INSERT INTO preferences VALUES (%s, %s, %s, %s, %s)"
            await db.execute(query, [*key, value, memory_id])
        for row in former:
            await _retire(db, row["memory_id"], memory_id)


async def _retire(db: Connection, old: int | None, new: int | None) -> None:
    if old is None or old == new:
        return
    if await rows(db, "SELECT FROM preferences WHERE memory_id = %s", [old]):
        return
    if new:
        await db.execute("UPDATE memories SET superseded_by = %s WHERE id = %s", [new, old])
    else:
        await mend_history(db, [old])
        await db.execute("DELETE FROM memories WHERE id = %s", [old])
