"""The commands that look across channels."""

from core.base.chat.commands import Command, Parameter
from core.base.chat.events import Role

HOME = Command(
    name="home",
    help="See your approvals, runs, saved cards, roadmaps and more, from all your channels.",
    parameters=(
        Parameter(name="section", help="One part of it, such as runs."),
        Parameter(name="page", help="The page of that section.", kind="number", option=True),
    ),
    examples=("home", "home saved --page 2"),
)

SHARED = Command(
    name="shared",
    help="List the documents, memories and skills that others share with this channel, by owner.",
    parameters=(Parameter(name="containing", help="Only those with this word in them."),),
    examples=("shared", "shared handbook"),
    role=Role.ADMIN,
)
SHARED_REMOVE = Command(
    name="shared remove",
    help="Erase something that another channel or DM shares with this channel.",
    parameters=(
        Parameter(
            name="name",
            help="Its id or name, or the link, folder or ZIP file that documents came in.",
            kind="text",
            required=True,
            max_chars=4000,
        ),
    ),
    examples=("shared remove document:12",),
    role=Role.ADMIN,
    slow=True,
    overwrites=True,
)

COMMANDS = (HOME, SHARED, SHARED_REMOVE)
