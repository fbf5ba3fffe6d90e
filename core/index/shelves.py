"""Who sees what. Every read of the index is limited to the shelves that `visible` gives."""

from dataclasses import dataclass

from core.chat.scope import Channel
from core.store.database import Connection, first, one, rows

WORKSPACE = "workspace"


@dataclass(frozen=True, slots=True)
class Audience:
    """Who sees an entry besides the channel that owns it."""

    workspace: bool = False
    channels: frozenset[int] = frozenset()

    def __or__(self, other: "Audience") -> "Audience":
        return Audience(self.workspace or other.workspace, self.channels | other.channels)

    def __bool__(self) -> bool:
        return self.workspace or bool(self.channels)


async def shelf_for(db: Connection, channel_id: int, kind: str, audience: Audience) -> int:
    key = (channel_id, kind, audience.workspace, sorted(audience.channels))
    find = (
        "SELECT id FROM shelves"
        " WHERE (channel_id, kind, to_workspace, to_channels) = (%s, %s, %s, %s::bigint[])"
    )
    if shelf := await first(db, find, key):
        return int(shelf["id"])
    await db.execute(
        "INSERT INTO shelves (channel_id, kind, to_workspace, to_channels)"
        " VALUES (%s, %s, %s, %s) ON CONFLICT DO NOTHING",
        key,
    )
    return int((await one(db, find, key))["id"])


async def audience_of(db: Connection, shelf_id: int) -> Audience:
    row = await one(db, "SELECT to_workspace, to_channels FROM shelves WHERE id = %s", [shelf_id])
    return Audience(row["to_workspace"], frozenset(row["to_channels"]))


async def audience_names(db: Connection, audience: Audience) -> tuple[str, ...]:
    found = await rows(
        db,
        "SELECT '#' || coalesce(nullif(name, ''), ref) AS name FROM channels"
        " WHERE id = ANY (%s::bigint[]) ORDER BY 1",
        [list(audience.channels)],
    )
    return (WORKSPACE,) * audience.workspace + tuple(row["name"] for row in found)


async def visible(db: Connection, channel: Channel, kind: str) -> list[int]:
    found = await rows(
        db,
        """
        SELECT shelves.id FROM shelves JOIN channels owner ON owner.id = channel_id
        WHERE kind = %(kind)s AND owner.workspace = %(workspace)s AND (
            channel_id = %(id)s OR %(id)s = ANY (to_channels) OR (to_workspace AND NOT %(outsiders)s))
        """,
        {
            "kind": kind,
            "id": channel.id,
            "workspace": channel.workspace,
            "outsiders": channel.outsiders,
        },
    )
    return [row["id"] for row in found]
