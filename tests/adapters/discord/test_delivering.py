from dataclasses import replace
from datetime import UTC, datetime

import pytest

from adapters.discord.messages import MENTION_HINT
from adapters.discord.platform import DiscordPlatform
from core.base.chat.events import Attachment, Pressed, Profile, Role, Room
from core.base.chat.message import Button, File, Message, Title, paragraph, say
from core.base.chat.platform import Destination, NotSent, Part, TooLong, Undeliverable, Unfindable
from core.base.errors import Problem, Throttled
from tests.standins.discord import world
from tests.standins.discord.service import Discord

POSTING = r"POST /channels/\d+/(messages|threads)$"
CARD = Message(
    blocks=(Title("Postgres 19 *is* out"), paragraph("Faster.")),
    buttons=(Button(label="Save", action="save", id="b1"),),
)


@pytest.fixture
def general(discord):
    return Destination(workspace=discord.server.id, channel=discord.server.general.id)


@pytest.fixture
def part(platform):
    return lambda what: platform.render(say(what) if isinstance(what, str) else what)[0]


@pytest.fixture
def send(discord, platform, part):
    async def send(to, what, key=None):
        return discord.posts[await platform.send(to, part(what), key or discord.clock.new_id())]

    return send


@pytest.fixture
async def asked(discord, listen, heard, general, ana):
    """Where a private answer to Ana's slash command goes."""
    await listen()
    assert await (await discord.command(ana, "sources")).acknowledged()
    return replace(general, only_for=ana.id, ticket=(await heard()).ticket)


async def fail_to_send(platform, to, part):
    since = datetime.now(UTC)
    with pytest.raises(Exception) as raised:
        await platform.send(to, part, "key")
    assert not isinstance(raised.value, NotSent | Throttled | TooLong | Undeliverable)
    return since


def texts(discord):
    return [message.text for message in discord.messages()]


async def test_a_card_with_a_file_is_posted_edited_and_deleted(
    discord, platform, general, send, part
):
    card = await send(general, replace(CARD, files=(File("résumé 1.csv", b"a,b"),)))
    assert (card.buttons, card.files) == (["Save"], {"résumé 1.csv": b"a,b"})
    await platform.edit(general, card.id, part("Removed."), "key")
    assert (card.text, card.buttons, card.files, card.edits) == ("Removed.", [], {}, 1)
    await platform.delete(general, card.id)
    await platform.delete(general, card.id)
    assert not discord.messages()


async def test_a_thread_is_named_for_its_card_and_asks_once_for_mentions(
    discord, general, send, part
):
    card = await send(general, CARD)
    under = replace(general, under=card.id)
    first = await send(under, "One")
    restarted = DiscordPlatform(discord.token, discord.api_url)
    discord.advance(3600)
    await restarted.send(under, part("Two"), "two")
    await restarted.close()

    assert (first.thread, first.channel.name) == (card.id, "Postgres 19 *is* out")
    assert [one.text for one in discord.messages(first.channel)] == [MENTION_HINT, "One", "Two"]


async def test_with_the_intent_no_mention_is_asked_for(discord, general, part, ana):
    discord.content_intent = True
    platform = DiscordPlatform(discord.token, discord.api_url)
    await platform.send(replace(general, under=(await discord.say(ana, "Hi")).id), part("One"), "k")
    await platform.close()
    assert texts(discord) == ["One"]


async def test_a_thread_whose_start_went_unconfirmed_is_used(discord, general, send):
    card = await send(general, CARD)
    discord.faults.once("500 after", "POST .*/threads")
    assert (await send(replace(general, under=card.id), "One")).thread == card.id
    assert [body["code"] for _, body in discord.rest.refusals] == [160004]


@pytest.mark.parametrize("place", ["dm", "private thread", "no permission"])
async def test_where_no_thread_can_start_the_answer_is_a_reply(
    discord, platform, general, send, part, ana, place
):
    channel = {
        "dm": discord.dm(ana),
        "private thread": discord.add_thread(discord.server.general, ana, "t", private=True),
        "no permission": discord.server.general,
    }[place]
    await discord.deny(discord.server.general, world.CREATE_THREADS)
    question = await discord.say(ana, "Why?", where=channel)
    to = replace(general, channel=channel.id, under=question.id)

    answer = await send(to, "Because.")
    await platform.edit(to, answer.id, part("So."), "key")
    assert (answer.reply_to, answer.channel, answer.text) == (question, channel, "So.")


