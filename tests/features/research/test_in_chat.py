"""Research in threads, through the real queue and the platforms' stand-ins."""

import asyncio
import subprocess

import pytest

from tests.features.research.world import MEMORY, QUESTION, WARRANTY, step_of
from tests.harness import environment, eventually, program
from tests.standins.discord.service import Discord
from tests.standins.model import HANG, prompt_of
from tests.standins.routing import command, routing
from tests.standins.web import Page, rss

ANSWER = "8 GB of memory"


@pytest.fixture
async def bot(start_bot, settings, slack):
    return await start_bot(**settings, **slack.settings())


@pytest.fixture
def ana(slack):
    return slack.add_user("Ana")


@pytest.fixture
def feed(web):
    item = {
        "title": "Kestrel board ships",
        "description": "A new board for edge inference is out.",
        "link": web.site.url("/review"),
    }
    return web.site.serve("/feed", rss([item]))


def held(web, name):
    """Keeps a page from answering until the event that it returns is set."""
    go = asyncio.Event()

    async def answer(_):
        await go.wait()
        return Page("Gone", status=404)

    web.site.route(name, answer)
    return go


async def test_on_slack_a_card_becomes_a_report_and_then_a_plan(slack, bot, ana, web, model, feed):
    go = held(web, "/lab")
    async with bot.serving():
        await slack.command(ana, "focus cameras in warehouses")
        await slack.command(ana, f"digest {feed}")
        card = await slack.wait_for("Kestrel board ships")
        await asyncio.gather(*(slack.press(ana, card, "Research") for _ in range(2)))
        await slack.wait_for("under way already")
        progress = await slack.wait_for("Power", thread=card)
        assert progress.buttons == ["Cancel"]
        go.set()
        report = await slack.wait_for(ANSWER, thread=card)
        assert report.buttons[:4] == ["Watch", "Challenge", "Product plan", "Decision memo"]
        assert report.buttons[4:] == ["PDF", "DOCX", "Markdown"]

        searches = len(web.queries)
        model.router = routing({"Make this a product plan": command("rework plan")})
        await slack.say(ana, "Make this a product plan", mention=True, thread=card)
        await slack.wait_for("Build the camera", thread=card)
        await slack.press(ana, report, "Decision memo")
        await slack.wait_for("Buy the Kestrel board.", thread=card)
        await eventually(lambda: sum(len(each.files) for each in slack.messages()) == 3)
    first, plan, memo = (file.content.decode() for m in slack.messages() for file in m.files)
    assert "## Sources" in first and MEMORY in plan and "## Recommendation" in memo
    (planning,) = (prompt_of(body) for body in model.requests if step_of(body) == "aspects")
    assert "cameras in warehouses" not in planning and "edge inference is out" in planning
    assert len(web.queries) == searches and not [call for call in slack.calls if call.error]


async def test_on_discord_a_card_becomes_a_report_and_then_a_memo(start_bot, settings, feed):
    async with Discord() as discord:
        bot, ana = await start_bot(**settings, **discord.settings), discord.server.owner
        async with bot.serving():
            await discord.say(ana, f"digest {feed}", mention=True)
            card = await discord.expect("Kestrel board ships")
            await discord.press(ana, card, "Research")
            report = await discord.expect(ANSWER)
            await discord.say(ana, "rework memo", mention=True, reply_to=report)
            memo = await discord.expect("Buy the Kestrel board.")
        assert [name[-3:] for name in (*report.files, *memo.files)] == [".md", ".md"]
        assert report.thread and not discord.rest.refusals


async def test_a_vague_question_gets_one_question_back(slack, bot, ana, model):
    model.script({"clarify": "Which board do you mean?"})
    async with bot.serving():
        root = (await slack.say(ana, "research: is it any good?")).message
        await slack.wait_for("Which board do you mean?", thread=root)
        await slack.say(ana, "the Kestrel, for its memory", mention=True, thread=root)
        await slack.wait_for("pages read", thread=root)
    assert "the Kestrel, for its memory" in model.prompts[1]
    assert "clarify" in model.prompts[0] and "clarify" not in model.prompts[1]


async def test_a_deep_plan_waits_and_can_be_changed_or_cancelled(slack, bot, ana, web, model):
    async with bot.serving():
        root = (await slack.say(ana, f"research: {QUESTION} --effort deep")).message
        plan = await slack.wait_for("The plan", thread=root)
        assert plan.buttons == ["Start", "Edit", "Cancel"]
        await slack.press(ana, plan, "Cancel")
        await slack.wait_for("stopped before", thread=root)
        assert not web.queries

        root = (await slack.say(ana, f"research: {QUESTION} --effort deep")).message
        await slack.wait_for("The plan", thread=root)
        await slack.say(ana, "mind the heat", mention=True, thread=root)
        await slack.press(ana, await slack.wait_for("The plan", thread=root, count=2), "Edit")
        assert "mind the heat" in model.prompts[-1]
        await slack.submit(ana, {"text": "Memory\nWarranty"})
        await slack.wait_for(ANSWER, thread=root)
    assert "kestrel watts" not in web.queries and any("Warranty" in each for each in web.queries)


async def test_a_reply_steers_the_next_round(slack, bot, ana, web):
    go = held(web, "/lab")
    async with bot.serving():
        root = (await slack.say(ana, f"research: {QUESTION} --effort quick")).message
        await eventually(lambda: web.site.visits_to("/lab"))
        ours = "Our warranty deal in Zanzibar runs until the merger closes."
        await slack.command(ana, f"docs add --name deal.md --text {ours}")
        await slack.wait_for("is ready")
        await slack.say(ana, f"Mind this. {ours}", mention=True, thread=root)
        await slack.wait_for("I did not pass it on")
        await slack.say(ana, "and the warranty", mention=True, thread=root)
        await slack.wait_for("Noted", thread=root)
        go.set()
        (file,) = await eventually(lambda: [f for m in slack.messages() for f in m.files])
    assert WARRANTY in file.content.decode() and "Zanzibar" not in str(web.queries)


