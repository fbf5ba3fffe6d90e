from datetime import UTC, datetime

from core.base.chat.channels import named_channel
from core.knowledge.memory.notes import ExchangeNote, write_note
from core.knowledge.memory.threads import RECENT, summarize, summary_of, working_memory
from tests.features.research.world import MEMORY, QUESTION, Web
from tests.knowledge.memory.looking import holding
from tests.news import DATABASES, FOOTBALL, GARDENS, items, link_of, titles
from tests.standins.model import ModelServer
from tests.standins.web import rss

FACT = "The launch is in Reykjavik, at the Harpa concert hall."


async def test_what_the_channel_asked_moves_the_digest_less_than_a_vote(bot, site):
    await bot.run(f"follow {site.serve('/feed', rss(items(DATABASES, FOOTBALL, GARDENS)))}")
    tomatoes, question = "Tomatoes that thrive on a balcony", "Do tomatoes grow on a balcony?"
    before = await bot.run("digest --preview --size 100")
    await bot.run(["ask", question], channel="other")
    await bot.run("remember We like tomatoes on a balcony")
    assert titles(await bot.run("digest --preview --size 100")) == titles(before)

    await bot.run(["ask", question])
    assert titles(await bot.run("digest --preview --size 100"))[0] == tomatoes != titles(before)[0]
    assert f"asked about: “{question}”" in await bot.read(f"why {link_of(tomatoes)}")

    await bot.run(f"save {link_of(next(iter(DATABASES)))}")
    assert titles(await bot.run("digest --preview --size 100"))[0] in DATABASES
    events = (await bot.run("profile"))["events"]
    assert [each["text"].split()[0] for each in events] == ["Saved", "Asked"]
    await bot.run("forget me")
    assert not await holding(bot, "tomatoes grow")


async def test_research_is_remembered_without_the_pages_words_and_is_forgotten(start_bot, site):
    Web(site)
    bot = await start_bot(SEARXNG_URL=site.url(), INSIGHTGAP_EMBEDDING_MODEL="off")
    assert MEMORY in (await bot.run(["research", f"{QUESTION} For project Zanzibar."]))["report"]
    (found,) = (await bot.run("recall Kestrel"))["memories"]
    assert found["kind"] == "conclusion" and "artifact 1" in found["text"]
    assert "memories" not in await holding(bot, "8 GB")
    assert {"runs", "artifact_versions", "run_events"} <= await holding(bot, "Zanzibar")
    await bot.read("forget me")
    assert not await holding(bot, "Zanzibar")


async def long_thread(bot, exchanges):
    lines = [FACT, *(f"And what about item {number}?" for number in range(exchanges - 1))]
    async with bot.database.transaction() as db:
        channel = await named_channel(db, "local")
        for line in lines:
            note = ExchangeNote(
                person=bot.wired.operator,
                at=datetime.now(UTC),
                thread="t",
                said=line,
                replied="Nothing is known.",
            )
            await write_note(db, channel, note)
    async with bot.database.connection() as db:
        return await working_memory(bot.wired, db, channel, "t", "Where is the launch?")


async def test_a_long_thread_keeps_a_fact_from_its_start(bot):
    memory = await long_thread(bot, 70)
    assert len(memory.recent) == RECENT and memory.recent[-2].text == "And what about item 68?"
    assert [each.text for each in memory.older[:2]] == [FACT, "Nothing is known."]
    await bot.read(f"forget {memory.older[0].id}")
    assert not await holding(bot, "Reykjavik")


async def test_a_model_writes_the_summary_which_goes_with_any_of_its_messages(start_bot):
    async with ModelServer() as model:
        model.script({"summary": "They launch in Iceland."})
        settings = {"OPENAI_BASE_URL": model.url, "INSIGHTGAP_MODEL": "small"}
        bot = await start_bot(INSIGHTGAP_EMBEDDING_MODEL="off", **settings)
        first, *_ = (await long_thread(bot, 11)).older
        await summarize(bot.wired, None, channel_id=first.channel_id, thread="t")
        async with bot.database.connection() as db:
            text, sources = await summary_of(db, await named_channel(db, "local"), "t")
        assert text == "They launch in Iceland." and first.source in sources
        assert FACT in model.prompts[0]
        await bot.read(f"forget {first.id}")
        assert not await holding(bot, "Iceland")
