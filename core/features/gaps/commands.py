"""The commands for gaps and help channels."""

from core.base.chat.commands import Command, Parameter
from core.base.chat.events import Role

GAPS = Command(
    name="gaps",
    help="List what people asked here and nothing answered, the most asked first.",
    examples=("gaps",),
    slow=True,
)
DISMISS = Command(
    name="gaps dismiss",
    help="Take a gap off the list, until someone asks it again.",
    parameters=(
        Parameter(name="id", help="Its number.", kind="number", required=True, maximum=10**15),
    ),
    examples=("gaps dismiss 3",),
    role=Role.MANAGER,
    overwrites=True,
)
HELPDESK = Command(
    name="helpdesk",
    help="Make this a help channel, where I answer questions that do not mention me.",
    parameters=(
        Parameter(name="state", help="For managers.", choices=("on", "off"), overwrites=True),
    ),
    examples=("helpdesk", "helpdesk on"),
    slow=True,
)

COMMANDS = (GAPS, DISMISS, HELPDESK)
