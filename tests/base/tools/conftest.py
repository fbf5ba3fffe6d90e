import pytest

from core.base.chat.channels import Person, named_channel
from core.base.chat.events import Role
from core.base.tools.tool import Approved, Call, Caller
from core.features.actions import toolbox
from tests.standins.smtp import MailServer


class Desk:
    """Calls tools as `do` and the agent would. `run` and `read` are the command line."""

    def __init__(self, bot):
        self.bot, self.run, self.read, self.services = bot, bot.run, bot.read, bot.wired
        self.outside = bot.wired.outside

    async def caller(self, channel="local", role=Role.MANAGER, **more):
        async with self.bot.database.connection() as db:
            channel = await named_channel(db, channel)
        return Caller(channel=channel, person=Person(key="slack:U1", name="Ana", role=role), **more)

    async def check(self, name, arguments, **who):
        return await toolbox.check(self.services, await self.caller(**who), name, arguments)

    async def execute(self, call, *, approve=False, key="k", **who):
        approved = Approved(id="7", hash=call.hash, by=("slack:U2",)) if approve else None
        return await toolbox.execute(
            self.services, await self.caller(**who), call, key=key, approved=approved
        )

    async def do(self, name, arguments, *, approve=False, key="k", **who):
        call = await self.check(name, arguments, **who)
        if not isinstance(call, Call):
            return call
        return await self.execute(call, approve=approve, key=key, **who)


@pytest.fixture
async def mail():
    async with MailServer() as mail:
        yield mail


@pytest.fixture
def open_desk(start_bot, site):
    async def opened(**settings):
        quiet = {"INSIGHTGAP_EMBEDDING_MODEL": "off", "SEARXNG_URL": site.url()}
        return Desk(await start_bot(**{**quiet, **settings}))

    return opened


@pytest.fixture
async def desk(open_desk, mail):
    return await open_desk(**mail.settings())
