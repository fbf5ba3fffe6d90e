"""What has been written in a channel, as its platform gives it back."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, Protocol

# The code of the Problem which says that some in a channel may not read its earlier messages.
HIDDEN_PAST = "hidden_past"
# And of the one which says that only messages that mention the bot come with their words.
MISSING_INTENT = "missing_intent"


@dataclass(frozen=True, slots=True, kw_only=True)
class Posted:
    """A message as the platform has it now, whoever it was meant for."""

    ref: str
    thread: str | None  # None outside threads, and for the message that one began with.
    user: str
    name: str
    by: Literal["person", "app", "bot"]  # The bot is this one. Any other is an app.
    to_bot: bool  # It mentions the bot.
    text: str
    at: datetime
    changed_at: datetime
    url: str


# Gives a message that a listener heard of, or None if it is gone. It may ask the platform.
Reread = Callable[[], Awaitable[Posted | None]]


@dataclass(frozen=True, slots=True, kw_only=True)
class MessagePage:
    messages: tuple[Posted, ...] = ()  # In any order. One may come on several pages.
    threads: Mapping[str, datetime] = field(default_factory=dict)  # When each was last written in.
    cursor: str = ""  # For the next page, even hours later. Empty after the last.


class Transcript(Protocol):
    """Every method raises Problem when the platform does not say."""

    async def check(self, reader: str | None = None) -> None:
        """Raises if pages would come back empty, or its past is kept from `reader` or others in it."""

    async def own_thread(self) -> str | None:
        """The channel's ref if it is itself a thread, as a private one on Discord is."""

    async def page(self, thread: str | None, since: datetime | None, cursor: str) -> MessagePage:
        """Of a thread with its first message, or else of the channel with its public threads."""

    async def message(self, thread: str | None, ref: str) -> Posted | None: ...

    async def link(self, thread: str | None, ref: str) -> str: ...

    async def mark(self, thread: str | None, ref: str, *, shown: bool) -> None:
        """Add or remove the reaction which says that the bot is at work. Safe to repeat."""
