"""Channels, which own sources, votes and documents, the people who act in them, and who reads."""

import re
from dataclasses import asdict, dataclass, fields
from typing import ClassVar, LiteralString

from core.base.chat.events import Role, Room
from core.base.errors import Problem
from core.base.store.database import Connection, Row, first, one, rows
from core.base.text.plain import one_line, shorten

LOCAL = "local"

_REAL = re.compile(r"(slack|discord):([\w-]{1,40}):([\w-]{1,40})")
_LOCAL_NAME = re.compile(r"[\w.-]{1,80}")


@dataclass(frozen=True, slots=True, kw_only=True)
class Audience:
    """Who will read a reply. It gives the scope of every read of what can be shared."""

    channel_id: int
    workspace: str
    outsiders: bool
    across: tuple[int, ...] = ()

    # A condition on a row with `channel_id`, `to_channels` and `to_workspace`. Bind `scope` with it.
    # Work that began before outsiders joined loses what is the workspace's at its next read.
    SEES: ClassVar[LiteralString] = """(channel_id = ANY (%(readers)s::bigint[]) OR (
        (%(readers)s::bigint[] && to_channels OR to_workspace AND NOT %(reader_outsiders)s
            AND (SELECT outsiders_since IS NULL FROM channels WHERE id = %(reader)s))
        AND channel_id IN (SELECT id FROM channels WHERE workspace = %(reader_workspace)s)))"""

    @property
    def scope(self) -> dict[str, object]:
        return {
            "reader": self.channel_id,
            "readers": [self.channel_id, *self.across],
            "reader_workspace": self.workspace,
            "reader_outsiders": self.outsiders,
        }


@dataclass(frozen=True, slots=True, kw_only=True)
class Channel:
    id: int  # What every scoped row refers to.
    key: str  # "slack:TEAM:CHANNEL", "discord:GUILD:CHANNEL" or a local name
    platform: str
    workspace: str  # "slack:TEAM", "discord:GUILD" or "local"
    name: str
    direct: bool
    outsiders: bool
    open_to_all: bool
    # For one request in a DM: the channels that its person is in, whose knowledge it sees too.
    across: tuple[int, ...] = ()

    @property
    def ref(self) -> str:
        """The platform's own id for it."""
        return self.key.rpartition(":")[2]

    @property
    def audience(self) -> Audience:
        return Audience(
            channel_id=self.id,
            workspace=self.workspace,
            outsiders=self.outsiders,
            across=self.across,
        )


@dataclass(frozen=True, slots=True, kw_only=True)
class Person:
    key: str  # "PLATFORM:USER", which is what `author` columns hold
    name: str
    role: Role
    zone: str | None = None
    operator: bool = False  # At the command line: no personal limits, and may name local files.

    @property
    def user(self) -> str:
        return self.key.partition(":")[2]


def channel_from(row: Row) -> Channel:
    stored = (field.name for field in fields(Channel) if field.name != "across")
    return Channel(**{name: row[name] for name in stored})


def key_of(platform: str, workspace: str, ref: str) -> str:
    return ref if platform == LOCAL else f"{platform}:{workspace}:{ref}"


async def open_channel(db: Connection, platform: str, workspace: str, ref: str) -> Channel:
    key = key_of(platform, workspace, ref)
    if row := await first(db, "SELECT * FROM channels WHERE key = %s", [key]):
        return channel_from(row)
    local = platform == LOCAL
    await db.execute(
        """
        WITH new AS (
            INSERT INTO channels (key, platform, workspace, ref, name, outsiders)
            VALUES (%s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING RETURNING id)
        INSERT INTO senders (channel_id) SELECT id FROM new
        """,
        # Until the platform says otherwise, assume that outsiders can read along.
        [key, platform, LOCAL if local else f"{platform}:{workspace}", ref, ref * local, not local],
    )
    return channel_from(await one(db, "SELECT * FROM channels WHERE key = %s", [key]))


async def named_channel(db: Connection, written: str) -> Channel:
    """The channel that --channel names."""
    return await open_channel(db, *parse_channel(written))


def parse_channel(written: str) -> tuple[str, str, str]:
    """Its platform, its workspace and its own id there."""
    if real := _REAL.fullmatch(written):
        return real[1], real[2], real[3]
    if _LOCAL_NAME.fullmatch(written):
        return LOCAL, LOCAL, written
    raise Problem(
        "bad_channel",
        f"“{shorten(written, 80)}” does not name a channel.",
        "Use a plain word of up to 80 characters, slack:TEAM:CHANNEL or discord:GUILD:CHANNEL.",
    )


async def channel_by_id(db: Connection, channel_id: int) -> Channel:
    return channel_from(await one(db, "SELECT * FROM channels WHERE id = %s", [channel_id]))


async def channels_called(db: Connection, here: Channel, written: str) -> list[Channel]:
    """By id or by name, in the same workspace. People name them through `People.find_channel`."""
    name = written.removeprefix("#")
    if here.platform == LOCAL and _LOCAL_NAME.fullmatch(name):
        return [await named_channel(db, name)]
    found = await rows(
        db,
        "SELECT * FROM channels WHERE workspace = %s AND NOT direct AND moved_to IS NULL"
        " AND %s IN (key, ref, name)",
        [here.workspace, name],
    )
    return [channel_from(row) for row in found]


async def record_room(db: Connection, channel: Channel, room: Room) -> Channel:
    row = await one(
        db,
        """
        UPDATE channels SET name = %(name)s, direct = %(direct)s, outsiders = %(outsiders)s,
            open_to_all = %(open_to_all)s, private = %(private)s, checked_at = now(),
            closed = CASE WHEN moved_to IS NOT NULL THEN closed END,
            outsiders_since = CASE WHEN %(outsiders)s THEN coalesce(
                outsiders_since, CASE WHEN outsiders THEN 'epoch' ELSE clock_timestamp() END) END
        WHERE id = %(id)s RETURNING *
        """,
        asdict(room) | {"name": one_line(room.name), "id": channel.id},
    )
    return channel_from(row)
