import pytest

from tests.features.skills.world import drafting, publish
from tests.standins.smtp import MailServer
from tests.standins.web import Site
from tests.stories.conftest import team_on


@pytest.fixture
async def site():
    async with Site() as site:
        publish(site)
        yield site


@pytest.fixture
async def mail():
    async with MailServer() as mail:
        yield mail


@pytest.fixture
def settings(site, mail):
    return {"SEARXNG_URL": site.url(), "INSIGHTGAP_EMBEDDING_MODEL": "off", **mail.settings()}


@pytest.fixture
async def bot(start_bot, settings):
    return await start_bot(**settings)


@pytest.fixture
def routing_only(routing_only):
    routing_only.otherwise = drafting
    return routing_only


@pytest.fixture
async def chatty(start_bot, settings, routing_only):
    return await start_bot(**settings, **routing_only.settings)


@pytest.fixture
def adopt(bot, tmp_path):
    """Import a skill at the command line and, unless told not to, accept it."""

    async def adopted(content, *, accept=True, channel="local"):
        (tmp_path / "SKILL.md").write_bytes(content)
        (skill,) = (await bot.run(["skill", tmp_path], channel=channel))["skills"]
        if accept:
            await bot.read(["skills", "accept", skill["name"]], channel=channel)
        return skill

    return adopted


@pytest.fixture(params=["slack", "discord"])
async def crowd(request, database_url, tmp_path, settings):
    async with team_on(request.param, database_url, tmp_path, **settings) as team:
        await team.add("mia", "manager")
        await team.add("ben", "member")
        yield team
