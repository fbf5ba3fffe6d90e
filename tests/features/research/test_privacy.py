"""What the team gave stays with it: out of queries, out of other channels, and gone when removed."""

import json

import pytest

from core.base.store.database import rows
from core.features.research import publication
from tests.features.research.world import MEMORY, QUESTION, citing, step_of
from tests.standins.model import prompt_of

SECRET = "Our Kestrel board pilot, called Zanzibar, runs edge inference in the Oslo depot."


@pytest.fixture
async def pilot(bot, tmp_path):
    (tmp_path / "pilot.md").write_text(f"# Pilot\n\n{SECRET}\n")
    await bot.run(["docs", "add", tmp_path / "pilot.md"])


async def everything_stored(bot):
    async with bot.database.connection() as db:
        tables = await rows(db, "SELECT tablename FROM pg_tables WHERE schemaname = 'insightgap'")
        return str(
            [await rows(db, f"SELECT t::text FROM {each['tablename']} t") for each in tables]
        )


async def test_no_call_that_writes_queries_sees_a_document(bot, web, model, pilot):
    model.steps["gaps"] = {"gaps": [{"title": "Warranty", "queries": ["warranty"]}]}
    for _ in range(2):  # The second run has the first one's findings too.
        assert SECRET in (await bot.run(["research", QUESTION]))["report"]
    writing_queries = [
        body for body in model.requests if '"queries"' in json.dumps(body["response_format"])
    ]
    assert {step_of(body) for body in writing_queries} == {"aspects", "gaps"}
    sent = " ".join([*map(prompt_of, writing_queries), str(web.site.visits)])
    assert not [word for word in ("Zanzibar", "Oslo", "pilot") if word in sent]


async def test_with_no_model_no_query_follows_a_document_either(plain_bot, web, pilot):
    assert SECRET in (await plain_bot.run(["research", QUESTION, "--effort", "deep"]))["report"]
    assert "Zanzibar" not in str(web.site.visits) and "Oslo" not in str(web.site.visits)


async def test_an_address_from_a_model_is_never_fetched_but_one_from_the_asker_is(bot, web, model):
    composed, typed = web.site.url("/composed?data=1"), web.site.url("/terms")
    model.steps["aspects"]["aspects"][0]["queries"] += [composed]
    model.steps["gaps"] = {"gaps": [{"title": "More", "queries": [f"read {composed}"]}]}
    await bot.run(["research", f"{QUESTION} See {typed}.", "--effort", "deep"])
    assert "composed" not in str(web.site.visits) and web.site.visits_to("/terms")


async def test_with_the_web_off_only_the_documents_are_read(bot, web, pilot):
    await bot.run("web off")
    result = await bot.run(["research", QUESTION])
    assert [each["source"] for each in result["citations"]] == ["pilot.md"]
    assert not web.site.visits and "web is off" in result["report"]
    assert (await bot.run(["verify", MEMORY, "--web"]))["error"]["code"] == "web_off"


async def test_a_removed_document_leaves_no_word_behind_and_the_report_says_so(bot, model, pilot):
    def in_its_words(body):
        written, (found,) = model.otherwise.write(body), citing(body, "Zanzibar")
        rows = [{"text": "Zanzibar | Place"}, {**found, "text": "Zanzibar | Oslo"}]
        table = {"heading": "Zanzibar", "parts": [{**row, "kind": "row"} for row in rows]}
        return {**written, "sections": [table], "would_change": "The end of Zanzibar."}

    model.steps["sections"] = in_its_words
    artifact = (await bot.run(["research", QUESTION]))["artifact"]
    assert (await bot.run(["artifacts", "get", artifact]))["markdown"].count("Zanzibar") == 5
    await bot.run("docs remove pilot.md")
    assert "zanzibar" not in (await everything_stored(bot)).lower()
    report = (
        (await bot.result(["artifacts", "get", artifact])).messages[0].files[0].content.decode()
    )
    assert "source was removed" in report and MEMORY in report


async def test_earlier_findings_come_back_with_their_date_in_their_own_channel(plain_bot, web):
    question = "How much memory does the Kestrel board have?"
    await plain_bot.run(["research", question])
    async with plain_bot.database.connection() as db:
        (row, *_) = await rows(db, "UPDATE findings SET found_on = found_on - 9 RETURNING found_on")
    del web.pages[web.site.url("/review")], web.pages[web.site.url("/mirror")]
    for _ in range(2):
        again = await plain_bot.run(["research", question])
        assert f"found by research on {row['found_on']}" in again["report"]
        assert MEMORY in again["report"]
    assert MEMORY not in (await plain_bot.run(["research", question], channel="other"))["report"]


@pytest.mark.parametrize("command", [["research", QUESTION], ["verify", SECRET[:22], "--web"]])
@pytest.mark.parametrize("after", ["closing", "hand_out"])
async def test_a_document_removed_while_the_report_is_handed_out_is_in_no_result(
    plain_bot, pilot, monkeypatch, command, after
):
    step = getattr(publication, after)

    async def then_remove(*arguments):
        outcome = await step(*arguments)
        assert "error" not in await plain_bot.run("docs remove pilot.md")
        return outcome

    monkeypatch.setattr(publication, after, then_remove)
    result = await plain_bot.run(command)
    assert (result["status"], result["artifact"]) == ("partial", "1")
    assert "zanzibar" not in f"{result} {await everything_stored(plain_bot)}".lower()
