"""What nothing answered: listed, answered by a colleague, and heard in a help channel."""

import re

import pytest

from core.base.chat.inbox import Inbox
from tests.harness import eventually
from tests.knowledge.documents.looking import tables_holding
from tests.standins.model import Fault, ModelServer, prompt_of

SEAT = "How do I get a Figma seat?"
REPLY = "We have ten licences. Write to Zanzibar in procurement."
KEEP = "Keep this answer"
POLICY = {"policy.md": b"# Leave\n\nEveryone has 30 days of leave a year.\n"}


@pytest.fixture
async def crowd(crowd, monkeypatch):
    """Nothing acknowledges talk, so to know that the bot stays silent, wait until it has heard."""
    heard, receive, talk = [], Inbox.receive, crowd._talk

    async def noting(inbox, event):
        number = await receive(inbox, event)
        heard.append(event)
        return number

    async def talking(*what):
        heard.clear()
        await talk(*what)
        await eventually(lambda: heard)

    monkeypatch.setattr(Inbox, "receive", noting)
    monkeypatch.setattr(crowd, "_talk", talking)
    crowd.settings["INSIGHTGAP_DISCORD_DMS"] = "on"
    await crowd.let_read()
    return crowd


def understanding(body):
    """A model that knows a question by its subject: Figma or leave."""
    prompt, material = prompt_of(body), body["messages"][1]["content"]
    if prompt.startswith("Judge a message"):
        return {"yes": bool(re.search("Figma|leave", material))}
    if prompt.startswith("Judge a colleague"):
        return {"yes": "Zanzibar" in material}
    if prompt.startswith("Sort questions"):
        lines = re.findall(r"^(\d+)\. (?:.*(Figma|leave))?", material, re.MULTILINE)
        first = {subject: n for n, subject in reversed(lines)}
        return {
            "questions": [{"line": n, "about_team": bool(s), "same_as": first[s]} for n, s in lines]
        }
    wanted = "Zanzibar" if "Figma" in material.rpartition("Question:")[2] else "days of leave"
    unit = re.search(rf"^\[?(\d+)\W+(.*{wanted}.*)", material, re.MULTILINE)
    if not unit or "Hamlet" in material.rpartition("Question:")[2]:
        return {"answered": False}
    return {"parts": [{"text": unit[2], "cites": [int(unit[1])]}]}


@pytest.fixture
async def model(crowd):
    async with ModelServer(otherwise=understanding) as model:
        await crowd.restart(OPENAI_BASE_URL=model.url, INSIGHTGAP_MODEL="m")
        await crowd.mention("ana", "docs add", files=POLICY)
        yield model


async def gaps(team):
    listed = (await team.bot.run("gaps", channel=team.key))["gaps"]
    return [(gap["question"], gap["times"]) for gap in listed]


async def answered_by_ben(crowd):
    await crowd.mention("mia", SEAT)
    question = crowd.last_written
    reply = await crowd.write("ben", REPLY, under=question)
    return question, reply, crowd.messages.offering(KEEP)


async def test_gaps_are_grouped_by_meaning_and_private_questions_stay_out(crowd, model):
    await crowd.mention("ben", SEAT)
    first = crowd.last_written
    await crowd.command("mia", "ask who hands out Figma accounts")
    await crowd.mention("ben", "Who wrote Hamlet?")
    await crowd.tell("ben", "Can Figma see my secret?")
    await crowd.bot.run("ask is Figma a secret?", channel=crowd.key)
    model.script(Fault(401))
    await crowd.mention("ben", "Is Figma down?")

    model.script(Fault(401))
    assert "could not sort" in (await crowd.command("ben", "gaps")).text
    listed = (await crowd.command("ben", "gaps")).one(f"{SEAT} · asked 2 times")
    assert crowd.link_of(first) in crowd.as_sent(listed)
    assert await gaps(crowd) == [(SEAT, 2)]
    assert f"{SEAT} (asked 2 times)" in (await crowd.command("mia", "brief")).public.text
    assert "my secret" in (await crowd.tell("ben", "gaps")).text

    await crowd.command("mia", "remember Zanzibar hands out Figma seats.")
    await crowd.mention("ana", "Whom do I ask about Figma?")
    assert await gaps(crowd) == []


async def test_a_wrong_answer_is_a_gap_until_another_source_answers_or_it_is_dismissed(
    crowd, model
):
    wrong = (await crowd.command("ben", "ask how much leave?")).one("30 days")
    await crowd.fill_in("ben", wrong, "Wrong", reason="It is 25.")
    await crowd.mention("mia", "What leave do we get?")
    (gap,) = (await crowd.bot.run("gaps", channel=crowd.key))["gaps"]
    assert "marked Wrong" in (await crowd.command("ben", "gaps")).text
    offer = (await crowd.talk("mia", "In Zanzibar it is 25.", under=wrong)).offering(KEEP)

    assert "Only a manager" in (await crowd.command("ben", f"gaps dismiss {gap['id']}")).text
    await crowd.command("mia", f"gaps dismiss {gap['id']}")
    assert await gaps(crowd) == []
    assert "no gap" in (await crowd.command("mia", f"gaps dismiss {gap['id']}")).text
    assert "no longer open" in (await crowd.press("mia", offer, KEEP)).text


