"""Erasing one person's words. Each feature contributes an Eraser for its own tables."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import LiteralString

from core.store.database import Connection, Row
from core.store.jobs import Jobs

NOBODY = "forgotten"  # Stands where the key of a person who asked to be forgotten stood.


@dataclass(frozen=True, slots=True, kw_only=True)
class Erasure:
    """Whose words go, from which workspace. All erasers share one transaction."""

    db: Connection
    jobs: Jobs
    workspace: str
    channel_ids: list[int]  # All those of the workspace.
    author: str

    async def run(self, query: str, **more: object) -> list[Row]:
        """The query may use %(author)s, %(channels)s, %(workspace)s and %(nobody)s."""
        given = {"author": self.author, "channels": self.channel_ids, "workspace": self.workspace}
        cursor = await self.db.execute(query, {**given, "nobody": NOBODY, **more})
        return await cursor.fetchall() if cursor.description else []

    async def delete(self, *tables: LiteralString) -> None:
        """The person's rows of tables that have `author` and `channel_id`."""
        for table in tables:
            await self.run(f"DELETE FROM {table} WHERE {THEIRS}")

    async def disown(self, *tables: LiteralString) -> int:
        """For what belongs to the channel: the rows stay, and no longer say whose they were."""
        query = "UPDATE {} SET author = %(nobody)s WHERE " + THEIRS + " RETURNING 1"
        return sum([len(await self.run(query.format(table))) for table in tables])


THEIRS = "author = %(author)s AND channel_id = ANY (%(channels)s)"


@dataclass(frozen=True, slots=True, kw_only=True)
class Eraser:
    tables: tuple[str, ...]  # Those with an `author` that it answers for. A test holds it to that.
    erase: Callable[[Erasure], Awaitable[Sequence[str]]]  # Gives a phrase for each thing that stays.
