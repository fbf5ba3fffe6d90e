from dataclasses import replace

import pytest

from adapters.discord import interactions
from core.base.chat.commands import Command
from core.base.chat.events import Called, Invited, Pressed, Role, Room, Said
from core.base.chat.message import Button, Form, Message, Question, Title, paragraph
from core.base.chat.platform import Destination
from tests.standins.discord import world


async def post_card(discord, platform, channel=None):
    card = Message(
        blocks=(Title("Postgres 19"), paragraph("It is twice as fast.")),
        buttons=(Button(label="Save", action="save", id="b1"),),
    )
    to = Destination(workspace=discord.server.id, channel=(channel or discord.server.general).id)
    return discord.posts[await platform.send(to, platform.render(card)[0], "card")]


async def test_a_slash_command_arrives_with_typed_arguments(discord, listen, heard, ana):
    await listen()
    act = await discord.command(ana, "digest", size=3, preview=True, sources="<https://a.org/x> b")

    event = await heard()
    assert event.body == Called(
        "digest", {"size": 3, "preview": True, "sources": "https://a.org/x b"}
    )
    assert (event.workspace, event.channel) == (discord.server.id, discord.server.general.id)
    assert event.room == Room(name="general", open_to_all=True)
    assert await act.acknowledged()
    assert act.original.loading and act.original.private_to is ana


async def test_groups_people_choices_and_files_need_no_code_of_their_own(
    discord, listen, heard, ana
):
    await listen()
    await discord.command(ana, "role", person=ana, role="admin")
    assert (await heard(1)).body == Called("role", {"person": ana.id, "role": "admin"})
    await discord.command(ana, "docs show")
    assert (await heard(2)).body == Called("docs")
    await discord.command(ana, "docs add", files={"notes.md": b"hello"})
    event = await heard(3)
    assert event.body == Called("docs add")
    assert [(file.name, file.size_bytes) for file in event.attachments] == [("notes.md", 5)]
    with pytest.raises(AssertionError, match="out of range"):
        await discord.command(ana, "digest", size=21)


async def test_commands_are_synced_only_when_they_changed(discord, listen, reception):
    async def syncs_after_a_start(**options):
        await (await listen(**options)).stop()
        return sum(call.startswith("PUT") for call in discord.rest.calls)

    assert [await syncs_after_a_start(), await syncs_after_a_start()] == [1, 1]
    reception.commands = (replace(reception.commands[0], help="Other."), *reception.commands[1:])
    assert await syncs_after_a_start() == 2
    reception.commands += (Command(name="docs list", help="List them."),)
    assert await syncs_after_a_start() == 3
    assert [await syncs_after_a_start(dms=True), await syncs_after_a_start(dms=True)] == [4, 4]


async def test_suggestions_fit_discords_limits(discord, listen, reception, ana):
    reception.suggestions = [("a", "blog " * 40), ("u" * 101, "blog"), ("c", "news")]
    await listen()
    [(value, label)] = await discord.complete(ana, "digest", sources="blo")
    assert value == "a" and label.endswith("…")
    assert await discord.complete(ana, "digest", sources="nothing") == []


async def test_the_context_menu_hands_in_a_message_the_bot_could_not_read(
    discord, listen, heard, ana
):
    await listen()
    draft = await discord.say(ana, "We keep logs 180 days", files={"draft.md": b"x"})
    await discord.shortcut(ana, draft, "Verify this")

    event = await heard()
    assert event.body == Called("verify", {"claim": "We keep logs 180 days"})
    assert event.message == event.attachments[0].ref == draft.id


async def test_a_file_keeps_its_name_in_any_script_and_when_forwarded(discord, listen, heard, ana):
    await listen()
    files = {"合同 v2.pdf": b"x", "规范 v2.pdf": b"y", "notes.md": b"z"}
    shared = await discord.say(ana, "docs add", mention=True, files=files)
    assert [file.name for file in (await heard()).attachments] == list(files)

    forward = discord.publish(shared.channel, ana, {}, [], forwards=shared)
    await discord.shortcut(ana, forward, "Verify this")
    assert [file.name for file in (await heard(2)).attachments] == list(files)


