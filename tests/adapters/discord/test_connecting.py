import asyncio
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from discord.utils import time_snowflake, utcnow

from adapters.discord import gateway, listener
from adapters.discord.setup import check, invite_link
from core.base.errors import Problem
from tests.standins.discord import world
from tests.standins.discord.gateway import GUILD_MESSAGES, GUILDS, MESSAGE_CONTENT
from tests.standins.discord.state import USUAL_PERMISSIONS


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(gateway, "FIRST_PAUSE_SECONDS", 0.05)
    monkeypatch.setattr(listener, "SYNC_AGAIN_SECONDS", 0.05)


async def test_it_connects_without_a_privileged_intent(discord, listen):
    assert (await listen()).connected
    assert discord.gateway.identifies == [GUILDS | GUILD_MESSAGES]


async def test_the_content_intent_is_used_once_the_portal_grants_it(discord, listen):
    discord.content_intent = True
    assert (await listen()).connected
    assert discord.gateway.identifies == [GUILDS | GUILD_MESSAGES | MESSAGE_CONTENT]


async def test_a_bad_token_names_the_setting(discord, listen):
    given, discord.token = discord.token, "was.reset.since"
    with pytest.raises(Problem, match="DISCORD_TOKEN") as raised:
        await listen()
    assert given not in str(raised.value)


async def test_a_broken_connection_is_resumed_and_misses_nothing(discord, listen, heard, ana):
    listener = await listen()
    dropping = asyncio.create_task(discord.gateway.drop())
    await asyncio.sleep(0)
    await discord.say(ana, "meanwhile", mention=True)
    await dropping

    assert (await heard()).body.text == "meanwhile"
    await discord.until(lambda: listener.connected)
    assert (len(discord.gateway.identifies), discord.gateway.resumes) == (1, 1)


async def test_a_lost_session_is_started_anew(discord, listen, heard, ana, impatient):
    listener = await listen()
    await discord.gateway.drop(resumable=False)
    await discord.until(lambda: len(discord.gateway.identifies) == 2 and listener.connected)
    await discord.command(ana, "sources")
    assert (await heard()).body.command == "sources"


async def test_a_session_whose_host_was_retired_is_given_up(
    discord, listen, heard, ana, impatient, monkeypatch, caplog
):
    monkeypatch.setattr(gateway, "RESUME_SECONDS", 0)
    listener = await listen()
    discord.gateway.resume_host_retired = True
    await discord.gateway.drop()
    await discord.say(ana, "meanwhile", mention=True)

    await discord.until(lambda: len(discord.gateway.identifies) == 2 and listener.connected)
    assert (await heard()).body.text == "meanwhile"
    assert "503" in caplog.text


@pytest.mark.parametrize(("code", "words"), [(4011, "2,500"), (4012, "Upgrade"), (4013, "Upgrade")])
async def test_a_close_code_that_forbids_another_try_is_explained(discord, listen, code, words):
    discord.gateway.refuses_with = code
    with pytest.raises(Problem, match=words):
        await listen()


async def test_the_last_weeks_mentions_are_caught_up(discord, listen, reception, heard, ana):
    general, hidden = discord.server.general, discord.add_channel("hidden")
    discord.add_channel("quiet")
    long_ago = str(time_snowflake(utcnow() - timedelta(days=7, minutes=1)))
    discord.publish(general, ana, {"content": "too old"}, [], id=long_ago, mentions=[discord.bot])
    talk = await discord.say(ana, "talk among people")
    await discord.edit_message(await discord.say(ana, "a draft", mention=True), "reworded")
    await discord.say(ana, "first", mention=True, files={"a.md": b"x"})
    await discord.say(ana, "second", mention=True)
    for _ in range(120):
        await discord.say(ana, "more talk")
    await discord.say(ana, "in a thread", mention=True, thread=talk)
    await discord.say(ana, "unseen", mention=True, where=hidden)
    await discord.deny(hidden, world.VIEW)

    await listen()
    await heard(3)
    in_thread = [event for event in reception.events if event.thread]
    first, second = (event for event in reception.events if not event.thread)
    assert (first.body.text, second.body.text) == ("first", "second")
    assert first.attachments[0].name == "a.md"
    assert [(one.channel, one.thread) for one in in_thread] == [(general.id, talk.id)]
    assert sum(call.endswith("/messages") for call in discord.rest.calls) == 3


async def test_an_outage_at_the_start_is_waited_out(discord, listen, impatient):
    discord.faults.once("500 before", "GET /users/@me", times=4)
    discord.faults.once("429", "PUT", seconds=30)
    listener = await listen()
    assert not listener.connected
    await discord.until(lambda: listener.connected and discord.commands)


async def test_a_crash_loop_does_not_use_up_the_days_identifies(discord, listen):
    discord.gateway.identifies_left = 20
    listener = await listen()
    await asyncio.sleep(0.2)
    assert not listener.connected and not discord.gateway.identifies


def test_the_invite_link_asks_for_no_more_than_the_bot_uses(discord):
    query = parse_qs(urlsplit(invite_link(discord.token)).query)
    assert query == {
        "client_id": [discord.bot.id],
        "scope": ["bot applications.commands"],
        "permissions": [str(USUAL_PERMISSIONS)],
    }
    assert invite_link(discord.bot.id) == invite_link(f"Bot {discord.token}\n")


@pytest.mark.parametrize("given", [None, "", "a-client-secret", "ünï.co.de", "x"])
def test_without_a_bot_token_the_link_says_what_to_set(given):
    with pytest.raises(Problem, match="DISCORD_TOKEN"):
        invite_link(given)


async def test_the_diagnosis_names_each_fix(discord):
    async def fails(fix, token=discord.token, **options):
        with pytest.raises(Problem, match=fix):
            await check(token, discord.api_url, **options)

    assert "turn on Message Content Intent" in await check(discord.token, discord.api_url)
    discord.content_intent = True
    assert await check(discord.token, discord.api_url) == "insightgap is in 1 server."
    await fails("Reset Token", token="wrong")
    discord.server.bot_permissions &= ~world.SEND_IN_THREADS
    await fails("lacks Send Messages in Threads")
    await discord.kick(discord.server)
    await fails("Invite it: https://discord.com/oauth2")
    discord.interactions_endpoint_url = "https://example.org"
    await fails("Interactions Endpoint URL")
    discord.faults.once("500 before", times=3)
    await fails("DISCORD_API_URL")