async def test_a_channel_full_of_threads_gets_a_reply_if_the_bot_may_reply(
    discord, general, send, ana
):
    discord.server.general.full_of_threads = True
    question = await discord.say(ana, "Why?")
    to = replace(general, under=question.id)
    assert (await send(to, "Because.")).reply_to is question

    await discord.deny(discord.server.general, world.HISTORY)
    with pytest.raises(Undeliverable, match="Read Message History"):
        await send(to, "Because.")


async def test_an_archived_thread_is_reopened_and_a_locked_one_is_not(
    discord, platform, general, send, part
):
    to = replace(general, under=(await send(general, CARD)).id)
    answer = await send(to, "One")
    await discord.archive(answer.channel)
    await platform.edit(to, answer.id, part("Two"), "key")
    assert answer.text == "Two"

    await discord.archive(answer.channel, locked=True)
    with pytest.raises(Undeliverable, match="locked") as raised:
        await send(to, "Three")
    assert not raised.value.channel_closed


async def test_a_card_in_a_forum_is_a_post(discord, platform, general, send, part):
    forum = discord.add_channel("ideas", forum=True)
    to = replace(general, channel=forum.id)
    card = await send(to, CARD)
    await discord.archive(card.channel)
    await platform.edit(to, card.id, part("Saved."), "key")
    assert (card.thread, card.channel.parent, card.text) == (card.id, forum, "Saved.")
    assert (await send(replace(to, under=card.id), "More")).channel is card.channel

    forum.requires_tag = True
    with pytest.raises(Undeliverable, match="tag"):
        await send(to, CARD)


@pytest.mark.parametrize("fault", ["500 before", "500 after", "dropped"])
@pytest.mark.parametrize("later_seconds", [0, 3600])
@pytest.mark.parametrize("place", ["channel", "thread", "forum", "dm"])
async def test_an_uncertain_post_ends_up_there_once(
    discord, platform, general, send, part, ana, fault, later_seconds, place
):
    to = {
        "channel": general,
        "thread": replace(general, under=(await send(general, CARD)).id),
        "forum": replace(general, channel=discord.add_channel("ideas", forum=True).id),
        "dm": replace(general, only_for=ana.id),
    }[place]
    await send(to, "Earlier")
    discord.faults.once(fault, POSTING)
    since = await fail_to_send(platform, to, part("Answer"))
    discord.advance(later_seconds)

    found = await platform.find(to, part("Answer"), "key", since)
    assert (found is None) == (fault == "500 before")
    ref = found or await platform.send(to, part("Answer"), "key")
    assert [one.id for one in discord.messages() if one.text == "Answer"] == [ref]


async def test_the_same_words_a_moment_earlier_are_not_taken_for_the_answer(
    discord, platform, general, send, part
):
    earlier = await send(general, "Done.")
    discord.faults.once("500 before", POSTING)
    since = await fail_to_send(platform, general, part("Done."))
    assert await platform.find(general, part("Done."), "key", since) != earlier.id
    assert texts(discord) == ["Done.", "Done."]


async def test_a_card_is_found_under_hundreds_of_messages(discord, platform, general, part, ana):
    since = datetime.now(UTC)
    for number in range(230):
        await discord.say(ana, f"Talk {number}")
        if number == 150:
            ref = await platform.send(general, part(CARD), "key")
    discord.advance(3600)
    assert await platform.find(general, part(CARD), "key", since) == ref


async def test_a_long_rate_limit_is_reported_and_holds_up_no_other_channel(discord, general, send):
    discord.faults.once("429", POSTING, seconds=12.5)
    with pytest.raises(Throttled) as raised:
        await send(general, "One")
    assert raised.value.retry_after_seconds == 12.5
    discord.faults.once("429", POSTING, seconds=0.05)
    await send(replace(general, channel=discord.add_channel("other").id), "Two")
    assert texts(discord) == ["Two"]