async def test_with_no_model_a_plan_is_only_its_evidence_and_says_so(slack, start_bot, ana, web):
    bot = await start_bot(**slack.settings(), SEARXNG_URL=web.site.url())
    async with bot.serving():
        root = (await slack.say(ana, f"research: {QUESTION}")).message
        await slack.press(ana, await slack.wait_for("pages read", thread=root), "Product plan")
        await slack.wait_for("only the evidence for a product plan", thread=root)


async def test_cancel_hangs_up_on_the_model_and_keeps_what_was_read(slack, bot, ana, model):
    model.steps["findings"] = HANG
    async with bot.serving():
        root = (await slack.say(ana, f"research: {QUESTION}")).message
        progress = await slack.wait_for(QUESTION, thread=root)
        await model.hanging.wait()
        await slack.press(ana, progress, "Cancel")
        await model.hung_up.wait()
        assert "Kestrel" in (await slack.wait_for("this is what it had", thread=root)).text
    assert "sections" not in map(step_of, model.requests)


async def test_a_search_that_is_down_is_retried_by_button(slack, bot, ana, web, model):
    web.down = True
    async with bot.serving():
        root = (await slack.say(ana, f"research: {QUESTION}")).message
        failure = await slack.wait_for("searches failed", thread=root)
        web.down = False
        await slack.press(ana, failure, "Retry")
        await slack.wait_for(ANSWER, thread=root)
    assert [step_of(body) for body in model.requests].count("aspects") == 1


async def test_a_claim_that_the_documents_do_not_settle_is_checked_on_the_web(slack, bot, ana):
    async with bot.serving():
        root = (await slack.say(ana, f"verify: {MEMORY}")).message
        await slack.press(ana, await slack.wait_for("Not found", thread=root), "Check on the web")
        assert MEMORY in (await slack.wait_for("Supported", thread=root)).text


async def test_the_planner_knows_neither_what_the_documents_were_asked_nor_what_they_said(
    slack, bot, ana, web, model
):
    secret = "Project Zanzibar will buy 400 Kestrel boards in March."
    async with bot.serving():
        await slack.say(ana, "docs add", mention=True, files={"plan.md": secret.encode()})
        await slack.wait_for("plan.md")
        model.script({"statements": [{"sentences": [1], "text": secret}]})
        root = (await slack.say(ana, "ask: how many Kestrel boards will we buy?")).message
        await slack.wait_for("400", thread=root)
        await slack.say(ana, f"verify: {secret}", thread=root)
        await slack.wait_for("Zanzibar", thread=root, count=2)
        await slack.say(ana, "research: are they any good?", thread=root)
        await slack.wait_for("pages read", thread=root)
    (planning,) = (prompt_of(body) for body in model.requests if step_of(body) == "aspects")
    assert "how many Kestrel boards" not in planning and "Zanzibar" not in planning + str(
        web.queries
    )


async def test_after_a_kill_the_run_goes_on_and_pays_for_nothing_again(
    slack, bot, ana, web, model, settings, database_url
):
    write, model.steps["sections"] = model.steps["sections"], HANG
    everything = environment(DATABASE_URL=database_url, **settings, **slack.settings())

    with subprocess.Popen(program("serve"), env=everything, stdin=subprocess.DEVNULL) as first:
        try:
            await slack.connected()
            root = (await slack.say(ana, f"research: {QUESTION}")).message
            await eventually(model.hanging.is_set, seconds=60)
        finally:
            first.kill()
    model.steps["sections"], visits = write, len(web.site.visits)
    async with bot.serving():
        await slack.wait_for(ANSWER, thread=root, seconds=90)
    steps = [step_of(body) for body in model.requests]
    assert {step for step in steps if steps.count(step) > 1} == {"sections"}
    assert len(web.site.visits) == visits


async def test_a_plan_that_nobody_starts_expires_and_can_be_asked_for_again(slack, bot, ana, web):
    async def three_days_pass():
        async with bot.database.connection() as db:
            query = "UPDATE runs SET changed_at = now() - interval '73 h' WHERE status = 'waiting'"
            return (await db.execute(query)).rowcount

    async with bot.serving():
        root = (await slack.say(ana, f"research: {QUESTION} --effort deep")).message
        await eventually(three_days_pass)
        await slack.wait_for("Nobody answered in 3 days", thread=root)
        await slack.wait_for("Cancelled.", thread=root)
        await eventually(lambda: not any(each.buttons for each in slack.messages()))
        root = (await slack.say(ana, f"research: {QUESTION} --effort deep")).message
        await slack.wait_for("The plan", thread=root)
    assert not web.queries


async def test_a_pdf_that_fails_leaves_the_answer_and_its_markdown(slack, bot, ana, monkeypatch):
    monkeypatch.setattr("adapters.exports.pdf._content", lambda document: {})
    async with bot.serving():
        root = (await slack.say(ana, f"research: {QUESTION} --out kestrel.pdf")).message
        await slack.wait_for("could not be made", thread=root)
        await slack.wait_for(ANSWER, thread=root)
        (file,) = await eventually(lambda: [f for m in slack.messages() for f in m.files])
    assert file.content.decode().startswith(f"# {QUESTION}")
