"""What each release left behind opens in today's code, and carries on."""

import hashlib
import json
from contextlib import AsyncExitStack
from copy import deepcopy

import pytest

from tests.bot.backups.operating import sql
from tests.features.research.world import MEMORY, PRICE, QUESTION, Researcher, Web, step_of
from tests.knowledge.memory.looking import holding
from tests.machine import ROOT
from tests.news import FOOTBALL, items
from tests.standins.model import ModelServer
from tests.standins.slack.server import Slack
from tests.standins.smtp import MailServer
from tests.standins.web import Site, rss
from tests.stories.on_slack import SlackTeam
from tests.stories.team import Seen
from tests.upgrade.kept import KEPT, load, move_to_today, remembered

RELEASES = sorted(folder.name for folder in KEPT.iterdir())
DATABASES = sorted(str(file.relative_to(KEPT)) for file in KEPT.glob("*/database.*"))


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_migration_never_changes(release):
    lines = (KEPT / release / "migrations.sha256").read_text().splitlines()
    released = {name: digest for digest, name in map(str.split, lines)}
    today = {
        file.name: hashlib.sha256(file.read_bytes()).hexdigest()
        for file in (ROOT / "migrations").glob("*.sql")
    }

    # A new one among the old would run in another order after an upgrade than in a new database.
    assert {name: today[name] for name in today if name <= max(released)} == released


@pytest.mark.parametrize("kept", DATABASES)
async def test_what_a_release_left_behind_carries_on(kept, new_database):
    outside = json.loads((KEPT / kept).with_name("outside.json").read_text())
    url = new_database()
    await load(KEPT / kept, url)
    async with AsyncExitStack() as stack:
        slack, site, mail, model = [
            await stack.enter_async_context(each)
            for each in (Slack(), Site(), MailServer(), ModelServer(otherwise=Researcher()))
        ]
        web = Web(site)
        site.serve("/feed", rss(items(FOOTBALL, host=f"127.0.0.1:{site.port}")))
        move_to_today(url, outside, site)
        team = remembered(SlackTeam(url, slack), outside)
        old = team.messages
        stack.push_async_callback(team.stop)
        await team.start(
            **mail.settings(),
            SEARXNG_URL=site.url(),
            OPENAI_BASE_URL=model.url,
            INSIGHTGAP_MODEL="small",
            INSIGHTGAP_EMBEDDING_MODEL="word-counts",
            INSIGHTGAP_EMBEDDING_URL=model.url,
        )
        await team.settle()

        await the_run_has_finished(team, web, model)
        await team.restart(OPENAI_BASE_URL="", INSIGHTGAP_MODEL="")
        await knowledge_is_found(team, model)
        await old_buttons_work(team, old, mail)
        await routines_go_on(team, url)
        if outside["has_watch"]:
            await the_watch_and_the_conflict_live(team, old)


@pytest.mark.parametrize("kept", [each for each in DATABASES if each.startswith("0.2.0")])
async def test_what_a_release_made_from_a_document_is_withdrawn_with_it(kept, new_database):
    outside = json.loads((KEPT / kept).with_name("outside.json").read_text())
    url = new_database()
    await load(KEPT / kept, url)
    async with Slack() as slack, Site() as site, AsyncExitStack() as stack:
        Web(site)
        move_to_today(url, outside, site)
        team = remembered(SlackTeam(url, slack), outside)
        stack.push_async_callback(team.stop)
        await team.start(SEARXNG_URL=site.url())
        await team.settle()
        card, verdict = team.messages.offering("Not a conflict"), team.messages.offering("Sources")
        watching = team.messages.one("Watching")
        assert {"citations", "comparisons", "watches"} <= await holding(team.bot, "180 days")

        await team.command("ana", "docs remove retention.md")

        assert "withdrawn" in verdict.text and "watch has ended" in watching.text
        assert "Not a conflict" not in card.buttons and not team.messages.containing("180 days")
        assert not await holding(team.bot, "180 days")


async def the_run_has_finished(team, web, model):
    report = team.messages.offering("Markdown")
    (markdown,) = (await team.press("mia", report, "Markdown"))[-1].files.values()
    assert MEMORY in markdown.decode() and PRICE in markdown.decode()  # from before, and after
    assert "aspects" not in map(step_of, model.requests)
    assert "kestrel memory" not in web.queries
    assert not any("Cancel" in seen.buttons for seen in team.messages.containing(QUESTION))


async def knowledge_is_found(team, model):
    found = await team.bot.run("docs search how long we keep audit logs", channel=team.key)
    assert "We keep audit logs for 180 days." in found["hits"][0]["quote"]
    assert found["notes"] == []  # by the vectors too
    assert not any("Retention" in text for texts in model.embedded for text in texts)  # nor anew
    assert "30" in (await team.command("mia", "docs search 東京")).text
    assert "Our launch is in Lisbon." in (await team.command("mia", "recall the launch")).text


async def old_buttons_work(team, old, mail):
    card, request = old.cards[0], old.offering("Approve")
    await team.press("mia", card, "Save")
    assert "Saved by mia" in card.text

    stale = Seen(deepcopy(request.post), team)  # as on a phone that has not caught up
    assert not mail.received
    await team.press("ana", request, "Approve")
    await team.press("ana", stale, "Approve")
    assert [each.recipients for each in mail.received] == [["vendor@example.org"]]
    assert "It ran." in request.text


async def routines_go_on(team, url):
    assert "prices" in (await team.command("mia", "skills")).text
    assert PRICE in (await team.command("mia", "skills run prices Kestrel")).text

    sql(url, "UPDATE schedules SET next_at = now()")
    await team.expect(next(iter(FOOTBALL)))


async def the_watch_and_the_conflict_live(team, old):
    card = old.offering("Not a conflict")
    await team.press("ana", card, "Not a conflict")
    assert "Not a conflict" not in card.buttons

    policy = {"policy.md": b"We keep audit logs for 30 days."}
    await team.mention("ana", "docs add", files=policy)
    await team.expect("We keep audit logs for 30 days.")