async def test_the_context_menu_reads_a_card(discord, listen, platform, heard, ana):
    await listen()
    await discord.shortcut(ana, await post_card(discord, platform), "Verify this")
    assert (await heard()).body.arguments == {"claim": "It is twice as fast."}


async def test_a_button_with_a_form_hands_in_only_the_submission(
    discord, listen, platform, reception, heard, ana
):
    choices = Question(name="feeds", label="Feeds", choices=(("a", "A"), ("b", "B")))
    reception.forms["b1"] = Form(title="Ask", questions=(Question(name="q", label="Q"), choices))
    card = await post_card(discord, platform)
    await listen()
    await discord.press(ana, card, "Save")
    submission = await discord.submit(ana, {"q": "Why?", "feeds": ["a", "b"]})

    event = await heard()
    assert (event.body, event.message) == (Pressed("b1", {"q": "Why?", "feeds": "a\nb"}), card.id)
    assert await submission.acknowledged() and not discord.thinking


async def test_the_owner_and_those_who_manage_the_server_are_admins(
    discord, listen, reception, heard
):
    people = [discord.server.owner, discord.add_user("mod", admin=True), discord.add_user("guest")]
    await listen()
    for person in people:
        await discord.command(person, "sources")
        await discord.say(person, "sources", mention=True)
    await heard(6)
    assert {(event.profile.name, event.profile.role) for event in reception.events} == {
        ("owner", Role.ADMIN),
        ("mod", Role.ADMIN),
        ("guest", Role.MEMBER),
    }


async def test_a_mention_arrives_as_plain_text(discord, listen, heard, ana):
    await listen()
    await discord.say(
        ana, f"<@{discord.bot.id}>, ask <@!12> in <#34>: <https://a.org/?b=1&c> <:ok:5>"
    )
    assert (await heard()).body == Said("ask @12 in #34: https://a.org/?b=1&c :ok:", True)


async def test_bots_edits_and_unreadable_talk_are_not_handed_in(
    discord, listen, platform, heard, ana
):
    await listen()
    await post_card(discord, platform)
    await discord.say(discord.add_user("other", bot=True), "sources", mention=True)
    talk = await discord.say(ana, "verify: the bot cannot read this")
    talk.mentions.append(discord.bot)
    await discord.edit_message(talk, f"<@{discord.bot.id}> sources")
    await discord.say(ana, "last", mention=True)
    assert (await heard()).body.text == "last"


async def test_with_the_intent_talk_is_read_but_not_addressed(discord, listen, heard, ana):
    discord.content_intent = True
    await listen()
    await discord.say(ana, "verify: this")
    assert (await heard(1)).body == Said("verify: this", False)
    await discord.say(ana, f"<@&{discord.server.bot_role}> sources")
    assert (await heard(2)).body == Said("sources", True)


async def test_a_reply_to_a_card_names_it_unless_it_cannot_be_read(
    discord, listen, platform, heard, ana
):
    card = await post_card(discord, platform)
    await listen()
    await discord.say(ana, "no ping", reply_to=card)
    await discord.say(ana, "why?", reply_to=card, mention=True)
    assert (await heard()).body == Said("why?", True, card.id)


async def test_with_the_intent_a_reply_needs_no_ping(discord, listen, platform, heard, ana):
    discord.content_intent = True
    card = await post_card(discord, platform)
    await listen()
    await discord.say(ana, "why?", reply_to=card)
    assert (await heard()).body == Said("why?", True, card.id)


async def test_public_threads_belong_to_their_channel_and_private_ones_to_themselves(
    discord, listen, platform, heard, ana
):
    general, forum = discord.server.general, discord.add_channel("ideas", forum=True)
    card, post = await post_card(discord, platform), await post_card(discord, platform, forum)
    secret = discord.add_thread(general, ana, "secret", private=True)
    await discord.archive(discord.thread_under(card, ana))
    await listen()

    await discord.say(ana, "a", mention=True, thread=card)
    event = await heard(1)
    assert (event.channel, event.thread, event.room.name) == (general.id, card.id, "general")
    await discord.press(ana, post, "Save")
    event = await heard(2)
    assert (event.channel, event.thread, event.message) == (forum.id, post.id, post.id)
    await discord.command(ana, "sources", where=secret)
    event = await heard(3)
    assert (event.channel, event.thread) == (secret.id, None)


