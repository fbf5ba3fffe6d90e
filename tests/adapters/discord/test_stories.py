"""What is particular to Discord, through the whole bot."""

import asyncio
import signal

import pytest

from adapters.discord.messages import MENTION_HINT
from tests.harness import environment, eventually, program
from tests.standins.discord import world
from tests.standins.web import Page, Site, rss

STORIES = {
    "Postgres gains faster vacuum": "Vacuum now finishes twice as fast on large Postgres tables.",
    "A new kernel scheduler": "The Linux kernel has a scheduler that favours interactive work.",
}
POLICY = {"policy.md": b"# Retention\n\nWe keep logs for 180 days. Backups are kept for a year.\n"}


@pytest.fixture
def owner(discord):
    return discord.server.owner


@pytest.fixture
def settings(discord):
    return discord.settings | {"INSIGHTGAP_EMBEDDING_MODEL": "off"}


@pytest.fixture
async def bot(start_bot, settings):
    return await start_bot(**settings)


@pytest.fixture
async def feed():
    async with Site() as site:
        items = [
            {"title": title, "description": text, "link": site.url(f"/{number}")}
            for number, (title, text) in enumerate(STORIES.items())
        ]
        yield site.serve("/feed", rss(items))


@pytest.fixture
def cards(discord):
    async def cards():
        def posted():
            return [one for one in discord.messages() if "Save" in one.buttons]

        await discord.until(lambda: len(posted()) >= len(STORIES))
        return sorted(posted(), key=lambda card: "vacuum" not in card.text)

    return cards


async def test_every_command_is_offered_and_synced_once(discord, bot):
    for _ in range(2):
        async with bot.serving():
            pass
    assert sum(call.startswith("PUT") for call in discord.rest.calls) == 1
    offered = {
        " ".join(filter(None, (command["name"], member.get("type") == 1 and member["name"])))
        for command in discord.commands
        for member in command.get("options", [{}])
    }
    offered = {name.removesuffix(" show") for name in offered}  # A group cannot run by itself.
    assert offered == {command.name for command in bot.wired.router.commands} | {"Verify"}
    assert "'name': 'file'" not in str(discord.commands)


async def test_a_mention_while_the_bot_was_away_is_answered_once(discord, bot, owner, ana, feed):
    await discord.say(owner, "unfollow what-the-old-machine-answered", mention=True)
    async with bot.database.connection() as db:  # As a restore leaves it.
        await db.execute("UPDATE migrations SET applied_at = clock_timestamp()")
    await asyncio.sleep(0.01)  # Discord's times are in milliseconds.
    await discord.say(ana, f"follow {feed}", mention=True)
    await discord.say(owner, f"follow {feed}", mention=True)
    async with bot.serving():
        await discord.expect("manager", discord.dm(ana))
        await discord.expect("Following")
    channel = discord.server.general
    discord.rest.calls.clear()
    async with bot.serving():
        await discord.until(lambda: f"GET /channels/{channel.id}/messages" in discord.rest.calls)
        await discord.say(owner, "unfollow nothing-like-it", mention=True)
        await discord.expect("nothing-like-it")
    assert len([one for one in discord.messages() if one.text != MENTION_HINT]) == 3


async def test_an_invited_bot_is_set_up_with_its_form(discord, bot, feed, cards):
    server = discord.add_server("New", with_bot=False)
    async with bot.serving():
        await discord.invite(server)
        await discord.press(server.owner, await discord.expect("Hello"), "Set up")
        await discord.submit(server.owner, {"focus": "Postgres", "sources": feed, "when": "off"})
        assert {card.channel for card in await cards()} == {server.general}
    async with bot.serving():
        await discord.command(server.owner, "sources", where=server.general)
        assert [
            value
            for value, _ in await discord.complete(
                server.owner, "unfollow", where=server.general, source=""
            )
        ] == [feed]
    assert sum("Hello" in one.text for one in discord.messages()) == 1


async def test_a_card_is_saved_months_and_a_restart_later(discord, bot, owner, feed, cards):
    async with bot.serving():
        await discord.command(owner, "digest", sources=feed)
        card, _ = await cards()
    assert not discord.thinking
    discord.advance(90 * 86_400)
    async with bot.serving():
        await discord.press(owner, card, "Save")
        await discord.until(lambda: card.edits)
    assert "saved" in card.text.lower() and "Save" in card.buttons


async def test_work_that_outlives_its_token_is_delivered(discord, bot, owner):
    late = asyncio.Event()
    async with Site() as site, bot.serving():

        async def slow_feed(_):
            await late.wait()
            return Page(rss([{"title": "Worth the wait", "link": site.url("/1")}]))

        feed = site.route("/feed", slow_feed)
        assert await (
            await discord.command(owner, "digest", sources=feed, preview=True)
        ).acknowledged()
        discord.advance(16 * 60)
        late.set()
        assert (await discord.expect("Worth the wait")).channel is discord.dm(owner)


