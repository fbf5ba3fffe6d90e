"""What an earlier release answered is corrected too."""

import json
from contextlib import AsyncExitStack

from tests.features.research.world import Web
from tests.features.watches.world import after_a_tick
from tests.standins.slack.server import Slack
from tests.standins.web import Site
from tests.stories.on_slack import SlackTeam
from tests.upgrade.kept import KEPT, load, move_to_today, remembered

DATABASE = KEPT / "0.2.0/database.sql.gz"


async def test_a_verdict_of_an_earlier_release_is_corrected(new_database):
    outside = json.loads(DATABASE.with_name("outside.json").read_text())
    await load(DATABASE, url := new_database())
    async with Slack() as slack, Site() as site, AsyncExitStack() as stack:
        Web(site)
        move_to_today(url, outside, site)
        team = remembered(SlackTeam(url, slack), outside)
        stack.push_async_callback(team.stop)
        await team.start(SEARXNG_URL=site.url())
        await after_a_tick(team)
        verdict = team.messages.offering("Sources")
        assert "A source has changed" not in team.messages.text

        newer = {"retention.md": b"# Retention\n\nWe keep audit logs for 400 days.\n"}
        await team.mention("ana", "docs add --replace", files=newer)
        await after_a_tick(team)

        assert "A source has changed" in verdict.text and "180 days" in verdict.text
        assert any("180" in each.text for each in team.messages.containing("400"))