async def test_a_channels_own_limit_is_reported(discord, general, send):
    discord.rest.posts_per_five_seconds = 2
    with pytest.raises(Throttled):
        for number in range(10):
            await send(general, str(number))


async def test_after_a_global_limit_nothing_is_sent_until_it_ends(discord, general, send):
    discord.faults.once("global 429", POSTING, seconds=30)
    for _ in range(2):
        with pytest.raises(Throttled):
            await send(general, "One")
    assert not discord.messages()


async def test_what_cannot_be_delivered_says_why(discord, platform, general, send):
    async def refused(to, what, why):
        with pytest.raises(Undeliverable, match=why) as raised:
            await send(to, what)
        return raised.value.channel_closed

    thread = (await send(replace(general, under=(await send(general, CARD)).id), "One")).channel
    await discord.delete_channel(thread)
    assert not await refused(replace(general, thread=thread.id), "Two", "deleted")
    big = Message(blocks=(), files=(File("big.bin", bytes(11 * 2**20)),))
    assert not await refused(general, big, "larger than")
    with pytest.raises(TooLong):
        await platform.send(general, Part(payload={"content": "x" * 2001}), "key")
    await discord.deny(discord.server.general, world.EMBED)
    assert not await refused(general, CARD, "Embed Links")
    await discord.kick(discord.server)
    assert await refused(general, "Three", "cannot see")


async def test_with_discord_out_of_reach_nothing_was_sent(general, part):
    async with Discord() as gone:
        platform = DiscordPlatform(gone.token, gone.api_url)
    with pytest.raises(NotSent):
        await platform.send(general, part("One"), "key")
    with pytest.raises(Problem, match="did not answer"):
        await platform.room(general.workspace, general.channel)


async def test_private_answers_fill_the_response_and_never_replace_each_other(
    discord, platform, asked, send, part, ana
):
    first, second = await send(asked, "One"), await send(asked, "Two")
    await platform.edit(asked, second.id, part("Three"), "key")
    assert texts(discord) == ["One", "Three"] and not discord.thinking
    assert first.ephemeral_for is second.ephemeral_for is ana
    await platform.delete(asked, first.id)
    assert texts(discord) == ["Three"]


async def test_a_public_answer_ends_the_thinking(discord, asked, send, ana):
    assert (await send(replace(asked, only_for=None), "For all")).private_to is None
    assert not discord.thinking
    assert (await send(asked, "For Ana")).ephemeral_for is ana
    await send(replace(asked, only_for=None), "More")
    assert texts(discord) == ["For all", "For Ana", "More"]


async def test_answers_to_a_click_leave_the_card_alone(discord, listen, heard, general, send, ana):
    card = await send(general, CARD)
    await listen()
    await discord.press(ana, card, "Save")
    to = replace(general, ticket=(await heard()).ticket)
    await send(to, "For all")
    assert (await send(replace(to, only_for=ana.id), "For Ana")).ephemeral_for is ana
    assert card in discord.messages() and card.edits == 0


async def test_an_answer_that_overtakes_the_acknowledgement_arrives(
    discord, listen, heard, general, send, ana
):
    listener = await listen()
    discord.faults.once("slow", "callback", seconds=0.5)
    await discord.command(ana, "sources")
    ticket = (await heard()).ticket
    await discord.until(lambda: discord.faults.injected)
    answer = await send(replace(general, only_for=ana.id, ticket=ticket), "Quick")
    await listener.stop()
    assert discord.messages() == [answer] and answer.ephemeral_for is ana and not discord.thinking


@pytest.mark.parametrize("fault", ["500 before", "500 after"])
async def test_an_uncertain_private_answer_is_looked_up(discord, platform, asked, part, fault):
    discord.faults.once(fault, "PATCH", times=3)
    since = await fail_to_send(platform, asked, part("One"))
    if not await platform.find(asked, part("One"), "key", since):
        await platform.send(asked, part("One"), "key")
    assert texts(discord) == ["One"]


