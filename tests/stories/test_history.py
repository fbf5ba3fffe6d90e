"""A channel's messages as knowledge."""

import re

import pytest

from core.base.chat.channels import named_channel
from core.knowledge.history.search import talks_about
from tests.agent.script import VENDOR, Assistant, calls, mailing
from tests.harness import eventually
from tests.knowledge.documents.looking import sql, tables_holding
from tests.standins.discord import world
from tests.standins.model import ModelServer
from tests.standins.smtp import MailServer
from tests.stories.conftest import team_on


@pytest.fixture
async def crowd(crowd):
    await crowd.let_read()
    return crowd


async def kept(team):
    query = "SELECT text FROM history_messages said JOIN passages ON entry_id = said.id"
    return [row["text"] for row in await sql(team.bot, f"{query} ORDER BY said_at")]


async def keeps(team, *texts):
    async def so():
        return await kept(team) == list(texts)

    await eventually(so)


async def read_through(team):
    """Wait until no pass is due or under way."""
    query = "SELECT 1 FROM histories WHERE began_at IS NULL AND due_at > now()"
    await eventually(lambda: sql(team.bot, query))


async def talks(team, query):
    async with team.bot.database.connection() as db:
        here = await named_channel(db, team.key)
        found = await talks_about(team.bot.wired, db, here, query, 5000)
    return [[each.text for each in talk] for talk in found.said]


async def test_history_is_off_until_a_manager_switches_it_on_for_all_to_see(crowd):
    await crowd.write("ben", "Morning.")
    root = await crowd.write("mia", "Which queue do we take for Zanzibar?")
    await crowd.write("ben", "Postgres, since it commits with the data.", under=root)
    await crowd.mention("ana", "ask: who is on call?")
    assert await crowd.bot.run("history", channel=crowd.key) == {
        "on": False,
        "messages": 0,
        "notes": [],
    }
    assert "Only a manager" in (await crowd.command("ben", "history on")).text
    assert not await tables_holding(crowd.bot, "Zanzibar")

    assert (await crowd.command("mia", "history on")).public.one("mia switched history on")
    await read_through(crowd)

    assert (await crowd.bot.run("history", channel=crowd.key))["messages"] == 3
    assert (await talks(crowd, "Zanzibar"))[0] == [
        "Which queue do we take for Zanzibar?",
        "Postgres, since it commits with the data.",
    ]
    assert (await talks(crowd, "morning"))[0][:2] == ["Morning.", root.text]
    assert (await crowd.bot.run("docs list", channel=crowd.key))["documents"] == []
    answer = (await crowd.command("ana", "ask what commits with the data?")).one("said by ben")

    assert (await crowd.command("mia", "history off")).public.one("my copy of 3 messages")
    assert "withdrawn" in answer.text
    assert not await tables_holding(crowd.bot, "since it commits")
    assert not await tables_holding(crowd.bot, "Zanzibar")


async def test_edits_and_deletions_follow_and_take_answers_with_them(crowd):
    await crowd.command("mia", "history on")
    await read_through(crowd)
    code = await crowd.write("ben", "The door code is Zanzibar.")
    reply = await crowd.write("mia", "Thanks.", under=code)
    await keeps(crowd, code.text, "Thanks.")
    answer = (await crowd.command("ana", "ask what is the door code?")).one("Zanzibar")
    assert crowd.link_of(code) in crowd.as_sent(answer)

    await crowd.edit(code, "Ask me for the door code.")
    await keeps(crowd, "Ask me for the door code.", "Thanks.")
    await crowd.expect("withdrawn")
    assert not await tables_holding(crowd.bot, "Zanzibar")

    await crowd.delete(code)
    await keeps(crowd, "Thanks.")
    await crowd.delete(reply)
    await keeps(crowd)


