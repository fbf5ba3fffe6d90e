"""What the search engine receives: only words that someone asked to have looked up on the web."""

from pathlib import Path

import pytest

from tests.agent.script import SPECS, calls, plan
from tests.features.research.world import PRICE, QUESTION
from tests.features.skills.world import skill_file
from tests.features.watches.world import after_a_tick
from tests.knowledge.documents.looking import sql
from tests.standins.model import Fault

on_slack = pytest.mark.parametrize("team", ["slack"], indirect=True)
on_discord = pytest.mark.parametrize("team", ["discord"], indirect=True)
PRIVATE = "is the finance lead currently on leave?"
SEARCH = "Search the web"


async def test_the_documents_are_tried_first_and_a_button_sends_just_what_it_shows(
    team, model, web
):
    await team.mention("mia", "", files={"leave.md": b"The finance lead is on leave until May."})
    model.steps["steps"] = plan(("documents", PRIVATE))
    answered = (await team.mention("ben", PRIVATE)).one()
    assert "until May" in answered.text and SEARCH not in answered.buttons

    question = "search price: how many dollars is it for a Kestrel?"
    answering = model.steps["parts"]
    model.steps |= {"steps": plan(("documents", question)), "parts": {"parts": []}}
    untold = (await team.reply("ben", answered, question)).offering(SEARCH)
    assert "do not tell" in untold.text and f"sends “{question}” to a search engine" in untold.text
    assert web.queries == []

    model.steps["parts"] = answering
    assert PRICE in (await team.press("ben", untold, SEARCH)).text
    assert web.queries == [question]


async def test_a_private_question_stays_whatever_the_planner_makes_of_it(team, model, web):
    model.steps["calls"] = calls(("web_search", {"query": PRIVATE}))

    async def routed_as(planned):
        await sql(team.bot, "DELETE FROM model_replies RETURNING 1")
        model.steps["steps"] = planned
        return await team.mention("mia", PRIVATE)

    for planned in (
        Fault(400),
        plan(("research", PRIVATE)),
        plan(("general", PRIVATE)),
        plan(("general", PRIVATE), web="search the web"),  # Nobody said so.
    ):
        assert PRIVATE in (await routed_as(planned)).offering(SEARCH).text

    assert "Nobody asked for the web" in (await routed_as(plan(("tools", PRIVATE)))).text
    await team.restart(INSIGHTGAP_MODEL="", INSIGHTGAP_MODEL_FAST="")
    assert (await team.mention("mia", PRIVATE)).offering(SEARCH)
    assert (await team.mention("mia", "search for the Zanzibar contract")).offering(SEARCH)
    assert (await team.command("mia", f"ask {PRIVATE}")).offering(SEARCH)
    await team.command("ana", "web off")
    assert SEARCH not in (await team.mention("mia", PRIVATE)).one().buttons
    assert web.queries == []


@on_discord
async def test_only_the_step_that_asks_for_the_web_goes_there_in_any_language(team, model, web):
    public = "such im Netz nach Kestrel dollars"
    steps = (plan(("general", public), web="im Netz"), plan(("general", PRIVATE)))
    model.steps["steps"] = {"steps": [each["steps"][0] for each in steps]}
    posted = await team.mention("ben", f"{public}, und {PRIVATE}")
    assert PRICE in posted.text and web.queries == [public]

    # That was then: an earlier order does not cover the next question.
    model.steps["steps"] = plan(("general", PRIVATE), web="im Netz")
    await team.reply("ben", posted[-1], PRIVATE)
    assert web.queries == [public]