async def test_a_message_is_held_in_order_while_the_database_is_away(
    discord, listen, reception, heard, ana
):
    await listen()
    reception.failures_left = 3
    await discord.say(ana, "first", mention=True)
    await discord.say(ana, "second", mention=True)
    await heard(2)
    assert [event.body.text for event in reception.events] == ["first", "second"]


async def test_a_command_is_acknowledged_only_once_it_is_stored(discord, listen, reception, ana):
    await listen()
    reception.delays = [0.3]
    act = await discord.command(ana, "sources")
    assert await act.acknowledged()
    assert len(reception.events) == 1


async def test_a_command_that_cannot_be_stored_is_told_so(
    discord, listen, reception, ana, monkeypatch
):
    monkeypatch.setattr(interactions, "STORING_SECONDS", 0.2)
    await listen()
    reception.failures_left = 1000
    await discord.command(ana, "sources")
    assert (await discord.expect("try again")).private_to is ana
    assert not reception.events and not discord.thinking


async def test_each_server_is_a_workspace_and_an_unserved_one_is_told(
    discord, listen, reception, heard
):
    second, third = discord.add_server("Second"), discord.add_server("Third")
    reception.unserved = {third.id}
    await listen()
    await discord.command(third.owner, "sources", where=third.general)
    await discord.command(second.owner, "sources", where=second.general)
    assert (await discord.expect("not served")).private_to is third.owner
    assert (await heard()).workspace == second.id


async def test_dms_are_off_until_enabled(discord, listen, heard, ana):
    await listen()
    await discord.say(ana, "sources", where=discord.dm(ana))
    with pytest.raises(AssertionError, match="not offered"):
        await discord.command(ana, "sources", where=discord.dm(ana))
    await discord.say(ana, "last", mention=True)
    assert (await heard()).body.text == "last"


async def test_dms_are_for_members_of_a_served_server(discord, listen, reception, heard, ana):
    elsewhere = discord.add_server("Elsewhere")
    reception.unserved = {elsewhere.id}
    await listen(dms=True)
    await discord.say(elsewhere.owner, "sources", where=discord.dm(elsewhere.owner))
    await discord.command(elsewhere.owner, "sources", where=discord.dm(elsewhere.owner))
    await discord.expect("only from members")
    said = await discord.say(ana, "sources", where=discord.dm(ana))

    event = await heard()
    assert (event.workspace, event.channel) == (discord.server.id, discord.dm(ana).id)
    assert event.room.direct and event.body.addressed
    await discord.delete_message(said)
    assert await discord.until(lambda: reception.deleted) == [(discord.server.id, said.id)]


async def test_deleting_a_message_reports_its_files(discord, listen, reception, heard, ana):
    await listen()
    said = await discord.say(ana, "docs add", mention=True, files={"a.md": b"a"})
    [file] = (await heard()).attachments
    await discord.delete_message(said)
    assert await discord.until(lambda: reception.deleted) == [(discord.server.id, file.ref)]


async def test_the_bot_says_hello_only_where_it_may_post(discord, listen, heard):
    mute, open = discord.add_server("A", with_bot=False), discord.add_server("B", with_bot=False)
    await listen()
    await discord.invite(mute, world.VIEW)
    await discord.invite(open)
    event = await heard()
    assert (event.body, event.workspace, event.channel) == (Invited(), open.id, open.general.id)


async def test_an_invitation_before_the_first_start_counts_once(discord, listen, reception, heard):
    await discord.invite(discord.add_server("New", with_bot=False))
    await (await listen()).stop()
    await listen()
    await heard(2)
    assert len({event.key for event in reception.events}) == 1


async def test_stopping_stores_what_has_arrived(discord, listen, reception, ana):
    listener = await listen()
    reception.delays = [0.3]
    act = await discord.command(ana, "sources")
    await discord.until(lambda: not reception.delays)
    await listener.stop()
    assert len(reception.events) == 1 and act.response and not listener.connected
