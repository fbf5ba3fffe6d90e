"""The command table: what the features declare, and what only the command line offers."""

from core.actions.approvals import commands as approvals
from core.actions.tools import commands as tools
from core.artifacts import commands as artifacts
from core.browsing import commands as browsing
from core.chat import builtin
from core.chat.commands import Command, Parameter
from core.feed import commands as feed
from core.home import commands as home
from core.learning import commands as learning
from core.library import commands as library
from core.library.answers import commands as answers
from core.memory import commands as memory
from core.models import commands as models
from core.research import commands as research
from core.runs import commands as runs
from core.skills import commands as skills
from core.watches import commands as watches

SECTIONS = {
    "Digests": feed.COMMANDS,
    "Documents": (*answers.COMMANDS, *library.COMMANDS),
    "Research": research.COMMANDS,
    "Watches": watches.COMMANDS,
    "Artifacts and the web": (*artifacts.COMMANDS, *browsing.COMMANDS),
    "Learning": learning.COMMANDS,
    "Skills": skills.COMMANDS,
    "Home": home.COMMANDS,
    "Memory": memory.COMMANDS,
    "Runs": runs.COMMANDS,
    "Tools": tools.COMMANDS,
    "Actions and approvals": approvals.COMMANDS,
    "People and costs": (*models.COMMANDS, *builtin.COMMANDS),
}
COMMANDS = tuple(command for section in SECTIONS.values() for command in section)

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
