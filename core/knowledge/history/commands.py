"""History's commands."""

from core.base.chat.commands import Command
from core.base.chat.events import Role

SHOW = Command(
    name="history",
    help="See whether this channel's messages are searchable, and how many are.",
    examples=("history",),
)
ON = Command(
    name="history on",
    help="Keep this channel's messages, from a year back, and answer from them.",
    role=Role.MANAGER,
    examples=("history on",),
    slow=True,
    overwrites=True,
)
OFF = Command(
    name="history off",
    help="Stop keeping this channel's messages, and erase those that were kept.",
    role=Role.MANAGER,
    examples=("history off",),
    slow=True,
    overwrites=True,
)

COMMANDS = (SHOW, ON, OFF)
