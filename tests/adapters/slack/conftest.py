import asyncio

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from adapters.slack.listener import SlackListener
from adapters.slack.platform import SlackPlatform
from adapters.slack.setup import manifest
from core.base.chat.commands import Command, Parameter
from core.base.chat.events import Pressed
from core.base.errors import Problem
from tests.standins.slack.server import Slack

VERIFY = Command(
    name="verify",
    help="Check a claim.",
    parameters=(Parameter(name="claim", help="The claim.", kind="text"),),
    shortcut="Verify",
    slow=True,
)


class Desk:
    """A Reception that keeps what it is handed."""

    commands = (VERIFY,)

    def __init__(self):
        self.received = []
        self.deleted = []
        self.forms = {}
        self.failures = 0
        self.arrived = asyncio.Event()
        self.open = asyncio.Event()
        self.open.set()

    @property
    def events(self):
        """As the inbox keeps them: the first for each key."""
        first = {}
        for event in self.received:
            first.setdefault(event.key, event)
        return list(first.values())

    async def serves(self, platform, workspace):
        return workspace == Slack.team

    async def receive(self, event):
        self.arrived.set()
        await self.open.wait()
        if self.failures:
            self.failures -= 1
            raise ConnectionError("The database is away.")
        if not await self.serves(event.platform, event.workspace):
            raise Problem("not_served", "This workspace is not served.", "Ask the operator.")
        pressed = isinstance(event.body, Pressed) and event.body.answers is None
        if pressed and event.body.button in self.forms:
            return self.forms[event.body.button]
        return self.received.append(event)

    async def message_changed(self, platform, workspace, channel, ref, read=None):
        pass

    async def file_deleted(self, platform, workspace, ref):
        self.deleted.append((platform, workspace, ref))


@pytest.fixture
async def slack(monkeypatch):
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
        monkeypatch.delenv(name, raising=False)
    async with Slack() as slack:
        yield slack


@pytest.fixture
def ana(slack):
    return slack.add_user("Ana")


@pytest.fixture
async def platform(slack):
    platform = SlackPlatform(slack.bot_token, slack.api_url)
    platform.sharing_seconds = 0
    yield platform
    await platform.close()


@pytest.fixture
def desk():
    return Desk()


@pytest.fixture(params=["socket", "http"])
async def listener(request, slack, platform, desk):
    slack.install(manifest(desk.commands))
    by_http = request.param == "http"
    secret = {"signing_secret": slack.signing_secret} if by_http else {"app_token": slack.app_token}
    listener = SlackListener(platform, desk, **secret)
    app = web.Application()
    app.router.add_post("/slack/events", listener.handle)
    async with TestServer(app) as server:
        slack.settings(str(server.make_url("/slack/events")) if by_http else None)
        await listener.start()
        yield listener
        desk.open.set()
        await listener.stop()
