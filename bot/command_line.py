"""The command table, and reading it from the command line. Nothing here imports anything slow."""

import shlex
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace

from core.agent.commands import MAIL
from core.base.chat.commands import Command, Parameter
from core.base.chat.grammar import Call, commands_called, parse_argv, parse_line, spelled, usage
from core.base.errors import Problem
from core.features.actions import commands as actions
from core.features.admin import commands as admin
from core.features.answers import commands as answers
from core.features.artifacts import commands as artifacts
from core.features.contradictions import commands as contradictions
from core.features.digest import commands as digest
from core.features.gaps import commands as gaps
from core.features.home import commands as home
from core.features.research import commands as research
from core.features.roadmaps import commands as roadmaps
from core.features.skills import commands as skills
from core.features.watches import commands as watches
from core.knowledge.documents import commands as documents
from core.knowledge.history import commands as history
from core.knowledge.memory import commands as memory

SECTIONS = {
    "Digests": digest.COMMANDS,
    "Documents": (*answers.COMMANDS, *documents.COMMANDS, *contradictions.COMMANDS),
    "Gaps": gaps.COMMANDS,
    "Research": research.COMMANDS,
    "Watches": watches.COMMANDS,
    "Artifacts and the web": (*artifacts.COMMANDS, admin.WEB),
    "Learning": roadmaps.COMMANDS,
    "Skills": skills.COMMANDS,
    "Home": home.COMMANDS,
    "Memory": (*memory.COMMANDS, *history.COMMANDS),
    "Runs": admin.RUN_COMMANDS,
    "Tools": actions.TOOL_COMMANDS,
    "Actions and approvals": (*actions.APPROVAL_COMMANDS, MAIL),
    "People and costs": (*admin.MODEL_COMMANDS, *admin.PEOPLE_COMMANDS),
}
# The module whose `feature(services)` handles them. It is imported when one of them is first needed.
FEATURES: dict[str, Sequence[Command]] = {
    "core.features.digest.feature": digest.COMMANDS,
    "core.features.answers.feature": answers.COMMANDS,
    "core.knowledge.documents.feature": documents.COMMANDS,
    "core.features.gaps.feature": gaps.COMMANDS,
    "core.features.research.feature": research.COMMANDS,
    "core.features.watches.feature": watches.COMMANDS,
    "core.features.roadmaps.feature": roadmaps.COMMANDS,
    "core.features.skills.feature": skills.COMMANDS,
    "core.features.home.feature": home.COMMANDS,
    "core.features.admin.runs": admin.RUN_COMMANDS,
    "core.knowledge.memory.feature": memory.COMMANDS,
    "core.knowledge.history.feature": history.COMMANDS,
    "core.features.artifacts.feature": artifacts.COMMANDS,
    "core.features.actions.feature": (*actions.TOOL_COMMANDS, *actions.APPROVAL_COMMANDS),
    "core.features.admin.feature": (admin.WEB, *admin.MODEL_COMMANDS, *admin.PEOPLE_COMMANDS),
    "core.features.corrections": (),
    "core.features.contradictions.feature": contradictions.COMMANDS,
    "core.agent.router": (MAIL,),  # It also takes what is no command.
}
COMMANDS = tuple(command for section in SECTIONS.values() for command in section)

# What only the command line offers.
CHAT = Command(
    name="chat",
    help="Talk to the bot in the terminal. With --json, read one command a line.",
    parameters=(
        Parameter(name="text", help="Say only this, then leave.", kind="text", max_chars=40_000),
    ),
    examples=("chat what changed in our retention policy?",),
)
SERVE = Command(
    name="serve", help="Serve the platforms that have tokens, and do the work.", examples=("serve",)
)
WORKER = Command(
    name="worker", help="Do more of the work beside a running serve.", examples=("worker",)
)
DOCTOR = Command(
    name="doctor", help="Check the set-up, and name the fix for each failure.", examples=("doctor",)
)
MANIFEST = Command(
    name="manifest",
    help="Print the Slack app's manifest, or the Discord invite link.",
    parameters=(
        Parameter(name="platform", help="Slack unless given.", choices=("slack", "discord")),
        Parameter(
            name="url",
            help="For Slack over HTTP: the public address of /slack/events.",
            option=True,
        ),
    ),
    examples=("manifest", "manifest discord"),
)
DB_STOP = Command(name="db stop", help="Stop the embedded database.", examples=("db stop",))
MCP = Command(
    name="mcp",
    help="Serve one channel to another assistant, over MCP on standard input and output.",
    examples=("mcp", "mcp --channel slack:T0123:C0456"),
)
BACKUP = Command(
    name="backup",
    help="Write everything to one file. The bot can keep running.",
    parameters=(
        Parameter(name="file", help="Where to write it.", required=True),
        Parameter(name="replace", help="Overwrite the file if it exists.", kind="flag"),
    ),
    examples=("backup insightgap.backup",),
)
RESTORE = Command(
    name="restore",
    help="Load a backup into an empty database.",
    parameters=(
        Parameter(name="file", help="A file that backup wrote.", required=True),
        Parameter(name="replace", help="Erase what the database holds now.", kind="flag"),
    ),
    examples=("restore insightgap.backup",),
)
PROGRAM = (CHAT, SERVE, WORKER, MCP, DOCTOR, MANIFEST, BACKUP, RESTORE, DB_STOP)

