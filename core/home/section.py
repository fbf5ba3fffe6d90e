"""What a section of Home is: one function that lists a person's entries in given channels."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from core.chat.commands import Command
from core.chat.message import Button, Form
from core.chat.scope import Channel, Person
from core.store.database import Connection

MOST_ENTRIES = 200
COMMAND_MARK = "command:"


@dataclass(frozen=True, slots=True)
class Viewer:
    person: Person
    channels: Sequence[Channel]  # Those that they are in at this moment.

    @property
    def scope(self) -> dict[str, object]:
        """The parameters of a section's query."""
        ids = [channel.id for channel in self.channels]
        return {"person": self.person.key, "channels": ids, "most": MOST_ENTRIES}


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    channel_id: int
    id: str
    title: str
    url: str | None = None
    detail: str = ""
    buttons: Sequence[Button] = ()  # At most three. They act in the entry's channel.


@dataclass(frozen=True, slots=True, kw_only=True)
class Section:
    name: str  # As in `home NAME`. Buttons hold it, so it is a stored format.
    title: str
    empty: str  # What to say when there are no entries.
    entries: Callable[[Connection, Viewer], Awaitable[list[Entry]]]


def runs_command(
    label: str, command: Command, *, form: Form | None = None, **arguments: str | bool
) -> Button:
    """An entry's button may name any action or, with this, any command."""
    action = COMMAND_MARK + command.name
    return Button(label=label, action=action, arguments={"given": json.dumps(arguments)}, form=form)
