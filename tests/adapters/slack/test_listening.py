import asyncio
import html
import json
import time

import aiohttp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.slack import events
from adapters.slack.listener import SlackListener
from core.base.chat.events import Called, Invited, Pressed, Said, Typed
from core.base.chat.message import Button, Form, Message, Question, paragraph, say
from core.base.chat.platform import Destination
from core.base.errors import Problem
from tests.standins.slack.delivery import signed
from tests.standins.slack.people import until
from tests.standins.slack.workspace import BOT_USER

socket_only = pytest.mark.parametrize("listener", ["socket"], indirect=True)
http_only = pytest.mark.parametrize("listener", ["http"], indirect=True)

FORM = Form(
    title="Set up",
    questions=(
        Question(name="focus", label="Focus", required=True),
        Question(name="sources", label="Sources", choices=(("hn", "HN"), ("arxiv", "arXiv"))),
    ),
)


@pytest.fixture
async def card(slack, platform):
    buttons = (Button(label="Save", action="a", id="b1"), Button(label="Ask", action="b", id="b2"))
    [part] = platform.render(Message(blocks=(paragraph("A card"),), buttons=buttons))
    slack.echoes = False
    await platform.send(Destination(workspace=slack.team, channel=slack.channel), part, "card")
    return slack.messages()[0]


async def test_a_slash_command_arrives_as_typed(slack, listener, desk, ana):
    act = await slack.command(ana, "follow <https://example.org/feed?a=1&amp;b=2|example.org/feed>")
    assert act.acked and await slack.replay(act)
    [event] = desk.events
    assert event.body == Typed("follow https://example.org/feed?a=1&b=2")
    assert (event.workspace, event.channel, event.user) == (slack.team, slack.channel, ana)
    assert event.ticket == act.envelopes[0].payload["response_url"]


async def test_a_mention_is_one_event_with_its_files_whichever_twin_is_first(
    slack, listener, desk, ana
):
    acts = [
        await slack.say(ana, "docs add", mention=True, files={"a.pdf": b"%PDF"}) for _ in range(12)
    ]
    assert await slack.replay(acts[0])
    firsts = {act.envelopes[0].payload["event"]["type"] for act in acts}
    assert firsts == {"message", "app_mention"}
    assert [event.message for event in desk.events] == [act.message.ts for act in acts]
    assert set(desk.received) == set(desk.events)
    for event in desk.events:
        assert (event.body, event.thread) == (Said("docs add", addressed=True), None)
        assert [(file.name, file.size_bytes) for file in event.attachments] == [("a.pdf", 4)]


async def test_only_mentions_and_dms_are_addressed(slack, listener, desk, ana, card):
    await slack.say(ana, "nice one", thread=card)
    await slack.say(ana, "is it true?", thread=card, mention=True)
    await slack.say(ana, "hello", channel=slack.dm(ana))
    assert [(event.body, event.thread) for event in desk.events] == [
        (Said("nice one", addressed=False), card.ts),
        (Said("is it true?", addressed=True), card.ts),
        (Said("hello", addressed=True), None),
    ]


async def test_edits_bots_and_notices_are_acknowledged_and_dropped(
    slack, listener, desk, ana, card
):
    said = await slack.say(ana, "helo", files={"a.txt": b"a"})
    base = {"type": "message", "channel": slack.channel, "text": f"<@{BOT_USER}> hi", "ts": "9.1"}
    acts = [
        await slack.edit(said.message, f"<@{BOT_USER}> hello"),
        await slack.announce(slack.message_event(card)),
        await slack.announce(base | {"user": ana, "bot_id": "B2"}),
        await slack.announce(base | {"type": "app_mention", "user": ana, "bot_id": "B2"}),
        await slack.announce(base | {"user": ana, "subtype": "channel_topic"}),
    ]
    assert all(envelope.acked for act in acts for envelope in act.envelopes)
    assert (len(desk.received), desk.deleted) == (1, [])


async def test_nothing_is_acknowledged_until_it_is_stored(slack, listener, desk, ana):
    desk.open.clear()
    typing = asyncio.create_task(slack.command(ana, "digest"))
    await desk.arrived.wait()
    await asyncio.sleep(0.1)
    assert not slack.courier.envelopes[0].acked
    desk.open.set()
    assert (await typing).acked


async def test_an_event_that_could_not_be_stored_comes_again(slack, listener, desk, ana):
    slack.courier.deadline_seconds, desk.failures = 0.5, 1
    act = await slack.say(ana, "ask: why?")
    assert not act.acked
    await slack.courier.settle()
    assert act.acked and [event.body.text for event in desk.events] == ["ask: why?"]


