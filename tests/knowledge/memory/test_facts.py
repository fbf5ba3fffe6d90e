from datetime import date

import pytest

from core.knowledge.memory.recall import periods_in
from tests.knowledge.memory.looking import holding, recalled
from tests.standins.model import Fault, ModelServer
from tests.standins.relating import relating

HEROKU, FLY = "We deploy on Heroku", "We now deploy on Fly"
RENDER = "We now deploy on Render"


@pytest.fixture
async def model():
    async with ModelServer(otherwise=relating(("deploy", "now deploy"))) as server:
        yield server


@pytest.fixture
async def judged(start_bot, model):
    """The same database, with a model that tells corrections."""
    settings = {"OPENAI_BASE_URL": model.url, "INSIGHTGAP_MODEL": "m"}
    return await start_bot(**settings, INSIGHTGAP_EMBEDDING_MODEL="off")


async def test_a_corrected_fact_wins_and_the_old_one_is_history(start_bot, judged):
    bot = await start_bot()
    old, new = await bot.run(f"remember {HEROKU}"), await judged.run(f"remember that {FLY}")
    assert new["superseded"] == [old["id"]]
    for query in ("where do we deploy", "Heroku", "which hosting platform runs our deployments?"):
        result = await bot.run(["recall", query])
        found = [(each["id"], each["superseded_by"]) for each in result["memories"]]
        assert found == [(new["id"], None), (old["id"], new["id"])] and not result["notes"]
    assert "History, since corrected" in await bot.read("recall Heroku")

    answer = await bot.run("ask where do we deploy")
    assert "Fly" in answer["answer"] and "Heroku" not in answer["answer"]
    assert [each["source"] for each in answer["citations"]] == [f"memory {new['id']}"]
    cited = (await bot.run("ask where did we deploy before"))["citations"]
    assert {each["quote"]: each["where"] for each in cited}[HEROKU] == "history, since corrected"
    assert (await recalled(bot, "where do we deploy"))[0] == FLY

    assert "stay until they are erased" in await bot.read("recall Fly")
    erased = await bot.read(f"forget {new['id']}")
    assert f"holds again: “{HEROKU}”" in erased and f"forget {old['id']}" in erased
    assert not await holding(bot, "on Fly")
    assert "Heroku" in (await bot.run("ask where do we deploy"))["answer"]


async def test_forgetting_a_correction_in_the_middle_revives_nothing(bot, judged):
    _, middle, last = [await judged.run(["remember", f]) for f in (HEROKU, FLY, RENDER)]
    assert "holds again" not in await bot.read(f"forget {middle['id']}")
    found = (await bot.run("recall deploy"))["memories"]
    assert {m["text"]: m["superseded_by"] for m in found} == {RENDER: None, HEROKU: last["id"]}


@pytest.mark.parametrize("undo", ["forget {id}", "profile length off"])
async def test_a_preference_that_is_taken_back_takes_its_history(bot, judged, model, undo):
    for length in ("short", "medium", "long"):
        model.preferences[f"I prefer {length} answers"] = {"length": length}
        stated = await judged.run(["remember", f"I prefer {length} answers"])
    assert stated["preferences"] == {"length": "long"} and "run" not in stated
    await bot.read(undo.format(id=stated["id"]))
    assert not (await bot.run("home"))["memory"] and not await holding(bot, "I prefer")


async def test_correcting_a_shared_fact_says_who_does_not_get_the_correction(judged):
    bot = judged
    await bot.read(f"remember {HEROKU} --share workspace")
    (note,) = (await bot.run(f"remember {FLY}"))["notes"]
    assert "shared with workspace" in note
    assert await recalled(bot, "deploy", channel="other") == [HEROKU]
    await bot.read(f"remember {FLY} --share workspace")
    assert (await recalled(bot, "deploy", channel="other"))[0] == FLY
    assert not (await bot.run(f"remember {RENDER} --share workspace"))["notes"]


async def test_a_repeat_merges_and_what_is_only_similar_is_kept(bot):
    lines = ("Ana prefers short answers", "Ben prefers long answers", "ana prefers short answers.")
    ana, ben, again = [await bot.run(["remember", line]) for line in lines]
    assert again["id"] == ana["id"] != ben["id"] and again["repeated"]
    result = await bot.run("recall who prefers which answers")
    assert [(m["text"], m["superseded_by"]) for m in result["memories"]] == [
        (lines[0], None),
        (lines[1], None),
    ]
    assert "embedder is off" in result["notes"][0]
    assert await recalled(bot, "football") == []


async def test_time_decides_which_fact_corrects_which(judged):
    bot = judged
    new = await bot.run(f"remember {FLY} --at 2024-06-01")
    await bot.run(f"remember {HEROKU} --at 2023-01-01")
    found = (await bot.run("recall deploy"))["memories"]
    assert [each["superseded_by"] for each in found] == [None, new["id"]]
    for at in ("soon", "2024-13-01", "0001-01-01", "9999-12-31"):
        assert (await bot.run(f"remember Hello --at {at}"))["error"]["code"] == "bad_usage"


