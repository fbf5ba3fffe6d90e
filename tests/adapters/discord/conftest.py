import asyncio
from contextlib import AsyncExitStack
from datetime import UTC, datetime

import pytest

from adapters.discord.listener import DiscordListener
from adapters.discord.platform import DiscordPlatform
from core.base.chat.commands import Command, Parameter
from core.base.chat.events import Pressed
from core.base.errors import Problem
from tests.standins.discord.service import Discord

COMMANDS = (
    Command(name="sources", help="List the sources."),
    Command(
        name="digest",
        help="Post a digest.",
        parameters=(
            Parameter(name="size", help="How many.", kind="number", option=True, maximum=20),
            Parameter(name="preview", help="Only look.", kind="flag"),
            Parameter(name="sources", help="Which.", kind="words", suggest="sources"),
        ),
    ),
    Command(
        name="role",
        help="Give a role.",
        parameters=(
            Parameter(name="note", help="Why.", kind="text", option=True, max_chars=50_000),
            Parameter(name="person", help="Who.", kind="person", required=True),
            Parameter(name="role", help="Which.", required=True, choices=("admin", "member")),
        ),
    ),
    Command(name="docs", help="Show the library."),
    Command(name="docs add", help="Add documents.", takes_files=True),
    Command(
        name="verify",
        help="Check a claim.",
        parameters=(Parameter(name="claim", help="What.", kind="text"),),
        takes_files=True,
        shortcut="Verify this",
    ),
)


class RecordingReception:
    def __init__(self):
        self.commands = COMMANDS
        self.events, self.deleted, self.forms, self.unserved = [], [], {}, set()
        self.suggestions = []
        self.failures_left = 0
        self.delays = []

    async def serves(self, platform, workspace):
        return workspace not in self.unserved

    async def receive(self, event):
        if self.failures_left:
            self.failures_left -= 1
            raise ConnectionError("Postgres is restarting")
        if event.workspace in self.unserved:
            raise Problem("not_served", "This workspace is not served.", "Ask the operator.")
        if self.delays:
            await asyncio.sleep(self.delays.pop(0))
        pressed = isinstance(event.body, Pressed) and event.body.answers is None
        if pressed and event.body.button in self.forms:
            return self.forms[event.body.button]
        return self.events.append(event)

    async def remembers_since(self):
        return datetime.min.replace(tzinfo=UTC)

    async def message_changed(self, platform, workspace, channel, ref, read=None):
        pass

    async def file_deleted(self, platform, workspace, ref):
        self.deleted.append((workspace, ref))

    async def doubt_files(self, platform):
        pass

    async def suggest(self, platform, workspace, channel, topic, typed):
        return [pair for pair in self.suggestions if topic == "sources" and typed in pair[1]]


@pytest.fixture
async def discord():
    async with Discord() as discord:
        yield discord


@pytest.fixture
def ana(discord):
    return discord.add_user("ana")


@pytest.fixture
def reception():
    return RecordingReception()


@pytest.fixture
async def platform(discord):
    platform = DiscordPlatform(discord.token, discord.api_url)
    yield platform
    await platform.close()


@pytest.fixture
async def listen(discord, platform, reception):
    async with AsyncExitStack() as stack:

        async def listen(**options):
            listener = DiscordListener(
                platform, reception, gateway_url=discord.gateway_url, **options
            )
            stack.push_async_callback(listener.stop)
            await listener.start()
            return listener

        yield listen


@pytest.fixture
def heard(discord, reception):
    """Waits until exactly this many events were handed in, and gives the last."""

    async def heard(number=1):
        await discord.until(lambda: len(reception.events) >= number)
        assert len(reception.events) == number
        return reception.events[-1]

    return heard