async def test_stopping_finishes_what_has_arrived(slack, listener, desk, ana):
    desk.open.clear()
    typing = asyncio.create_task(slack.command(ana, "digest"))
    await desk.arrived.wait()
    asyncio.get_running_loop().call_later(0.1, desk.open.set)
    await listener.stop()
    assert (await typing).acked and not listener.connected
    slack.courier.deadline_seconds = 0.2
    assert not (await slack.command(ana, "digest")).acked


@socket_only
async def test_one_persons_commands_are_stored_in_order(slack, listener, desk, ana):
    receive = desk.receive

    async def slow_at_first(event):
        await asyncio.sleep(0.1 if event.body.text == "first" else 0)
        await receive(event)

    desk.receive = slow_at_first
    await asyncio.gather(slack.command(ana, "first"), slack.command(ana, "second"))
    assert [event.body.text for event in desk.events] == ["first", "second"]


async def test_each_press_counts_once_and_its_answer_leaves_the_card_alone(
    slack, listener, desk, platform, ana, card
):
    await slack.say(ana, "a reply makes the card a root", thread=card)
    await slack.replay(await slack.press(ana, card, "Save"))
    await slack.press(ana, card, "Save")
    presses = desk.events[1:]
    assert [(e.body, e.message, e.thread) for e in presses] == [(Pressed("b1"), card.ts, None)] * 2

    to = Destination(
        workspace=slack.team, channel=slack.channel, only_for=ana, ticket=presses[0].ticket
    )
    await platform.send(to, platform.render(say("Saved"))[0], "k-1")
    assert [(m.text, m.private_to) for m in slack.messages()] == [("A card", None), ("Saved", ana)]


async def test_a_form_opens_and_only_its_submission_is_handed_in(slack, listener, desk, ana, card):
    desk.forms["b2"] = FORM
    await slack.press(ana, card, "Ask")
    act = await slack.submit(ana, {"Focus": "R&D <tools>", "sources": ["HN", "arXiv"]})
    assert await slack.replay(act)
    [event] = desk.events
    assert event.body == Pressed("b2", {"focus": "R&D <tools>", "sources": "hn\narxiv"})
    assert (event.channel, event.message) == (slack.channel, card.ts)


@socket_only
async def test_a_form_that_opens_too_late_says_so(slack, listener, desk, ana, card):
    async def slowly(*_):
        slack.workspace.skipped_seconds += 4
        return FORM

    desk.receive = slowly
    await slack.press(ana, card, "Ask")
    assert (await slack.wait_for("Press the button again")).private_to == ana


async def test_a_slow_command_shows_at_once_that_it_was_received(slack, listener, ana):
    [slow] = (await slack.command(ana, "verify we keep logs")).envelopes
    [unknown] = (await slack.command(ana, "vrfy")).envelopes
    assert slow.answer == {"text": "Received `verify`."}
    assert unknown.acked and unknown.answer is None


async def test_a_shortcut_calls_its_command_with_the_message(slack, listener, desk, ana):
    text = "*We* keep <https://example.org/logs|logs> for 180 days"
    claim = (await slack.say(ana, text, files={"draft.md": b"x"})).message
    await slack.shortcut(slack.add_user("Ben"), claim, "Verify")
    event = desk.events[-1]
    assert event.body == Called("verify", {"claim": "We keep logs for 180 days"})
    assert (event.message, event.attachments[0].name) == (claim.ts, "draft.md")


async def test_an_invitation_names_who_invited(slack, listener, desk, ana):
    channel = slack.add_channel("new", has_bot=False)
    await slack.replay(await slack.invite(ana, channel))
    assert [(e.body, e.channel, e.user) for e in desk.events] == [(Invited(), channel, ana)]


@pytest.mark.parametrize("in_dm", [False, True])
async def test_every_way_of_deleting_a_file_is_reported(slack, listener, desk, ana, in_dm):
    share = {"files": {"a.pdf": b"x"}, "channel": slack.dm(ana) if in_dm else None}
    posts = [(await slack.say(ana, "", **share)).message for _ in range(3)]
    await slack.say(ana, "a reply", thread=posts[2])
    await slack.delete_file(posts[0].files[0])
    await slack.delete(posts[1])
    await slack.delete(posts[2])
    assert desk.deleted == [("slack", slack.team, post.files[0].id) for post in posts]


