"""What people see when a platform fails. Long runs with real processes are in tests/base/delivery."""

import asyncio
import time
from types import SimpleNamespace

import pytest

from core.base.chat import hold
from core.base.chat.inbox import Inbox
from core.base.chat.message import Button, CodeBlock, Message, paragraph
from core.base.chat.outbox import post
from core.base.store.database import one
from tests.harness import eventually

pytestmark = pytest.mark.every_platform


async def posted(team, *blocks):
    async with team.bot.database.transaction() as db:
        channel = await one(db, "SELECT id FROM channels WHERE key = %s", [team.key])
        more = Button(label="More", action="feed.more")
        await post(db, channel["id"], Message(blocks=blocks, buttons=(more,)))
    await team.settle()
    return team.messages.public


async def test_a_vote_taken_back_after_an_unconfirmed_edit_leaves_the_card_clean(crowd, feed):
    (card,) = (await crowd.command("ana", f"digest {feed} --size 1")).cards
    crowd.fail_next("edit", "500 after", times=5)
    saving = asyncio.create_task(crowd.press("mia", card, "Save"))
    await eventually(lambda: "Saved by mia" in card.text)

    crowd.mend()
    await asyncio.gather(saving, crowd.press("mia", card, "Save"))

    assert "Saved by" not in card.text


@pytest.mark.parametrize(("fault", "arrived"), [("500 before", 0), ("dropped", 1)])
async def test_a_private_answer_in_doubt_is_not_repeated_and_its_asker_is_told(
    crowd, feed, fault, arrived
):
    (card,) = (await crowd.command("ana", f"digest {feed} --size 1")).cards
    crowd.fail_next("whisper", fault)
    crowd.fail_next("post", "dropped")

    seen = await crowd.press("mia", card, "Details")

    assert len(seen.containing("Why this card")) == arrived
    assert seen.one("may not have reached you").private_to == "mia"


async def test_when_only_the_retry_of_a_reply_arrives_it_is_answered_once(crowd, monkeypatch):
    failures = [ConnectionError("The first delivery gets nowhere.")] * 2
    receive = Inbox.receive

    async def stumbling(inbox, event):
        if failures:
            raise failures.pop()
        await receive(inbox, event)

    monkeypatch.setattr(Inbox, "receive", stumbling)
    assert len(await crowd.mention("mia", "focus bees")) == 1 and not failures


async def test_long_answers_arrive_whole_with_their_buttons(crowd):
    await crowd.command("ana", "sources")
    words = [f"word{number:05}" for number in range(1450)]
    five_legal_blocks = [paragraph(" ".join(words[at::5])) for at in range(5)]

    parts = await posted(crowd, *five_legal_blocks, CodeBlock("print(1)\n" * 500))

    whole = parts.text + "".join(file.decode() for part in parts for file in part.files.values())
    assert all(word in whole for word in words) and whole.count("print(1)") >= 500
    assert parts.offering("More")


async def test_a_sender_frozen_after_recording_a_send_posts_nothing_when_it_wakes(
    crowd, monkeypatch
):
    await crowd.command("ana", "sources")
    platform = crowd.bot.wired._platforms[crowd.key.partition(":")[0]]
    send, awake = platform.send, asyncio.Event()

    async def frozen(to, part, key):
        monkeypatch.setattr(platform, "send", send)
        async with crowd.bot.database.connection() as db:
            await db.execute("UPDATE senders SET leased_until = now()")
        await crowd.expect("Just once")  # From whoever took over.
        monkeypatch.setattr(hold, "time", SimpleNamespace(time=lambda: time.time() + 20))
        try:
            return await send(to, part, key)
        finally:
            awake.set()

    monkeypatch.setattr(platform, "send", frozen)
    await posted(crowd, paragraph("Just once"))
    await asyncio.wait_for(awake.wait(), 30)

    assert len(crowd.messages.containing("Just once")) == 1
