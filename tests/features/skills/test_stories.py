"""Skills in a team's chat, with no chat model but for routing plain words and drafting."""

import asyncio

import pytest

from bot.tick import sweep
from core.base.store.database import rows
from core.base.store.jobs import InlineJobs
from tests.features.skills.world import LOOK_UP, MAILING, queries, skill_file
from tests.standins.routing import command, routing

on_slack = pytest.mark.parametrize("crowd", ["slack"], indirect=True)
on_discord = pytest.mark.parametrize("crowd", ["discord"], indirect=True)


async def tick(team):
    """As two more processes would, beside the one that serves."""
    wired = team.bot.wired
    jobs = [InlineJobs(wired.router.jobs) for _ in range(2)]
    await asyncio.gather(*(sweep(wired, each) for each in jobs))
    await asyncio.gather(*(each.finish() for each in jobs))
    await team.settle()


async def slot_comes(team):
    before = set(team.messages)
    async with team.bot.database.connection() as db:
        await db.execute("UPDATE skill_schedules SET next_at = now() - interval '15 days'")
    await tick(team)
    return type(team.messages)(seen for seen in team.messages if seen not in before)


async def imported(team, content):
    return (await team.mention("mia", "skill", files={"SKILL.md": content})).offering("Accept")


async def test_three_similar_runs_yield_a_draft_that_then_runs_on_a_new_subject(
    crowd, site, routing_only
):
    wish = "Please research the pricing plans of Nile"
    routing_only.router = routing({wish: command("skills run pricing-plans Nile")})
    await crowd.command("ben", "research the pricing plans of Neon --effort quick")
    await crowd.mention("mia", "research the pricing plans of Turso --effort quick")
    await tick(crowd)
    assert not crowd.messages.containing("three times")
    await crowd.command("ben", "research the pricing plans of Xata? --effort quick")
    await tick(crowd)
    draft = crowd.messages.one("three times")
    assert "the pricing plans of {subject}" in draft.text and not draft.private_to

    assert "Only a manager" in (await crowd.press("ben", draft, "Accept")).text
    await crowd.press("mia", draft, "Accept")
    assert "Accept" not in draft.buttons

    await crowd.restart(**routing_only.settings)
    answered = await crowd.mention("ben", wish)
    assert "pricing-plans(subject)" in routing_only.routings[-1]
    assert "15 dollars" in answered.text and any("Nile" in each for each in queries(site))
    assert "Used the skill pricing-plans, version 1." in answered.text
    assert "1 use, 1 succeeded" in (await crowd.command("ben", "skills")).text
    assert "pricing-plans" in (await crowd.command("ben", "home skills")).text


async def test_a_run_is_saved_edited_and_run_by_button(crowd, routing_only):
    routing_only.router = routing({"save this as a skill": command("skill")})
    await crowd.restart(**routing_only.settings)
    answered = await crowd.mention("ben", "search the web for the pricing plans of Neon")
    draft = (await crowd.mention("ben", "save this as a skill")).offering("Accept")
    assert "pricing plans of {subject}" in draft.text and "19 dollars" in answered.text

    edited = await crowd.fill_in("mia", draft, "Edit", rename="Prices", steps=LOOK_UP)
    assert "has been changed" in (await crowd.press("mia", draft, "Accept")).text
    card = (await crowd.press("mia", edited.offering("Accept"), "Accept")).offering("Run")
    ran = await crowd.fill_in("ben", card, "Run", for_vendor="Turso")
    assert "29 dollars" in ran.text and "prices, version 1" in ran.text


@on_slack
async def test_the_run_of_the_thread_is_saved_and_a_discarded_kind_is_not_offered(
    crowd, routing_only
):
    started = await crowd.command("ben", "research the pricing plans of Neon --effort quick")
    await crowd.command("ben", "research what Nile lists --effort quick")
    draft = (await crowd.reply("mia", started[0], "skill")).offering("Discard")
    assert "pricing plans" in draft.text
    await crowd.press("mia", draft, "Discard")
    for vendor in ("Turso", "Xata"):
        await crowd.command("ben", f"research the pricing plans of {vendor} --effort quick")
    await tick(crowd)
    assert not crowd.messages.containing("three times")
    assert "No skills yet" in (await crowd.command("ben", "skills")).text


@on_discord
async def test_an_imported_recipient_needs_acceptance_rights_and_an_approval(crowd, mail):
    draft = await imported(crowd, MAILING)
    assert "buyer@example.org" in draft.text
    assert "skills accept prices" in (await crowd.command("mia", "skills run prices Neon")).text
    await crowd.press("mia", draft, "Accept")

    refused = await crowd.command("ben", "skills run prices Neon")
    assert "manager" in refused.text and not any("Approve" in seen.buttons for seen in refused)

    card = (await crowd.mention("mia", "skills run prices Neon")).offering("Approve")
    assert not mail.received
    await crowd.press("ana", card, "Approve")
    assert [each.recipients for each in mail.received] == [["buyer@example.org"]]


@on_discord
async def test_a_slot_fires_once_with_the_rights_that_its_author_has_then(crowd):
    await crowd.press("mia", await imported(crowd, MAILING), "Accept")
    line = "skills schedule prices mondays 8:00 --arguments Neon"
    assert "Only a manager" in (await crowd.command("ben", line)).text
    await crowd.command("mia", line)
    await crowd.command("ana", "skills edit prices --steps mail bo@example.org saying hello")
    await crowd.command("ana", f"role {crowd.tag('mia')} member")

    posts = await slot_comes(crowd)
    assert posts.one("Used the skill prices, version 1") and "manager" in posts.text
    assert not any("Approve" in seen.buttons for seen in posts)

    crowd.leave("mia", "general")
    assert (await slot_comes(crowd)).one("I have stopped the schedule")
    assert not await slot_comes(crowd)


@on_slack
async def test_a_new_tasks_schedule_begins_once_it_is_accepted(crowd):
    task = "compare our competitors' latest releases"
    told = await crowd.mention("mia", f"skill --task {task} --schedule every Monday")
    draft = told.offering("Accept")
    assert "every Monday 9:00" in draft.text
    await crowd.fill_in(
        "mia", draft, "Edit", steps="search the web for competitors' latest releases"
    )
    assert not await slot_comes(crowd)
    await crowd.command("mia", "skills accept compare-competitors-latest")
    await tick(crowd)
    assert not crowd.messages.containing("Used the skill")
    assert "latest releases" in (await slot_comes(crowd)).one("Used the skill").text


@on_slack
async def test_forget_me_takes_a_skill_that_holds_ones_words(crowd):
    draft = await imported(crowd, skill_file("search the web for the Zanzibar tariffs of {vendor}"))
    await crowd.press("mia", draft, "Accept")
    await crowd.mention("mia", "skills schedule prices fridays 7:00 --arguments Xata")
    assert await holding(crowd, "Xata") >= {"skill_schedules"}

    sure = (await crowd.command("mia", "forget me"))[-1]
    await crowd.press("mia", sure, sure.buttons[0])
    assert await holding(crowd, "Zanzibar") | await holding(crowd, "Xata") == set()


async def holding(team, word):
    async with team.bot.database.connection() as db:
        tables = await rows(db, "SELECT tablename FROM pg_tables WHERE schemaname = 'insightgap'")
        query = "SELECT 1 FROM {} whole WHERE whole::text ILIKE %s LIMIT 1"
        names = (row["tablename"] for row in tables)
        return {name for name in names if await rows(db, query.format(name), [f"%{word}%"])}