async def test_in_a_forum_each_card_is_a_post_that_can_be_discussed(
    discord, bot, owner, feed, cards
):
    forum = discord.add_channel("ideas", forum=True)
    async with bot.serving():
        start = await discord.say(owner, "What is new?", where=forum)
        await discord.command(owner, "digest", where=start.channel, sources=feed)
        card, other = await cards()
        assert card.channel.parent is forum and card.channel is not other.channel
        await discord.press(owner, card, "Save")
        await discord.until(lambda: card.edits)
        await discord.say(owner, "why", mention=True, thread=card)
        assert "vacuum" in (await discord.expect("", discord.dm(owner))).text


async def test_discuss_asks_in_a_form_and_answers_in_the_cards_thread(
    discord, bot, owner, ana, feed, cards
):
    async with bot.serving():
        await discord.command(owner, "digest", sources=feed)
        card, _ = await cards()
        await discord.press(ana, card, "Discuss")
        await discord.submit(ana, {"question": "How fast is vacuum now?"})
        thread = await discord.until(lambda: card.has_thread)
        await discord.expect("twice as fast", thread)
    assert discord.messages(thread)[0].text == MENTION_HINT


async def test_a_file_verifies_any_message_until_it_is_deleted(discord, bot, owner, ana):
    here = f"discord:{discord.server.id}:{discord.server.general.id}"
    async with bot.serving():
        shared = await discord.say(owner, "docs add", mention=True, files=POLICY)
        await discord.expect("policy.md")
        claim = await discord.say(ana, "We keep logs for 270 days.")
        await discord.shortcut(ana, claim, "Verify")
        await discord.expect("180 days", await discord.until(lambda: claim.has_thread))
        await discord.until(lambda: not discord.thinking)

        async def erased():
            return not (await bot.run("docs list", channel=here))["documents"]

        assert not await erased()
        await discord.delete_message(shared)
        await eventually(erased)


async def test_a_dm_is_a_channel_of_its_own_once_enabled(discord, start_bot, settings, owner):
    dm = discord.dm(owner)
    async with (await start_bot(**settings)).serving():
        await discord.say(owner, "help", where=dm)
        await discord.command(owner, "focus", topics="Postgres")
        await discord.expect("Postgres")
    assert not discord.messages(dm)
    async with (await start_bot(**settings, INSIGHTGAP_DISCORD_DMS="true")).serving():
        await discord.say(owner, "focus", where=dm)
        assert "Postgres" not in (await discord.expect("focus", dm)).text


async def test_a_stranger_manages_nothing_until_an_admin_says_so(discord, bot, owner, ana, feed):
    async with bot.serving():
        await discord.command(ana, "follow", sources=feed)
        assert (await discord.expect("Only a manager")).private_to is ana
        await discord.command(ana, "role", person=ana, role="admin")
        await discord.expect("Only an admin")
        await discord.command(owner, "role", person=ana, role="manager")
        await discord.expect("is now a manager")
        await discord.command(ana, "follow", sources=feed)
        await discord.expect("Example feed")


async def test_a_blocked_person_can_neither_ask_nor_vote(discord, bot, owner, ana, feed, cards):
    async with bot.serving():
        await discord.command(owner, "digest", sources=feed)
        card, _ = await cards()
        await discord.command(owner, "block", person=ana)
        await discord.expect(f"<@{ana.id}> is now blocked")
        await discord.say(ana, "help", mention=True)
        await discord.press(ana, card, "Save")
        refusal = await discord.expect("may not use")
    assert [one for one in discord.messages() if one.private_to is ana] == [refusal]
    assert card.edits == 0


async def test_a_second_server_is_not_served_unless_it_is_named(
    discord, start_bot, settings, owner
):
    second = discord.add_server("Second")
    async with (await start_bot(**settings)).serving():
        await discord.command(owner, "focus", topics="Postgres")
        await discord.expect("Postgres")
        await discord.command(second.owner, "focus", where=second.general)
        await discord.expect("does not serve", second.general)
    both = f"discord:{discord.server.id},discord:{second.id}"
    async with (await start_bot(**settings, INSIGHTGAP_WORKSPACES=both)).serving():
        await discord.command(second.owner, "focus", where=second.general, topics="Kernels")
        assert "Postgres" not in (await discord.expect("Kernels", second.general)).text


async def test_a_replayed_request_with_an_unconfirmed_answer_is_answered_once(discord, bot, owner):
    async with bot.serving():
        discord.faults.once("dropped", r"POST /channels/\d+/messages")
        act = await discord.command(owner, "focus", topics="Postgres")
        await discord.replay(act)
        await discord.until(lambda: discord.faults.injected)
        discord.advance(10 * 60)  # past the time for which Discord remembers a nonce
        await discord.until(lambda: not discord.thinking)
    assert len(discord.messages()) == 1


async def test_whoever_asked_hears_of_a_missing_permission(discord, bot, owner):
    await discord.deny(discord.server.general, world.SEND)
    async with bot.serving():
        await discord.command(owner, "focus", topics="Postgres")
        assert (await discord.expect("lacks a permission")).ephemeral_for is owner


async def test_the_program_serves_from_its_own_process(discord, database_url, settings, ana):
    server = await asyncio.create_subprocess_exec(
        *program("serve"), env=environment(**settings, DATABASE_URL=database_url)
    )
    try:
        await discord.until(lambda: discord.gateway.connected, seconds=60)
        await discord.command(ana, "help")
        await discord.expect("digest")
    finally:
        server.send_signal(signal.SIGTERM)
    assert await server.wait() == 0
