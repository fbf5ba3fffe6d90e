"""A story that takes `team` runs on all three platforms, and one that takes `crowd` on those that
have several people."""

from contextlib import AsyncExitStack, asynccontextmanager

import pytest

from tests.news import DATABASES, GARDENS, items
from tests.standins.discord.service import Discord
from tests.standins.slack.server import Slack
from tests.standins.web import rss
from tests.stories.in_terminal import TerminalTeam
from tests.stories.on_discord import DiscordTeam
from tests.stories.on_slack import SlackTeam


@asynccontextmanager
async def team_on(platform, database_url, folder, **settings):
    async with AsyncExitStack() as stack:
        if platform == "slack":
            team = SlackTeam(database_url, await stack.enter_async_context(Slack()))
        elif platform == "discord":
            team = DiscordTeam(database_url, await stack.enter_async_context(Discord()))
        else:
            team = TerminalTeam(database_url, folder)
        stack.push_async_callback(team.stop)
        await team.start(**settings)
        await team.add("ana", "admin")
        yield team


@pytest.fixture(params=["slack", "discord", "terminal"])
async def team(request, database_url, tmp_path):
    async with team_on(request.param, database_url, tmp_path) as team:
        yield team


@pytest.fixture(params=["slack", "discord"])
async def crowd(request, database_url, tmp_path):
    """Beside ana it has mia, a manager, and ben, who is only a member."""
    async with team_on(request.param, database_url, tmp_path) as team:
        await team.add("mia", "manager")
        await team.add("ben", "member")
        yield team


@pytest.fixture
def feed(site):
    """Six stories on databases and four on gardens."""
    return site.serve("/feed", rss(items(DATABASES, GARDENS, host=f"127.0.0.1:{site.port}")))
