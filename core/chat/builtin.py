"""The commands that belong to no feature."""

from core.chat.commands import Command, Parameter
from core.chat.events import Role

_PERSON = Parameter(
    name="person", help="Who, as a mention or a user id.", kind="person", required=True
)

HELP = Command(
    name="help",
    help="List the commands, or explain one.",
    parameters=(Parameter(name="command", help="The command to explain.", kind="text"),),
    examples=("help digest",),
)
ROLE = Command(
    name="role",
    help="Give a person a role in this workspace.",
    parameters=(
        _PERSON,
        Parameter(
            name="role",
            help="The role. With default, the platform decides again.",
            required=True,
            choices=("admin", "manager", "member", "default"),
        ),
    ),
    examples=("role @ana manager",),
    role=Role.ADMIN,
)
ROLES = Command(
    name="roles",
    help="List the roles and blocks that admins gave.",
    examples=("roles",),
    role=Role.ADMIN,
)
BLOCK = Command(
    name="block",
    help="Stop a person from using the bot.",
    parameters=(_PERSON,),
    examples=("block @ana",),
    role=Role.ADMIN,
)
UNBLOCK = Command(
    name="unblock",
    help="Lift a block.",
    parameters=(_PERSON,),
    examples=("unblock @ana",),
    role=Role.ADMIN,
)

COMMANDS = (ROLE, ROLES, BLOCK, UNBLOCK, HELP)
