import pytest

from tests.agent.conftest import bot, mail, model, plain_bot, settings, web, without_model
from tests.stories.conftest import team_on

__all__ = ["bot", "mail", "model", "plain_bot", "settings", "web", "without_model"]


@pytest.fixture
def site(web):
    return web.site


@pytest.fixture
async def team(database_url, tmp_path, without_model):
    """On Slack. Ana is an admin, and ben only a member."""
    settings = {**without_model, "INSIGHTGAP_REQUESTS_PER_MINUTE": "1000"}
    async with team_on("slack", database_url, tmp_path, **settings) as team:
        await team.add("ben", "member")
        yield team
