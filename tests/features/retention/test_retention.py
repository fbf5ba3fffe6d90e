import asyncio
import re

import pytest

from bot.settings import settings_from
from bot.tick import sweep
from core.base.errors import Problem
from core.base.store.jobs import InlineJobs
from core.features import retention
from core.features.retention import PRUNE
from tests.features.actions.office import sending
from tests.features.research.world import QUESTION, Researcher, Web
from tests.features.retention.ageing import let_pass, table_names
from tests.features.watches.world import CLAIM, LONGER, POLICY, changes, tick
from tests.harness import eventually
from tests.knowledge.documents.looking import sql
from tests.machine import ROOT
from tests.news import DATABASES, FOOTBALL, GARDENS, items, link_of, titles
from tests.standins.model import ModelServer
from tests.standins.smtp import MailServer
from tests.standins.web import rss
from tests.stories.conftest import team_on

OFF = {"INSIGHTGAP_EMBEDDING_MODEL": "off"}
RUNBOOK = {"runbook.md": b"We keep the Zanzibar logs for 180 days.\n"}


@pytest.fixture
async def model():
    async with ModelServer(otherwise=Researcher()) as model:
        yield model


def publish(site, *subjects):
    return site.serve("/feed", rss(items(*subjects, host=f"127.0.0.1:{site.port}")))


async def count(bot, rows):
    return (await sql(bot, f"SELECT count(*) FROM {rows}"))[0]["count"]


async def stored(bot):
    return {row["title"] for row in await sql(bot, "SELECT title FROM items")}


async def later(bot, days):
    await let_pass(bot.database, days=days)
    await tick(bot)


async def later_in_chat(team, days):
    await let_pass(team.bot.database, days=days)
    await eventually(lambda: count(team.bot, "retention WHERE due_at > now()"))
    await team.settle()


async def test_every_table_has_one_decision_in_the_docs(database):
    page = (ROOT / "migrations/retention.md").read_text()
    decided = re.findall(r"`(\w+)`", " ".join(re.findall(r"^\| (`.*?) \|", page, re.MULTILINE)))
    assert sorted(decided) == sorted(await table_names(database))


async def test_after_pruning_old_messages_still_answer_and_can_be_withdrawn(
    database_url, tmp_path, site
):
    Web(site)
    async with (
        MailServer() as mail,
        team_on("slack", database_url, tmp_path, **mail.settings(), SEARXNG_URL=site.url()) as team,
    ):
        bot = team.bot
        await team.add("mia", "manager")
        await team.tell("ana", "remember My desk is in Timbuktu.")
        await team.mention("ana", "docs add", files=RUNBOOK)
        answer = (await team.mention("ana", "ask: how long do we keep logs?")).one("Zanzibar")
        feed = publish(site, DATABASES)
        card, other = (await team.command("ana", f"digest {feed} --size 2")).cards
        await team.command("ana", "approvers --expiry 90d")
        request = (await team.command("mia", sending())).offering("Approve")
        publish(site, FOOTBALL)
        await team.command("ana", "digest")
        await team.restart(INSIGHTGAP_RETENTION_DAYS="31")
        bot, shown = team.bot, team.messages.text
        posts, audit = await count(bot, "outbox"), await count(bot, "audit")

        await later_in_chat(team, days=32)

        assert len(await stored(bot)) == 2 + len(FOOTBALL)
        assert await count(bot, "inbox") == 1 and await count(bot, "outbox") < posts
        # Only the answer stays whole, for the day that a new version of its document marks it.
        others = "outbox WHERE message::text ~ 'Zanzibar|Timbuktu' AND key !~ '^answer:'"
        assert await count(bot, others) == 0
        assert team.messages.text == shown and await count(bot, "audit") == audit

        assert "Timbuktu" in (await team.home("ana")).text
        await team.press("ana", card, "Save")
        await team.reply("mia", other, "ignore")
        assert "Saved by" in card.text and "Ignored by" in other.text
        assert (await team.press("ana", card, "Details")).one("Why this card")
        assert await team.press("ana", card, "Research")
        await team.press("ana", request, "Approve")
        assert len(mail.received) == 1
        await team.command("ana", "docs remove runbook.md")
        assert "Zanzibar" not in answer.text


async def test_a_replay_is_recognised_and_forget_me_reaches_old_forms(database_url, tmp_path):
    async with team_on("slack", database_url, tmp_path) as team:
        await team.command("ana", "setup")
        await let_pass(team.bot.database, days=89)
        await team.mention("ana", "sources")
        await later_in_chat(team, days=2)
        assert await count(team.bot, "inbox") == 1 and await team.replay() == []

        old = "buttons WHERE form IS NOT NULL"
        assert await count(team.bot, old)
        await team.press("ana", (await team.command("ana", "forget me")).one(), "Erase my words")
        assert not await count(team.bot, old)


