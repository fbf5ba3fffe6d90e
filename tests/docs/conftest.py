import pytest

from tests.docs.world import MORNING, World
from tests.standins.smtp import MailServer
from tests.standins.web import Site


@pytest.fixture
async def mail():
    async with MailServer() as mail:
        yield mail


@pytest.fixture
async def world(monkeypatch, tmp_path, mail):
    monkeypatch.chdir(tmp_path)
    async with Site() as site:
        world = World(site)
        world.settings |= {**mail.settings(), "INSIGHTGAP_EMBEDDING_MODEL": "off"}
        world.report(MORNING)
        monkeypatch.setattr("socket.getaddrinfo", world.resolve)
        yield world


@pytest.fixture
async def bot(start_bot, world):
    return await start_bot(**world.settings)