async def test_what_changed_while_the_bot_was_down_follows_and_a_failure_erases_nothing(crowd):
    root = await crowd.write("mia", "Release plan?")
    day, wrong = [await crowd.write("ben", each, under=root) for each in ("Monday.", "Oops.")]
    await crowd.command("mia", "history on")
    await read_through(crowd)
    await crowd.stop()
    if crowd.open_to_all:
        await crowd.discord.edit_message(day.post, "Friday.")
        await crowd.discord.delete_message(wrong.post)
        await crowd.discord.deny(crowd.channel, world.HISTORY)
    else:
        day.post.content["text"], wrong.post.deleted = "Friday.", True
        crowd.slack.scopes.remove("channels:history")

    await crowd.start()
    await eventually(lambda: sql(crowd.bot, "SELECT 1 FROM histories WHERE problem IS NOT NULL"))
    assert "Reading is held up" in (await crowd.command("ben", "history")).text
    assert await kept(crowd) == ["Release plan?", "Monday.", "Oops."]

    if crowd.open_to_all:
        await crowd.discord.deny(crowd.channel, 0)
    else:
        crowd.slack.scopes.add("channels:history")
    crowd.fail_next("read", "429", times=4)
    await crowd.restart()
    await keeps(crowd, "Release plan?", "Friday.")


async def test_a_forgotten_person_does_not_come_back(crowd):
    await crowd.write("ben", "I was in Zanzibar.")
    await crowd.write("mia", "Nice.")
    await crowd.command("mia", "history on")
    await keeps(crowd, "I was in Zanzibar.", "Nice.")

    await crowd.press("ben", (await crowd.command("ben", "forget me")).one(), "Erase my words")
    assert not await tables_holding(crowd.bot, "Zanzibar")

    await crowd.command("mia", "history off")
    await crowd.write("ben", "Hello again.")
    await crowd.command("mia", "history on")
    await read_through(crowd)
    assert await kept(crowd) == ["Nice.", "Hello again."]


async def test_where_chat_contradicts_a_document_the_answer_has_both_with_dates(crowd):
    def writer(request):
        material = request["messages"][-1]["content"]
        old, new = (int(re.search(rf"\[(\d+)\] .*{n} days", material)[1]) for n in (30, 90))
        assert "said by ben" in material
        parts = [("The runbook says 30 days.", old), ("Ben said 90 days.", new)]
        return {"parts": [{"text": text, "cites": [n]} for text, n in parts]}

    await crowd.mention("ana", "docs add", files={"runbook.md": b"We keep logs for 30 days."})
    await crowd.write("ben", "We keep logs for 90 days now.")
    await crowd.command("mia", "history on")
    async with ModelServer(otherwise=writer) as model:
        await crowd.restart(OPENAI_BASE_URL=model.url, INSIGHTGAP_MODEL="test")
        await read_through(crowd)
        answer = await crowd.command("ana", "ask how long do we keep logs?")

    assert re.search(r"runbook\.md.*\d{4}-\d\d-\d\d", answer.text)
    assert re.search(r"said by ben.*\d{4}-\d\d-\d\d", answer.text)


async def test_history_stays_in_its_channel_and_its_members_direct_messages(crowd):
    await crowd.restart(INSIGHTGAP_DISCORD_DMS="true")
    await crowd.write("ben", "The door code is Zanzibar.")
    await crowd.command("mia", "history on")
    await read_through(crowd)
    crowd.leave("ana", "general")
    crowd.move_to("lobby")

    assert "Zanzibar" not in (await crowd.command("mia", "ask what is the door code?")).text
    assert "Zanzibar" not in (await crowd.tell("ana", "ask: what is the door code?")).text
    assert "Zanzibar" in (await crowd.tell("mia", "ask: what is the door code?")).text