async def test_an_outside_member_acts_in_the_bots_own_workspace(slack, listener, desk, card):
    slack.workspace.channels[slack.channel].shared = True
    partner = slack.add_user("Pat", outside=True)
    await slack.say(partner, "hello", mention=True)
    await slack.press(partner, card, "Save")
    assert [event.workspace for event in desk.events] == [slack.team] * 2


async def test_a_workspace_that_is_not_served_hears_so_in_private(slack, listener, desk, ana):
    async def nobody(*_):
        return False

    desk.serves = nobody
    assert (await slack.say(ana, "talk among people")).acked
    assert (await slack.command(ana, "digest")).acked
    await slack.wait_for("not served")
    assert [post.private_to for post in slack.messages()] == [ana]


@http_only
async def test_only_freshly_signed_requests_get_in(slack, listener, desk, ana):
    act = await slack.say(ana, "hello")
    body, secret = json.dumps(act.envelopes[0].payload), slack.signing_secret
    challenge = json.dumps({"type": "url_verification", "challenge": "c-123"})

    async def post(body, headers):
        headers = {"Content-Type": "application/json", **headers}
        async with aiohttp.request(
            "POST", slack.courier.request_url, data=body, headers=headers
        ) as reply:
            return reply.status, await reply.text()

    refused = [
        await post(body, {}),
        await post(body, signed(body, "another secret")),
        await post(body, signed(body, secret, at=time.time() - 310)),
        await post(body + " ", signed(body, secret)),
        await post(b"\xff{", signed("", secret)),
        await post("ssl_check=1", {}),
        await post(challenge, {}),
    ]
    assert {status for status, _ in refused} == {401}
    assert len(desk.received) == 1
    assert "c-123" in (await post(challenge, signed(challenge, secret)))[1]


@socket_only
async def test_in_socket_mode_no_http_request_gets_in(listener):
    assert (await listener.handle(None)).status == 404


@socket_only
async def test_a_refreshed_socket_misses_nothing(slack, listener, desk, ana):
    await slack.courier.refresh_sockets()
    while slack.courier.connections < 2:
        assert (await slack.command(ana, "during")).acked
        await asyncio.sleep(0.02)
    assert (await slack.command(ana, "after")).acked


@socket_only
async def test_a_lost_socket_is_reopened_though_slack_stumbles(slack, listener, ana, monkeypatch):
    monkeypatch.setattr("adapters.slack.listener.CONNECT_SECONDS", 0.5)
    slack.faults.fail("apps.connections.open", "500 before")
    slack.faults.fail("socket", "500 before")
    await slack.courier.close_sockets()
    await until(lambda: not listener.connected)
    await until(lambda: listener.connected)
    assert (await slack.command(ana, "digest")).acked


async def test_a_start_survives_a_hiccup_but_not_a_wrong_token(slack, platform, desk):
    slack.faults.fail("auth.test", "dropped")
    listener = SlackListener(platform, desk, app_token="xapp-wrong")
    with pytest.raises(Problem, match="SLACK_APP_TOKEN"):
        await listener.start()
    await listener.stop()


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        ("<@U0BOT>: follow <https://a.org/?x=1&amp;y=2>", "follow https://a.org/?x=1&y=2"),
        ("follow <https://a.org/feed|Their blog> <@U0BOT|bot>", "follow https://a.org/feed"),
        ("docs remove <http://notes.md|notes.md>", "docs remove notes.md"),
        ("write to <mailto:a@b.org|a@b.org>", "write to a@b.org"),
        ("share <#C1|general> <#C2|> with <@U1> <@U2|ben>", "share #C1 #C2 with @U1 @U2"),
        ("<!here> <!subteam^S1|@ops>", "@here @ops"),
        ("1 &lt; 2 &amp;&amp; &amp;lt; &lt;@U1&gt;", "1 < 2 && &lt; <@U1>"),
        ("<@U0BOT>\xa0`focus a_b_c`", "focus a_b_c"),
        ("*verify:* it is _really_ so", "verify: it is really so"),
        ("schedule */15 9-17 */2 * *", "schedule */15 9-17 */2 * *"),
        ("ask: __init__ and max_retry_count", "ask: __init__ and max_retry_count"),
    ],
)
def test_markup_is_undone(sent, meant):
    assert events.plain(events.unstyled(sent), BOT_USER) == meant


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(["<", ">", "&", "amp;", "lt;", "|", "@U0BOT", " ", "é"])))
def test_whatever_slack_escapes_comes_back_as_typed(pieces):
    typed = "".join(pieces)
    assert events.plain(html.escape(typed, quote=False), BOT_USER) == typed.strip()
