"""What people do, as adapters hand it in. Events are stored in the inbox as JSON."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal

Argument = str | int | bool | list[str]

MAX_ATTACHMENT_BYTES = 100_000_000


class Role(IntEnum):
    BLOCKED = 0
    MEMBER = 1
    MANAGER = 2
    ADMIN = 3


@dataclass(frozen=True, slots=True, kw_only=True)
class Profile:
    """What the platform says about a person."""

    name: str
    role: Role
    guest: bool = False  # Guests and outside members are never managers, whatever was granted.
    zone: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Room:
    """What the platform says about a channel."""

    name: str = ""
    direct: bool = False
    outsiders: bool = False  # It has members from outside the workspace.
    open_to_all: bool = False  # Anyone may have joined, as on a Discord server.
    private: bool = False  # Not everyone in the workspace can find it.


@dataclass(frozen=True, slots=True, kw_only=True)
class Attachment:
    name: str
    url: str
    size_bytes: int
    ref: str  # What the platform names when it reports the file's deletion.


@dataclass(frozen=True, slots=True)
class Said:
    """A chat message, as plain text: platform markup is undone and the bot's mention removed."""

    text: str
    addressed: bool  # A mention, a direct message or a direct reply to the bot.
    reply_to: str | None = None
    to_others: bool = False  # It mentions someone else.
    kind: Literal["said"] = "said"


@dataclass(frozen=True, slots=True)
class Typed:
    """A line that is always a command, such as the words after /insightgap."""

    text: str
    kind: Literal["typed"] = "typed"


@dataclass(frozen=True, slots=True)
class Called:
    """A command with its arguments already apart, as from a native slash command or a shortcut.

    A string given for a parameter of kind `words` is split by the command grammar.
    """

    command: str
    arguments: Mapping[str, Argument] = field(default_factory=dict)
    kind: Literal["called"] = "called"


@dataclass(frozen=True, slots=True)
class Pressed:
    """A button was pressed or, with `answers`, its form was submitted."""

    button: str
    answers: Mapping[str, str] | None = None
    kind: Literal["pressed"] = "pressed"


@dataclass(frozen=True, slots=True)
class Invited:
    kind: Literal["invited"] = "invited"


@dataclass(frozen=True, slots=True)
class HomeOpened:
    """The bot's Home tab, on a platform that has one. The event's channel is the person's DM."""

    kind: Literal["home_opened"] = "home_opened"


@dataclass(frozen=True, slots=True)
class FileDeleted:
    ref: str
    kind: Literal["file_deleted"] = "file_deleted"


@dataclass(frozen=True, slots=True)
class RoomChanged:
    """Others may read the channel now. With `new_ref`, the event's channel goes by that id."""

    new_ref: str | None = None
    kind: Literal["room_changed"] = "room_changed"


Notice = FileDeleted | Invited | RoomChanged  # What the platform reports, and nobody asked for.


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    key: str  # Equal for every delivery of the same act, and unique within the platform.
    platform: str
    workspace: str  # The platform's own ids, here and below.
    channel: str  # The channel, DM or private thread that owns the knowledge.
    user: str
    body: Said | Typed | Called | Pressed | Invited | HomeOpened | FileDeleted | RoomChanged
    thread: str | None = None  # Set inside a thread. Equal to the ref of the thread's root message.
    message: str | None = None  # The ref of the message that was written, pressed or picked.
    attachments: tuple[Attachment, ...] = ()
    ticket: str | None = None  # The platform's short-lived way to answer this very act.
    profile: Profile | None = None  # Given where the payload says; otherwise asked for later.
    room: Room | None = None