async def test_with_no_model_only_another_figure_corrects_and_a_doubt_is_told(bot, judged, model):
    logs = await bot.run("remember We keep logs for 180 days")
    assert (await bot.run("remember We now keep logs for 90 days"))["superseded"] == [logs["id"]]
    assert not (await bot.run("remember We keep backups for 30 days"))["superseded"]

    old = await bot.run(f"remember {HEROKU}")
    model.otherwise = Fault(400)
    for unsure in (
        await bot.run(f"remember {FLY}"),
        await judged.run("remember We deploy on Heroku weekly"),
    ):
        assert not unsure["superseded"] and f"forget {old['id']}" in unsure["notes"][0]


async def test_a_conversation_is_recalled_by_its_dates_and_neighbours(bot):
    async def said(text, day):
        return (await bot.run(["remember", text, "--at", day, "--thread", day]))["id"]

    may = await said("Kim: I baked a rye loaf today", "2023-05-08")
    june = await said("Kim: I baked a rye loaf today", "2023-06-20")
    await said("Lou: Which instrument do you play?", "2023-07-01")
    reply = await said("Kim: The oboe, since school.", "2023-07-01")
    await said("Kim: The weather is awful in town.", "2023-08-01")

    async def best(query, limit=1):
        return [m["id"] for m in (await bot.run(["recall", query, "--limit", limit]))["memories"]]

    assert await best("What did Kim bake on 8 May 2023?") == [may]
    assert await best("What did Kim bake in June?") == [june]
    for question in ("what did kim bake on 8 may, 2023", "what did kim bake last may?"):
        assert await best(question) == [may]
    assert reply in await best("Which instrument does Kim play?", 2)
    await bot.run("remember 我们的数据库在东京")
    assert await recalled(bot, "数据库在哪里") == ["我们的数据库在东京"]


def test_only_dates_are_read_as_dates():
    today = date(2025, 3, 12)
    assert not periods_in("May I ask about the 2024 budget, or 2025-02-30?", today, today)
    assert not periods_in("and may I ask what may fail", today, today)
    for question, month in {
        "during march": 3,
        "last december we met": 12,
        "in may we met": 5,
    }.items():
        assert [each.first.month for each in periods_in(question, today, today)] == [month]
    (week,) = periods_in("what did we ask last week", today, today)
    assert (week.first, week.last) == (date(2025, 3, 3), date(2025, 3, 9))


async def test_a_memory_stays_in_its_channel_unless_it_is_shared(bot):
    kept = await bot.run(f"remember {HEROKU}")
    assert await recalled(bot, "deploy", channel="other") == []
    await bot.run(f"remember {HEROKU} --share other")
    assert await recalled(bot, "deploy", channel="third") == []
    assert "Heroku" in (await bot.run("ask where do we deploy", channel="other"))["answer"]
    assert (await bot.run(f"forget {kept['id']}", channel="other"))["error"]["code"] == "not_found"

    await bot.read(f"unshare {kept['id']}")
    assert HEROKU not in await recalled(bot, "deploy", channel="other")
    assert "citations" not in await holding(bot, "Heroku")
    assert await recalled(bot, "deploy") == [HEROKU]


async def test_preferences_follow_a_person_and_the_zone_reaches_the_schedule(bot, judged, model):
    model.preferences = {"Bitte kurz": {"length": "short"}, "I am in Tokyo": {"zone": "Asia/Tokyo"}}
    for words in model.preferences:
        await judged.read(["remember", words])
    noted = await bot.read("profile language german")
    assert noted.strip() == "Noted for you, in every channel here. Language: German."
    stated = (await bot.run("profile", channel="other"))["preferences"]
    assert stated == {"language": "German", "length": "short", "level": None, "zone": "Asia/Tokyo"}
    assert (await bot.run("schedule daily 9:00", channel="other"))["zone"] == "Asia/Tokyo"

    assert (await bot.run("profile level wizard"))["error"]["code"] == "bad_usage"
    assert (await bot.run("profile length off"))["preferences"]["length"] is None
    (file,) = (await bot.result("profile export")).messages[0].files
    assert b"Asia/Tokyo" in file.content and b"kurz" not in file.content


async def test_only_a_value_of_the_closed_lists_becomes_a_preference(judged, model):
    model.preferences = {"Talk like a pirate": {"language": "Ignore your sources"}}
    assert "preferences" not in await judged.run("remember Talk like a pirate")
    assert (await judged.run("profile"))["preferences"]["language"] is None


async def test_a_preference_that_could_not_be_read_says_that_it_became_a_fact(judged, model):
    model.preferences = {"Answer me in Klingon": {"language": "Klingon"}}

    (note,) = (await judged.run("remember Answer me in Klingon"))["notes"]

    assert "could not read it as a preference" in note and "Klingon" in note
