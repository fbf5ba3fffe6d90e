import pytest

from tests.agent.script import Assistant, kind_of
from tests.features.research.world import Web
from tests.standins.model import ModelServer, prompt_of
from tests.standins.smtp import MailServer
from tests.standins.web import Site
from tests.stories.conftest import team_on


@pytest.fixture
async def web():
    async with Site() as site:
        yield Web(site)


@pytest.fixture
async def mail():
    async with MailServer() as mail:
        yield mail


@pytest.fixture
async def model():
    async with ModelServer(otherwise=Assistant(), router=None) as model:
        model.steps = model.otherwise.steps
        model.asked_for = lambda *kinds: [
            prompt_of(body) for body in model.requests if kind_of(body) in kinds
        ]
        yield model


@pytest.fixture
def without_model(web, mail):
    return {"SEARXNG_URL": web.site.url(), "INSIGHTGAP_EMBEDDING_MODEL": "off", **mail.settings()}


@pytest.fixture
def settings(without_model, model):
    names = {"INSIGHTGAP_MODEL": "big", "INSIGHTGAP_MODEL_FAST": "small"}
    return {**without_model, **names, "OPENAI_BASE_URL": model.url}


@pytest.fixture
async def bot(start_bot, settings):
    return await start_bot(**settings)


@pytest.fixture
async def plain_bot(start_bot, without_model):
    return await start_bot(**without_model)


@pytest.fixture
def add(tmp_path):
    async def added(bot, text, name="specs.md"):
        (tmp_path / name).write_text(text)
        await bot.read(["docs", "add", tmp_path / name])

    return added


@pytest.fixture(params=["slack", "discord"])
async def team(request, database_url, tmp_path, settings):
    """Ana is an admin, mia a manager and ben only a member."""
    async with team_on(request.param, database_url, tmp_path, **settings) as team:
        await team.add("mia", "manager")
        await team.add("ben", "member")
        yield team
