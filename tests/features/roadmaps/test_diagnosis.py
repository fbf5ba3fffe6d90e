from datetime import UTC, datetime, timedelta

from core.base.chat.channels import named_channel
from core.knowledge.memory.records import NewMemory, store, take_turn
from tests.features.roadmaps.test_roadmaps import number_of
from tests.standins.model import finding


async def asked(bot, channel_name, *topics):
    async with bot.database.transaction() as db:
        channel = await named_channel(db, channel_name)
        await take_turn(db, channel.id)
        for n, topic in enumerate(topics):
            at = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(hours=n)
            event = NewMemory(
                kind="event", text=f"Asked: {topic}", said_at=at, act="asked", topic=topic
            )
            await store(db, channel, bot.wired.operator, event)


async def test_with_no_model_it_gives_the_counts_and_the_next_step(bot):
    assert "nothing of your learning" in await bot.read("progress")
    await asked(bot, "local", "slots", "lag")
    await bot.run("roadmap replication --web")
    await bot.run("roadmaps done 1 1")

    result = await bot.run("progress")

    counts, events, advice = result["points"]
    assert counts["text"] == "replication: █░░░░░ 1 of 6 steps" and "asked 2" in events["text"]
    assert advice["kind"] == "next" and advice["rests_on"][0]["source"] == "roadmap 1, step 2"
    assert "only the counts and the next step" in result["notes"][0]


async def test_a_models_points_rest_on_the_latest_fifty_events_of_this_channel(bot, clever, model):
    await asked(bot, "local", "the oldest matter", *["vacuum"] * 49, "why does fencing fail")
    await asked(bot, "secret", "the merger")

    def appraisal(body):
        line = [number_of("fencing", body)]
        strengths = [
            {"text": "You are a natural at fencing.", "rests_on": []},
            {"text": "You passed 17 fencing exams.", "rests_on": line},
            {"text": "You bake good bread.", "rests_on": line},
        ]
        unsure = {"text": "Die Abschottung gibt dir noch Rätsel auf.", "rests_on": line}
        return {"strengths": strengths, "weak_spots": [unsure], "next": []}

    model.script(appraisal)
    model.judge = finding({"bread": None})

    read = await clever.read("progress")

    assert "Die Abschottung gibt dir noch Rätsel auf." in read and "Rests on memory 51" in read
    assert "Strengths" not in read and "Left out 3 points" in read
    assert "oldest" not in model.prompts[0] and "merger" not in model.prompts[0]
