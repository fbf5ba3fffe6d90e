"""Memory in a team, on Slack and on Discord."""

import re

from core.base.store.database import rows
from tests.features.actions.office import sending
from tests.knowledge.memory.looking import holding
from tests.standins.smtp import MailServer
from tests.stories.conftest import team_on


async def test_every_table_with_an_author_has_an_eraser(bot):
    async with bot.database.connection() as db:
        found = await rows(
            db,
            "SELECT table_name FROM information_schema.columns JOIN pg_tables"
            " ON (schemaname, tablename) = (table_schema, table_name)"
            " WHERE table_schema = 'insightgap' AND column_name = 'author'",
        )
    erased = {table for eraser in bot.wired.router.erasers for table in eraser.tables}
    assert {row["table_name"] for row in found} == erased


async def test_forget_me_leaves_none_of_a_persons_words(crowd, feed):
    await crowd.mention("mia", "remember We deploy on Quokkahost")
    await crowd.mention("mia", "remember I prefer short answers")
    await crowd.command("mia", "profile language Swahili")
    for line in (
        "docs add --text Quokkapaste backups run nightly.",
        "focus quokkafocus databases",
        "seed Customers keep asking for quokkaseed",
        "verify quokkaclaim backups run weekly",
        'do write_file {"path": "notes.md", "content": "quokkafile"}',
        "do quokkatool {}",
    ):
        await crowd.command("mia", line)
    await crowd.mention("mia", "Why are quokkaquestion indexes slow?")
    card = (await crowd.command("mia", f"digest {feed}")).cards.containing("Postgres")[0]
    await crowd.press("mia", card, "Save")
    await crowd.talk("ben", "Only between us: wombattalk")
    await crowd.command("ana", "remember The office is in Oslo")
    answer = (await crowd.mention("ben", "Where do we deploy?")).one("Quokkahost")
    await crowd.command("ben", "recall deploy")
    assert "Only a manager" in (await crowd.mention("ben", "remember We now deploy on Fly")).text
    for word in ("host", "paste", "focus", "seed", "claim", "file", "tool", "question"):
        assert await holding(crowd.bot, f"quokka{word}")

    warning = (await crowd.command("mia", "forget me")).one("cannot be undone")
    assert await holding(crowd.bot, "quokka")
    told = await crowd.press("mia", warning, "Erase my words")
    assert all(words in told.one("What remains").text for words in ("Audit", "Backups", "posted"))
    assert told.public.one("focus was erased") and "withdrawn" in answer.text
    for words in ("quokka", "short answers", "Swahili", "wombattalk"):
        assert not await holding(crowd.bot, words)
    assert "Oslo" in (await crowd.command("ben", "recall office")).text
    await crowd.press("ana", card, "Save")
    assert "Saved by ana" in card.text


async def test_forget_me_revives_no_fact_that_someone_else_has_corrected_since(crowd):
    for who, days in (("ana", 10), ("mia", 20), ("mia", 30), ("ana", 40)):
        await crowd.command(who, f"remember We keep logs for {days} days")
    await crowd.press("mia", (await crowd.command("mia", "forget me")).one(), "Erase my words")
    answer = (await crowd.command("ben", "ask How long do we keep logs?")).text
    assert "40 days" in answer and "10 days" not in answer


async def test_what_someone_corrected_stays_history_when_they_are_forgotten(crowd):
    for who, days in (("ana", 10), ("ana", 20), ("mia", 30)):
        await crowd.command(who, f"remember We keep logs for {days} days")
    await crowd.press("mia", (await crowd.command("mia", "forget me")).one(), "Erase my words")

    assert "0 days" not in (await crowd.command("ben", "ask How long do we keep logs?")).text
    found = (await crowd.bot.run("recall logs", channel=crowd.key))["memories"]
    (later,) = (each["id"] for each in found if "20" in each["text"])
    await crowd.command("ana", f"forget {later}")
    assert "History, since corrected" in (await crowd.command("ben", "recall logs")).text


async def test_a_fact_from_a_dm_never_appears_in_a_channel(crowd):
    await crowd.restart(INSIGHTGAP_DISCORD_DMS="true")
    await crowd.command("ana", "remember The office is in Oslo")
    await crowd.tell("ben", "remember The office alarm code is 4471")
    await crowd.tell("ben", "remember I prefer short answers")
    assert "4471" in (await crowd.tell("ben", "What is the office alarm code?")).text
    for line in ("recall office alarm code", "ask What is the office alarm code?", "profile"):
        assert "4471" not in (await crowd.command("ben", line)).text


async def test_a_question_and_its_answer_go_with_their_document(crowd):
    await crowd.command("ana", "docs add --name Logs --text Logs are kept in the Narwhal vault.")
    await crowd.mention("ben", "Where are logs kept?")
    assert "memories" in await holding(crowd.bot, "Narwhal")
    assert "Asked “Where are logs kept?”" in (await crowd.command("ben", "profile")).text
    await crowd.command("ana", "docs remove Logs")
    assert not await holding(crowd.bot, "Narwhal")
    assert "memories" not in await holding(crowd.bot, "logs kept")


async def test_forget_me_withdraws_a_waiting_request_and_erases_its_run(database_url, tmp_path):
    async with (
        MailServer() as mail,
        team_on("slack", database_url, tmp_path, **mail.settings()) as team,
    ):
        await team.add("mia", "manager")
        refused = (await team.command("ana", sending(body="Hello"))).offering("Approve")
        await team.fill_in("mia", refused, "Reject", reason="quokkareason")
        assert "Why: quokkareason" in (await team.command("mia", "profile")).text
        await team.command("mia", sending(body="quokkabody"))
        assert "approvals" in await holding(team.bot, "quokkabody")

        warning = (await team.command("mia", "forget me")).one()
        assert "stopping" in (await team.press("mia", warning, "Erase my words")).text
        assert not await holding(team.bot, "quokka") and not mail.received


async def test_a_forgotten_memory_leaves_the_posts_that_repeated_it(crowd):
    told = (await crowd.command("mia", "remember We deploy on Quokkahost")).one("Remembered")
    other = (await crowd.command("mia", "remember The office is in Oslo")).one("Remembered")
    await crowd.command("ben", "recall deploy")

    await crowd.command("mia", f"forget {re.search(r'memory ([0-9]+)', told.text)[1]}")

    assert "withdrawn" in told.text and "Oslo" in other.text
    assert not crowd.messages.public.containing("Quokkahost")
    assert not await holding(crowd.bot, "quokka")


async def test_forget_me_unmutes_and_tells_the_channel(crowd):
    await crowd.command("mia", "mute quokkamute")
    await crowd.command("ana", "mute crypto")
    told = await crowd.press(
        "mia", (await crowd.command("mia", "forget me")).one(), "Erase my words"
    )
    assert told.public.one("no longer muted") and not await holding(crowd.bot, "quokka")
    assert "crypto" in (await crowd.command("ben", "mute")).text


async def test_a_forgotten_question_leaves_the_card_that_it_lifted(bot, feed):
    await bot.run("ask Do tomatoes grow on a balcony?")
    await bot.run(f"digest {feed} --size 10")
    assert "cards" in await holding(bot, "tomatoes grow")
    (event,) = (await bot.run("profile"))["events"]
    await bot.read(f"forget {event['id']}")
    assert not await holding(bot, "tomatoes grow")
