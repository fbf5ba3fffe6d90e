"""The seam between the core and a chat platform, in both directions."""

import asyncio
from collections.abc import (
    AsyncIterable,
    Awaitable,
    Callable,
    Collection,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol, TypeVar

from core.base.chat.commands import Command
from core.base.chat.events import Attachment, Event, Profile, Room
from core.base.chat.message import File, Form, Message
from core.base.chat.transcript import Reread, Transcript
from core.base.errors import Problem, Throttled

T = TypeVar("T")

FILE_POST = "file:"  # How the ref of a post begins that is a file alone, with no words to edit.
PATIENCE_SECONDS = 1.0  # A longer wait for a rate limit is left to the caller.
_PAUSES_SECONDS = (0.1, 0.3)  # before the second and the third try


@dataclass(frozen=True, slots=True, kw_only=True)
class Part:
    """As much of a Message as one platform call can carry."""

    payload: Mapping[str, Any]  # JSON, in the platform's own shape
    files: tuple[File, ...] = ()
    keeps_files: bool = False  # As an edit, it leaves the files that the post has.


@dataclass(frozen=True, slots=True, kw_only=True)
class Destination:
    workspace: str
    channel: str
    thread: str | None = None  # An existing thread.
    under: str | None = None  # With no `thread`: a message whose thread is to be used or started.
    only_for: str | None = None  # A user id. The message is private, by whatever way is open.
    ticket: str | None = None  # From the event being answered. It may have expired.
    as_direct_message: bool = False  # With `only_for`. Unlike the other ways, it can be looked up.


@dataclass(frozen=True, slots=True)
class Group:
    """A Slack user group or a Discord role."""

    id: str
    name: str
    silent: str | None = None  # Why a mention of it would notify nobody, and what to change.


@dataclass(frozen=True, slots=True)
class Roster:
    users: tuple[str, ...] = ()
    unnamed: int = 0  # At most this many more, whom the platform counts but does not name.


class Undeliverable(Problem):
    """The platform refused for good: a deleted thread, a missing permission.

    `reason` is its own word or number for why. With `channel_closed` nothing can be posted in the
    channel: it is archived, or the bot is out.
    """

    def __init__(
        self, cause: str, remedy: str, *, reason: str | int = "", channel_closed: bool = False
    ) -> None:
        super().__init__("undeliverable", cause, remedy)
        self.reason = reason
        self.channel_closed = channel_closed


class TooLong(Exception):
    """The platform refused a part for its size. The message is rendered again, squeezed."""


class Unanswered(Problem):
    """There was no clear answer, so the call may or may not have had its effect."""

    def __init__(self, platform: str, why: str) -> None:
        super().__init__(
            f"{platform.lower()}_unavailable",
            f"{platform} did not answer properly ({why}).",
            f"Try again in a moment. If it goes on, check the network and {platform}'s status page.",
        )
        self.platform, self.why = platform, why


class NotSent(Unanswered):
    """The call certainly had no effect, as when no connection could be made. It is tried again."""


class Unfindable(Exception):
    """The platform has no way to tell whether this part arrived, so it is not sent again."""


class Outlet(Protocol):
    """Where messages are posted.

    No method repeats a call that could post twice. `send`, `find`, `edit` and `delete` raise
    Throttled or one of the errors above. Any other exception from `send` means that the outcome is
    unknown, and `find` is asked before the part is sent again.
    """

    post_interval_seconds: float  # between new public messages in one channel

    def render(self, message: Message, squeeze: int = 0) -> Sequence[Part]:
        """The same input always gives the same parts. Each step of `squeeze` halves their size."""

    async def send(self, to: Destination, part: Part, key: str) -> str:
        """Post and return the message's ref. `key` is at most 25 letters, digits and dashes."""

    async def find(self, to: Destination, part: Part, key: str, since: datetime) -> str | None:
        """The ref of the part that was sent with this key, or None if it is safe to send."""

    async def edit(self, to: Destination, ref: str, part: Part, key: str) -> None: ...

    async def delete(self, to: Destination, ref: str) -> None:
        """A message that is gone already counts as deleted."""


class Platform(Outlet, Protocol):
    """An outlet where people talk to each other. When it does not say, it raises Problem."""

    name: str
    read_interval_seconds: float  # between the pages of an import, leaving room for other reading

    def transcript(self, workspace: str, channel: str) -> Transcript: ...

    async def profile(self, workspace: str, user: str) -> Profile: ...

    async def room(self, workspace: str, channel: str) -> Room:
        """Raises Undeliverable when the bot cannot post there."""

    async def members(self, workspace: str, channel: str) -> Collection[str] | None:
        """The user ids in a channel. None if there are very many, or the platform has no list."""

    async def group(self, workspace: str, written: str) -> Group:
        """By id or by name."""

    async def in_group(self, workspace: str, user: str, group: str) -> bool: ...

    async def others(self, workspace: str, user: str, group: str | None) -> Roster:
        """Who besides this user is in the group or, for None, is a manager.

        Of many managers, the first hundred will do.
        """

    async def channels_of(
        self, workspace: str, user: str, among: Collection[str]
    ) -> Collection[str]:
        """The channels that the person is in now. Those not `among` may be left out."""

    async def download(self, attachment: Attachment, limit_bytes: int) -> bytes: ...

    async def has_guests(self, channel: str) -> bool:
        """Whether someone reads it who was let into only some channels."""

    async def has_file(self, ref: str, places: Collection[str]) -> bool:
        """False only if it was deleted. `places` are the thread and channel where it was given."""


class Reception(Protocol):
    """What a platform's listener asks of the core."""

    @property
    def commands(self) -> Sequence[Command]:
        """Every command that is offered in chat."""

    async def serves(self, platform: str, workspace: str) -> bool:
        """Whether the workspace is served. With none configured, the first one to ask is."""

    async def receive(self, event: Event) -> Form | int | None:
        """Store the event, if it is meant for the bot and is new. Acknowledge only afterwards.

        Raises Problem if the workspace is not served: acknowledge, and show it to the person where
        that can be done privately. After any other exception, do not acknowledge.
        For a message that is to be answered, it gives a number to call `mark` with. A press of a
        button that has a form is not stored: it gives the form, whose submission is to be handed in.
        """

    async def mark(self, number: int) -> None:
        """Show that the bot is at work. It calls the platform, so do not let it hold anything up."""

    async def message_changed(
        self, platform: str, workspace: str, channel: str, ref: str, read: Reread | None = None
    ) -> None:
        """It was written, edited or, with no `read`, deleted. Only a kept history cares."""

    async def remembers_since(self) -> datetime:
        """When the database was made or restored. An older event may have been answered elsewhere."""

    async def file_deleted(self, platform: str, workspace: str, ref: str) -> None:
        """Does nothing unless a file with this Attachment.ref was given to the bot."""

    async def doubt_files(self, platform: str) -> None:
        """Deletions may have gone unheard, so given files are looked for, and histories read again."""

    async def suggest(
        self, platform: str, workspace: str, channel: str, topic: str, typed: str
    ) -> list[tuple[str, str]]:
        """Up to 25 (value, label) pairs for a Parameter whose `suggest` is `topic`."""


# What the platforms' adapters have in common.


@contextmanager
def ignoring(*reasons: str | int) -> Iterator[None]:
    try:
        yield
    except Undeliverable as refusal:
        if refusal.reason not in reasons:
            raise


@contextmanager
def before_posting() -> Iterator[None]:
    """For calls that post nothing, so that a lost answer leaves no message in doubt."""
    try:
        yield
    except Unanswered as error:
        raise NotSent(error.platform, error.why) from error


def require_size(attachment: Attachment, size_bytes: int, limit_bytes: int) -> None:
    if size_bytes > limit_bytes:
        cause = f"{attachment.name} is over the limit of {limit_bytes / 1e6:g} MB."
        raise Problem("too_large", cause, "Split it, or export it without its pictures.")


async def read_within(chunks: AsyncIterable[bytes], file: Attachment, limit_bytes: int) -> bytes:
    """Whatever size the file was said to have."""
    content = bytearray()
    async for chunk in chunks:
        content += chunk
        require_size(file, len(content), limit_bytes)
    return bytes(content)


async def retried(
    attempt: Callable[[], Awaitable[T]],
    *,
    after: type[Exception] | tuple[()],
    pauses_seconds: Sequence[float] = _PAUSES_SECONDS,
    patience_seconds: float = PATIENCE_SECONDS,
) -> T:
    """`after` is the fault that is safe to try again after. A throttled call always is."""
    for pause in pauses_seconds:
        try:
            return await attempt()
        except Throttled as throttled:
            if throttled.retry_after_seconds > patience_seconds:
                raise
            await asyncio.sleep(throttled.retry_after_seconds)
        except after:
            await asyncio.sleep(pause)
    return await attempt()
