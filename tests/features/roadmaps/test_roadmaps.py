import re

from core.base.store.database import rows
from tests.courses import HANDBOOK, PAGES, publish, queries
from tests.standins.model import Fault, prompt_of
from tests.standins.web import Page


def titles(result):
    return [step["title"] for step in result["roadmap"]["steps"]]


def number_of(words, body):
    return int(re.search(rf"\[(\d+)\] [^\n]*{re.escape(words)}", prompt_of(body))[1])


async def test_with_no_model_each_step_is_a_page_that_was_read_and_is_on_the_topic(bot, site):
    made = await bot.run("roadmap replication --web")

    assert set(titles(made)) == set(PAGES) - {"Growing tomatoes"}
    for step in made["roadmap"]["steps"]:
        (reading,), words = step["reading"], PAGES[step["title"]]
        assert reading["source"] == site.urls[step["title"]] and reading["quote"] in words
    assert "1 page that could not be read" in made["notes"][0]
    assert "No chat model" in made["notes"][-1]


async def test_too_little_material_is_said_and_not_padded(bot, site):
    slots = PAGES["Replication slots"]
    publish(site, {"Slots": slots, "Slots, mirrored": slots, "Failover": PAGES["Failover"]})

    assert "enough for only 2 steps" in await bot.read("roadmap replication --web")
    assert (await bot.run("roadmap beekeeping --web"))["status"] == "too_little"
    assert (await bot.run("roadmap ???"))["error"]["code"] == "bad_usage"
    assert (await bot.run("roadmaps"))["roadmaps"] == []


async def test_a_failed_search_is_named_and_the_documents_still_give_a_roadmap(
    bot, site, documents
):
    site.route("/search", lambda _: Page("No", status=403))

    made = await bot.run("roadmap sharding --web")

    assert set(titles(made)) == set(HANDBOOK) and "A web search failed" in made["notes"][0]
    elsewhere = await bot.run("roadmap sharding --web", channel="other")
    assert elsewhere["status"] == "too_little" and "A web search failed" in elsewhere["notes"][0]
    assert (await bot.run("roadmaps open 1", channel="other"))["error"]["code"] == "not_found"


async def test_malformed_steps_are_dropped_and_queries_never_see_a_document(
    clever, model, site, documents
):
    def steps(body):
        good = [
            {
                "title": title,
                "goal": "Explain how sharding works here.",
                "readings": [number_of(HANDBOOK[title][:40], body)],
                "question": "What does sharding change?",
            }
            for title in HANDBOOK
        ]
        last = good[-1] | {"title": "Bad"}
        bad = [
            "just words",
            last | {"readings": "the first"},
            last | {"readings": [99]},
            last | {"question": " "},
            last | {"goal": "Read https://made.up/sharding first."},
            last | {"goal": "Run 731 shards."},
            good[0] | {"title": "The same reading again"},
        ]
        return {"steps": [good[0], *bad, *good[1:]]}

    model.script({"queries": ["sharding basics", "sharding http://made.up/x"]}, steps)

    made = await clever.run("roadmap sharding --web")

    assert [(s["n"], s["title"]) for s in made["roadmap"]["steps"]] == list(enumerate(HANDBOOK, 1))
    assert any("Dropped 7 steps" in note for note in made["notes"])
    assert sorted(queries(site)) == ["sharding", "sharding basics"]
    assert "Zanzibar" not in model.prompts[0] and "Zanzibar" in model.prompts[1]


async def test_a_model_that_fails_leaves_a_plain_roadmap(clever, model):
    model.otherwise = Fault(400)

    made = await clever.run("roadmap replication --web")

    assert len(titles(made)) == 6 and "each step is one reading" in made["notes"][-1]


async def test_removing_a_document_takes_its_steps_and_every_stored_word(bot, documents):
    assert "Zanzibar" in await bot.read("roadmap sharding --web")

    await bot.read("docs remove handbook.md")

    assert (await bot.run("roadmaps"))["roadmaps"] == []
    async with bot.database.connection() as db:
        for table in ("roadmap_steps", "runs", "run_data", "run_events", "run_steps", "outbox"):
            assert "Zanzibar" not in str(await rows(db, f"SELECT * FROM {table}"))


async def test_a_new_plan_with_too_little_leaves_the_old_one(bot, site):
    before = titles(await bot.run("roadmap replication --web"))
    publish(site, {})

    assert "stays as it was" in await bot.read("roadmaps replan 1")
    assert titles(await bot.run("roadmaps done 1 2")) == before
    assert "only 6 steps" in (await bot.run("roadmaps done 1 7"))["error"]["cause"]


async def test_forget_me_takes_a_persons_roadmaps_and_ticks(bot):
    await bot.read("roadmap learning replication --web")
    assert (await bot.run("roadmaps done 1 1"))["roadmap"]["done"] == 1

    await bot.read("forget me")

    async with bot.database.connection() as db:
        for table in ("roadmaps", "roadmap_steps", "roadmap_ticks"):
            assert await rows(db, f"SELECT * FROM {table}") == []


async def test_a_first_sentence_that_begins_with_the_pages_title_is_quoted_whole(bot, site):
    publish(site)
    steps = (await bot.run("roadmap replication --web"))["roadmap"]["steps"]
    goals = {step["title"]: step["goal"] for step in steps}
    assert "“Synchronous replication makes a commit wait" in goals["Synchronous replication"]
