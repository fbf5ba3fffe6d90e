"""The commands that concern the bot itself: help, roles, runs, the web's rules and spending."""

from core.base.chat.commands import Command, Parameter
from core.base.chat.events import Role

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
    overwrites=True,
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
    overwrites=True,
)
UNBLOCK = Command(
    name="unblock",
    help="Lift a block.",
    parameters=(_PERSON,),
    examples=("unblock @ana",),
    role=Role.ADMIN,
)

PEOPLE_COMMANDS = (ROLE, ROLES, BLOCK, UNBLOCK, HELP)


RUNS = Command(
    name="runs", help="List this channel's latest runs, such as research.", examples=("runs",)
)
CANCEL = Command(
    name="cancel",
    help="Stop a run. It keeps what it has.",
    parameters=(Parameter(name="id", help="The run.", required=True, suggest="open_runs"),),
    examples=("cancel 12",),
    overwrites=True,
)
TRACE = Command(
    name="trace",
    help="Attach a page that replays a run step by step.",
    parameters=(Parameter(name="id", help="The run.", required=True, suggest="runs"),),
    examples=("trace 12",),
)

RUN_COMMANDS = (RUNS, CANCEL, TRACE)


WEB = Command(
    name="web",
    help="Show or change whether, and where, this channel may use the web.",
    parameters=(
        Parameter(
            name="change",
            help="Once a domain is allowed, only allowed ones are used. clear drops a domain's rule.",
            choices=("on", "off", "allow", "block", "clear"),
            overwrites=True,
        ),
        Parameter(
            name="domains",
            help="Each also covers its subdomains.",
            kind="words",
            looks_like=r"\w\.\w",
        ),
    ),
    examples=("web", "web off", "web block example.com", "web clear example.com"),
    role=Role.ADMIN,
)


USAGE = Command(
    name="usage",
    help="Show the model tokens that this channel has used, and your daily budget.",
    parameters=(
        Parameter(
            name="days",
            help="How many days to look back (30 by default).",
            kind="number",
            option=True,
            maximum=366,
        ),
    ),
    examples=("usage", "usage --days 7"),
)


def _limit(name: str, help: str, maximum: int, minimum: int = 0) -> Parameter:
    return Parameter(
        name=name,
        help=help,
        kind="number",
        option=True,
        minimum=minimum,
        maximum=maximum,
        overwrites=True,
    )


BUDGET = Command(
    name="budget",
    help="Show this workspace's budgets. An admin may change them.",
    parameters=(
        _limit("run_tokens", "Model tokens for one run.", 10**9),
        _limit("run_minutes", "Minutes of work for one run.", 1440, minimum=1),
        _limit("person_tokens", "Model tokens a day for one person.", 10**10),
        _limit("workspace_tokens", "Model tokens a day for the workspace.", 10**11),
        _limit("digest_percent", "The share of those that is kept for digests.", 100),
        Parameter(
            name="reset", help="Go back to the operator's settings.", kind="flag", overwrites=True
        ),
    ),
    examples=("budget", "budget --run-tokens 100000"),
)

MODEL_COMMANDS = (USAGE, BUDGET)