async def test_only_items_that_nobody_needs_go(start_bot, site, model, monkeypatch):
    monkeypatch.setattr(retention, "BATCH_ROWS", 2)
    bot = await start_bot(INSIGHTGAP_EMBEDDING_MODEL="words", INSIGHTGAP_EMBEDDING_URL=model.url)
    feed = publish(site, DATABASES, FOOTBALL)
    (posted,) = titles(await bot.run(f"digest {feed} --focus vacuum --size 1"))
    ignored = list(DATABASES)[-1]
    await bot.run(f"ignore {link_of(ignored, f'127.0.0.1:{site.port}')}")
    await bot.run(f"digest {feed} --size 1", channel="idle")
    publish(site, FOOTBALL, GARDENS)
    await bot.run("digest --size 4")
    publish(site, FOOTBALL)
    await bot.run("digest")
    everything = await stored(bot)
    with_cards = await sql(bot, "SELECT title FROM items JOIN cards ON item_id = items.id")

    await later(bot, days=89)
    assert await stored(bot) == everything
    await later(bot, days=2)
    assert await stored(bot) == everything  # The idle channel may still ask for more.
    await later(bot, days=280)
    assert await stored(bot) == {row["title"] for row in with_cards} | set(FOOTBALL) < everything
    assert {posted, ignored} <= await stored(bot)
    assert await count(bot, "item_vectors") == len(await stored(bot))
    assert titles(await bot.run("digest")) == []


async def test_news_waits_for_a_rare_digest_and_a_feeds_hiccup_makes_none(
    start_bot, site, tmp_path
):
    bot = await start_bot(**OFF, SEARXNG_URL=Web(site).site.url())
    (tmp_path / "policy.md").write_text(POLICY)
    await bot.run(["docs", "add", tmp_path / "policy.md"])
    change = {"Osprey changes its audit logs": LONGER}
    await bot.run(f"digest {publish(site, FOOTBALL)}")
    await bot.run(["watch", CLAIM])
    publish(site, DATABASES, change)
    await bot.run("digest --size 1")
    assert await changes(bot)
    before = await sql(bot, "SELECT id FROM items ORDER BY id")
    await later(bot, days=400)

    publish(site, GARDENS)
    await later(bot, days=1)
    await later(bot, days=1)
    publish(site, DATABASES, change)
    await later(bot, days=1)
    assert (await sql(bot, "SELECT id FROM items ORDER BY id"))[: len(before)] == before
    assert await changes(bot) == []

    await later(bot, days=100)
    assert set(titles(await bot.run("digest --size 20"))) == set(GARDENS)


async def test_the_command_line_prunes_after_heavy_commands_only(
    start_bot, site, model, monkeypatch
):
    settings = {"SEARXNG_URL": site.url(), "OPENAI_BASE_URL": model.url, "INSIGHTGAP_MODEL": "m"}
    Web(site)
    bot = await start_bot(**OFF, **settings)
    await bot.run(["research", QUESTION, "--effort", "quick"])
    counters = "SELECT name, label, sum(amount) FROM tallies GROUP BY 1, 2 ORDER BY 1, 2"
    counted, usage = await sql(bot, counters), (await bot.run("usage"))["usage"]
    await let_pass(bot.database, days=365)

    await bot.run("sources")
    await (await start_bot(**OFF, INSIGHTGAP_RETENTION_DAYS="0")).run("digest")
    assert await count(bot, "pages") and await count(bot, "run_steps")

    monkeypatch.setattr(retention, "_SECONDS_WHILE_SOMEONE_WAITS", 0)
    await bot.run("digest")
    assert await count(bot, "pages")  # Out of time, so the next command goes on with it.
    monkeypatch.setattr(retention, "_SECONDS_WHILE_SOMEONE_WAITS", 60)
    await bot.run("digest")
    assert not await count(bot, "pages") and not await count(bot, "run_steps")
    assert (await bot.run("usage --days 366"))["usage"] == usage != []

    await let_pass(bot.database, days=3)
    await bot.run("digest")
    assert not await count(bot, "model_calls") and await sql(bot, counters) == counted
    assert len((await bot.run("artifacts"))["artifacts"]) == 1


async def test_many_ticks_start_one_job_and_it_waits_for_no_click(start_bot, site):
    bot = await start_bot(**OFF)
    await bot.run(f"follow {publish(site, GARDENS)}")
    publish(site, FOOTBALL)
    await bot.run("digest")
    await let_pass(bot.database, days=400)
    started = []

    async def prune(jobs, **arguments):
        started.append(arguments)
        await bot.wired.router.jobs[PRUNE](jobs, **arguments)

    jobs = InlineJobs({**bot.wired.router.jobs, PRUNE: prune})
    await asyncio.gather(*(sweep(bot.wired, jobs) for _ in range(4)))
    voted = next(iter(GARDENS))
    async with bot.database.transaction() as click:
        await click.execute(
            "INSERT INTO cards (channel_id, id, item_id)"
            " SELECT channels.id, 'new', items.id FROM channels, items WHERE title = %s",
            [voted],
        )
        await jobs.finish()

    assert len(started) == 1 and await stored(bot) == {*FOOTBALL, voted}


@pytest.mark.parametrize("days", ["7", "-1", "soon", "9999999999"])
def test_a_period_that_would_break_buttons_or_dates_is_refused(days):
    with pytest.raises(Problem, match="INSIGHTGAP_RETENTION_DAYS is not valid"):
        settings_from({"INSIGHTGAP_RETENTION_DAYS": days})