OPTIONS = (
    Parameter(name="json", help="Print the result as JSON.", kind="flag"),
    Parameter(
        name="channel",
        help="local unless given. Any other word, slack:TEAM:CHANNEL or discord:GUILD:CHANNEL.",
        option=True,
    ),
)


_ALL = {command.name: command for command in (*COMMANDS, *PROGRAM)}
# The form that an error shows leaves out the options that every command has.
_UNSHOWN = tuple(replace(option, command_line_only=True) for option in OPTIONS)
_WITH_OPTIONS = [replace(c, parameters=c.parameters + _UNSHOWN) for c in _ALL.values()]
_WIDTH = 100


@dataclass(frozen=True, slots=True)
class Invocation:
    call: Call
    channel: str
    as_json: bool


def read_argv(argv: Sequence[str], default_channel: str = "local") -> Invocation:
    call = parse_argv(_WITH_OPTIONS, argv)
    arguments = dict(call.arguments)
    # A script's unset variable must not send its command to the default channel.
    if "channel" not in arguments and {"--channel", "--channel="} & set(_before_dashes(argv)):
        raise Problem("bad_usage", "--channel is empty.", "Name a channel, or leave it out.")
    channel = str(arguments.pop("channel", default_channel))
    as_json = bool(arguments.pop("json", False))
    return Invocation(Call(_ALL[call.command.name], arguments), channel, as_json)


def help_wanted(argv: Sequence[str]) -> str | None:
    """The help that these arguments ask for, if they do."""
    words = _before_dashes(argv)
    if not ({"-h", "--help"} & set(words) or (words[:1] == ["help"] and "--json" not in words)):
        return None
    named = [word for word in words if not word.startswith("-")]
    name = " ".join((named[1:] if named[:1] == ["help"] else named)[:2])
    if not name:
        return _overview()
    return "\n\n".join(map(_explained, commands_called(list(_ALL.values()), name)))


def _before_dashes(argv: Sequence[str]) -> Sequence[str]:
    """After `--`, nothing is an option."""
    return argv[: argv.index("--")] if "--" in argv else argv


def _overview() -> str:
    sections = {**SECTIONS, "Running it": PROGRAM}
    return "\n\n".join(
        [
            "insightgap finds what your team does not know yet, and proves it.",
            "Usage: insightgap [COMMAND] [--json] [--channel ID]\n"
            "With no command it serves the platforms that have tokens, or else opens a chat here.",
            *(
                f"{title}\n{_table([(c.name, c.help) for c in some])}"
                for title, some in sections.items()
            ),
            "For a command's options and examples: insightgap COMMAND --help",
        ]
    )


def _explained(command: Command) -> str:
    rows = [(spelled(parameter), parameter.help) for parameter in command.parameters + OPTIONS]
    examples = "".join(f"\n  insightgap {_for_a_shell(example)}" for example in command.examples)
    parts = [f"Usage: insightgap {usage(command)}", command.help, _table(rows)]
    return "\n\n".join([*parts, f"Examples{examples}"])


def _for_a_shell(example: str) -> str:
    """Examples are written for chat, where text needs no quotes."""
    call = parse_line(_WITH_OPTIONS, example)
    for parameter in call.command.parameters:
        if parameter.kind == "text" and (text := str(call.arguments.get(parameter.name, ""))):
            before, _, after = example.rpartition(f" {text}")
            example = f"{before} {shlex.quote(text)}{after}" if before else example
    return example


def _table(rows: Sequence[tuple[str, str]]) -> str:
    width = max(14, *(len(name) + 2 for name, _ in rows))
    return "\n".join(
        textwrap.fill(f"  {name:{width}}{meaning}", _WIDTH, subsequent_indent=" " * (width + 2))
        for name, meaning in rows
    )