async def test_on_discord_it_takes_archived_threads_and_no_private_ones(database_url, tmp_path):
    async with team_on("discord", database_url, tmp_path) as team:
        discord, ana = team.discord, team.people["ana"]
        assert "Message Content Intent" in (await team.command("ana", "history on")).text
        await team.let_read()
        secret = discord.add_thread(team.channel, ana, "pay", private=True)
        await discord.say(ana, "Raises are frozen.", where=secret)
        old = discord.add_thread(team.channel, ana, "plans")
        await discord.say(ana, "We ship in May.", where=old)
        await discord.archive(old)

        await team.command("ana", "history on")
        await read_through(team)
        await discord.say(ana, "Bonuses too.", where=secret)
        await team.write("ana", "Or in June.")
        await keeps(team, "We ship in May.", "Or in June.")

        team.channel.past_hidden_from.add(ana)
        refused = await team.command("ana", "ask when do we ship?")
        assert "May" not in refused.text and "Not everyone in #general" in refused.text

        team.channel.past_hidden_from.clear()
        assert "May" in (await team.command("ana", "ask when do we ship?")).text
        await discord.deny(team.channel, world.HISTORY)  # From the bot too.
        assert await talks(team, "When do we ship?") == []


async def test_on_discord_who_may_read_the_past_is_asked_again_at_posting(database_url, tmp_path):
    def writer(request):
        team.channel.past_hidden_from.add(team.people["ana"])
        return {"parts": [{"text": "We ship in May.", "cites": [1]}]}

    async with (
        ModelServer(otherwise=writer) as model,
        team_on(
            "discord", database_url, tmp_path, OPENAI_BASE_URL=model.url, INSIGHTGAP_MODEL="test"
        ) as team,
    ):
        await team.let_read()
        await team.write("ana", "We ship in May.")
        await team.command("ana", "history on")
        await read_through(team)
        held = await team.command("ana", "ask when do we ship?")

    assert "May" not in held.text and "I held back my answer" in held.text


@pytest.fixture
async def answered_from_history(database_url, tmp_path):
    async with (
        MailServer() as mail,
        ModelServer(otherwise=Assistant(), router=None) as model,
        team_on(
            *("discord", database_url, tmp_path),
            **{"OPENAI_BASE_URL": model.url, "INSIGHTGAP_MODEL": "test", **mail.settings()},
        ) as team,
    ):
        model.otherwise.steps["calls"] = calls(mailing())
        await team.let_read()
        await team.write("ana", "We ship in May.")
        await team.command("ana", "history on")
        await read_through(team)
        answer = (await team.mention("ana", "ask: when do we ship?")).one("May")
        yield team, model, answer


async def test_on_discord_no_other_post_repeats_a_hidden_past_either(answered_from_history):
    team, model, answer = answered_from_history

    team.channel.past_hidden_from.add(team.people["ana"])
    card = await team.reply("ana", answer, f"mail that to {VENDOR}")
    sources = await team.press("ana", answer, "Sources")
    model.otherwise.steps["calls"] = calls(mailing(body="Hi"))
    unrelated = await team.mention("ana", f"mail {VENDOR} saying Hi")

    for held in (card, sources):
        assert "May" not in held.text and "I held back my answer" in held.text
    assert "held back" not in unrelated.text and unrelated.offering("Approve")
    team.channel.past_hidden_from.clear()
    assert "May" in (await team.press("ana", answer, "Sources")).text  # Nothing was erased.


async def test_on_discord_no_edit_or_listing_sends_a_hidden_past_again(answered_from_history):
    team, model, answer = answered_from_history
    card = (await team.reply("ana", answer, f"mail that to {VENDOR}")).offering("Approve")
    model.otherwise.steps["calls"] = calls(mailing(body="Hi"))
    unrelated = (await team.mention("ana", f"mail {VENDOR} saying Hi")).offering("Approve")
    assert "May" in card.text
    assert "May" in (await team.command("ana", "approvals 1")).text

    team.channel.past_hidden_from.add(team.people["ana"])
    for asked in ("approvals", "approvals 1"):
        held = await team.command("ana", asked)
        assert "May" not in held.text and "I held back" in held.text
    assert "Hi" in (await team.command("ana", "approvals 2")).text
    for each in (card, unrelated):
        await team.press("ana", each, "Withdraw")

    assert "May" not in card.text and "I held back" in card.text and not card.buttons
    assert "Hi" in unrelated.text and not unrelated.buttons