async def test_an_uncertain_follow_up_is_never_repeated(discord, platform, asked, send, part):
    await send(asked, "One")
    discord.faults.once("500 after", "POST /webhooks")
    since = await fail_to_send(platform, asked, part("Two"))
    with pytest.raises(Unfindable):
        await platform.find(asked, part("Two"), "key", since)
    assert texts(discord) == ["One", "Two"]


async def test_after_15_minutes_a_private_answer_is_a_dm_whose_buttons_work(
    discord, platform, asked, send, part, heard, ana
):
    discord.advance(16 * 60)
    answer = await send(asked, CARD)
    await platform.edit(asked, answer.id, part(CARD), "key")
    assert answer.channel is discord.dm(ana)

    await discord.press(ana, answer, "Save")
    event = await heard(2)
    assert (event.body, event.channel, event.message) == (Pressed("b1"), asked.channel, None)
    discord.server.general.hidden_from.add(ana)
    discord.announce_channel(discord.server.general)
    await discord.press(ana, answer, "Save")
    await discord.expect("no longer in")
    await heard(2)


async def test_a_private_threads_button_works_from_a_dm_only_for_its_members(
    discord, listen, heard, general, send, ana
):
    secret = discord.add_thread(discord.server.general, ana, "secret", private=True)
    ben = discord.add_user("ben")
    await discord.archive(secret)
    await listen()
    for person in (ben, ana):
        carried = await send(replace(general, channel=secret.id, only_for=person.id), CARD)
        await discord.press(person, carried, "Save")
    assert (await discord.expect("no longer in")).private_to is ben
    assert ((await heard()).user, (await heard()).channel) == (ana.id, secret.id)


@pytest.mark.parametrize("blocks_bot", [False, True])
async def test_someone_who_takes_no_dms_is_told_once_without_the_content(
    discord, general, send, blocks_bot
):
    shy = discord.add_user("shy", takes_dms=False)
    shy.blocks_bot = blocks_bot
    for _ in range(2):
        with pytest.raises(Undeliverable):
            await send(replace(general, only_for=shy.id), "Secret")
    [note] = texts(discord)
    assert "slash command" in note and "Secret" not in note


async def test_a_worker_learns_of_people_and_rooms_without_a_gateway(
    discord, platform, general, ana
):
    server, mod = discord.server, discord.add_user("mod", admin=True)
    assert await platform.profile(server.id, ana.id) == Profile(name="ana", role=Role.MEMBER)
    for admin in (mod, server.owner):
        assert (await platform.profile(server.id, admin.id)).role is Role.ADMIN
    other = discord.add_server("Other")
    with pytest.raises(Problem, match="not in this server"):
        await platform.profile(server.id, other.owner.id)

    assert await platform.room(server.id, general.channel) == Room(name="general", open_to_all=True)
    assert (await platform.room(server.id, discord.dm(ana).id)).direct
    with pytest.raises(Undeliverable, match="not in this server"):
        await platform.room(server.id, other.general.id)
    await discord.deny(server.general, world.SEND)
    with pytest.raises(Undeliverable, match="may not post"):
        await platform.room(server.id, general.channel)


async def test_a_download_is_limited_and_carries_no_token(discord, platform, ana):
    [upload] = (await discord.say(ana, "", files={"my notes é.md": b"x" * 100})).uploads
    file = Attachment(name=upload.name, url=upload.url, size_bytes=1, ref="1")
    assert await platform.download(file, 100) == upload.content
    assert "Authorization" not in discord.download_headers[0]
    with pytest.raises(Problem, match="over the limit"):
        await platform.download(file, 99)
    discord.advance(2 * 86_400)
    with pytest.raises(Problem, match="expired"):
        await platform.download(file, 100)


async def test_a_file_on_another_host_is_not_fetched(platform):
    async with Discord() as other:
        [upload] = other.uploaded([("a.md", b"a")])
        with pytest.raises(Problem, match="not on Discord's"):
            await platform.download(
                Attachment(name="a.md", url=upload.url, size_bytes=1, ref=""), 9
            )
        assert not other.download_headers