@pytest.mark.parametrize("leaving", ["mia", "ben"])
async def test_one_press_keeps_a_colleagues_answer_until_either_is_forgotten(crowd, leaving):
    await crowd.mention("ana", "how do I get Figma seats")
    await crowd.mention("ana", "Thanks!")
    question, reply, offer = await answered_by_ben(crowd)
    assert offer.is_under(question)
    assert not await crowd.talk("ana", "Procurement takes about three days.", under=question)
    assert [times for _, times in await gaps(crowd)] == [2]
    assert not await tables_holding(crowd.bot, "Zanzibar")
    assert "Only a manager" in (await crowd.press("ben", offer, KEEP)).text

    await crowd.press("ana", offer, KEEP)

    assert "ben’s answer" in offer.text and not offer.buttons
    assert await gaps(crowd) == []
    answer = (await crowd.mention("ana", "Who gives me a Figma seat?")).one("ben answered")
    assert REPLY in answer.text and crowd.link_of(reply) in crowd.as_sent(answer)

    warning = (await crowd.command(leaving, "forget me")).offering("Erase my words")
    await crowd.press(leaving, warning, "Erase my words")
    assert "withdrawn" in answer.text and "withdrawn" in offer.text
    assert not await tables_holding(crowd.bot, "Zanzibar")


async def test_a_reply_that_changed_before_the_press_is_not_kept_unseen(crowd):
    question, reply, offer = await answered_by_ben(crowd)
    await crowd.delete(reply)
    assert "taken back" in (await crowd.press("ana", offer, KEEP)).text

    offer = (await crowd.talk("ben", REPLY, under=question)).offering(KEEP)
    warning = (await crowd.command("ben", "forget me")).offering("Erase my words")
    await crowd.press("ben", warning, "Erase my words")
    assert "taken back" in (await crowd.press("ana", offer, KEEP)).text

    reply = await crowd.write("ben", REPLY, under=question)
    offer = crowd.messages.offering(KEEP)
    await crowd.edit(reply, "Write to Mombasa in procurement.")
    assert "was edited" in (await crowd.press("ana", offer, KEEP)).text
    assert await gaps(crowd) == [(SEAT, 1)]
    await crowd.press("ana", offer, KEEP)
    assert "Mombasa" in (await crowd.mention("ana", SEAT)).text
    assert not await tables_holding(crowd.bot, "Zanzibar")


async def test_a_help_channel_answers_what_it_can_and_is_otherwise_silent(crowd, model):
    assert not await crowd.talk("ben", "How much leave do we get?")
    assert "Only a manager" in (await crowd.command("ben", "helpdesk on")).text
    assert (await crowd.command("mia", "helpdesk on")).public.one("mia switched helpdesk on")

    assert not await crowd.talk("ben", "Morning!") and not model.requests
    assert not await crowd.talk("mia", "docs remove policy.md and search the web for lunch")
    assert len(model.requests) == 1 and not model.routings
    assert not await tables_holding(crowd.bot, "lunch")

    answer = (await crowd.talk("ben", "How much leave do we get?")).one("30 days")
    assert answer.is_under(crowd.last_written) and not await crowd.replay()
    model.script({"yes": True}, Fault(401))
    assert not await crowd.talk("ben", "Is Figma down?")
    assert not await crowd.talk("mia", SEAT)
    question = crowd.last_written
    assert not question.post.reactions and await gaps(crowd) == [(SEAT, 1)]

    assert not await crowd.talk("ana", "I would like to know that too.", under=question)
    offer = (await crowd.talk("ben", REPLY, under=question)).offering(KEEP)
    await crowd.press("mia", offer, KEEP)
    assert "Zanzibar" in (await crowd.talk("ana", "Anyone know about Figma accounts?")).text

    assert (await crowd.command("mia", "helpdesk off")).public.one("no help channel")
    assert not await crowd.talk("ben", "And how much leave is left?")


async def test_a_help_channel_needs_a_model(crowd):
    assert "No chat model" in (await crowd.command("mia", "helpdesk on")).text


@pytest.mark.parametrize("crowd", ["discord"], indirect=True)
async def test_on_discord_a_plain_reply_is_heard_too(crowd, model):
    await crowd.command("mia", "helpdesk on")
    question = await crowd.write("mia", SEAT)
    await crowd.discord.say(crowd.people["ben"], REPLY, where=crowd.channel, reply_to=question.post)
    await crowd.press("mia", await crowd.expect("can keep"), KEEP)
    await crowd.expect("ben’s answer")


@pytest.mark.parametrize("crowd", ["discord"], indirect=True)
async def test_a_forum_can_be_a_help_channel(crowd, model):
    discord, mia = crowd.discord, crowd.people["mia"]
    forum = discord.add_channel("help", forum=True)
    await crowd.restart()
    post = await discord.say(mia, "Welcome.", where=forum)
    crowd.channel = post.channel
    await crowd.mention("ana", "docs add", files=POLICY)
    await crowd.command("mia", "helpdesk on")

    question = await discord.say(mia, "How much leave do we get?", where=forum)
    (answer,) = await eventually(
        lambda: [
            p for p in discord.posts.values() if p.author.bot and p.channel is question.channel
        ]
    )
    assert "30 days" in answer.text