@on_slack
async def test_a_search_takes_along_nothing_else_that_was_said(team, model, web):
    await team.command("mia", "focus buying Zanzibar Ltd")
    asked = (await team.mention("ben", PRIVATE)).one()
    await team.reply("mia", asked, "ask: who is being dismissed?")

    await team.reply("ben", asked, "search the web for the Kestrel and what it costs")
    await team.reply("ben", asked, f"research: {QUESTION}")
    await team.reply("ben", asked, "research: Kestrel watts")

    assert web.queries[0] == "the Kestrel and what it costs"
    assert QUESTION in model.asked_for("aspects")[1]
    outward = str([web.queries, model.asked_for("aspects", "gaps")])
    assert not any(word in outward for word in ("finance", "dismissed", "Zanzibar"))


async def test_a_later_direct_message_is_not_taken_for_the_subject_of_research(team, web):
    await team.restart(INSIGHTGAP_DISCORD_DMS="true")
    assert "What should I research?" in (await team.tell("ben", "research this")).text
    assert (await team.tell("ben", PRIVATE)).offering("Wrong")  # An answer of its own.
    await sql(team.bot, "UPDATE runs SET changed_at = now() - interval '1 hour' RETURNING id")
    await team.tell("ben", "tell me why Dana resigned")
    assert web.queries == []


@on_slack
async def test_the_router_is_told_which_skills_search(team, model, web):
    file = skill_file("find {who} [web]", more="\n## Asked as\n\nis {who} currently on leave?")
    draft = (await team.mention("mia", "skill", files={"SKILL.md": file})).offering("Accept")
    await team.press("mia", draft, "Accept")

    assert (await team.mention("ben", PRIVATE)).offering(SEARCH)
    assert web.queries == [] and "prices(who) (web)" in model.asked_for("steps")[-1]


async def test_a_watch_is_searched_for_only_after_a_press(team, web):
    await team.mention("mia", "", files={"specs.md": SPECS.encode()})
    reworded = (await team.command("ben", "watch Bluefinch fits 4 GB per Kestrel machine")).one()
    claim = "Osprey keeps audit logs for 180 days"
    unfounded = (await team.command("ben", f"watch {claim}")).offering("Search daily")
    assert "Watching" in reworded.text and f"sends “{claim}” to a search engine" in unfounded.text

    async def a_day_passes():
        team.skip(days=1, minutes=1)
        await after_a_tick(team)

    await a_day_passes()
    await team.command("mia", "watches check")
    assert web.queries == []

    await team.press("ben", unfounded, "Search daily")
    await a_day_passes()
    assert web.queries == [claim]


async def test_of_the_watches_of_0_2_0_only_those_on_web_research_go_on_searching(
    plain_bot, web, add
):
    await add(plain_bot, SPECS)
    await plain_bot.run("remember The Zanzibar contract costs 40,000 euros")
    await plain_bot.run("research Kestrel dollars")
    await plain_bot.run("web off")
    await plain_bot.run("research which rack is Bluefinch?")
    await plain_bot.run("web on")
    for watched in (
        "--report 1",
        "--report 2",
        "Bluefinch has 4 GB",
        "Zanzibar costs 40,000 euros",
    ):
        await plain_bot.run(f"watch {watched}")
    await sql(plain_bot, "UPDATE watches SET searchable = true RETURNING id")
    async with plain_bot.database.transaction() as db:
        await db.execute("ALTER TABLE runs DROP web_asked; DROP FUNCTION drop_findings CASCADE")
        await db.execute((Path(__file__).parents[2] / "migrations/0027_consent.sql").read_text())
    before = len(web.queries)

    await plain_bot.run("watches check")
    challenged = await plain_bot.run("challenge 2")

    assert len((await plain_bot.run("watches"))["watches"]) == 4
    assert web.queries[before:] == ["Kestrel dollars"] and "cites no page" in str(
        challenged["notes"]
    )


@on_slack
async def test_a_mention_that_begins_with_ask_is_looked_up_without_that_word(team):
    await team.mention("mia", "", files={"leave.md": b"The finance lead is on leave until May."})

    reply = await team.mention("mia", "ask who won the regatta?")

    assert "“who won the regatta?”" in reply.text
