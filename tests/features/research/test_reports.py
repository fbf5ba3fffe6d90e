"""Research at the command line, with a scripted model and with none."""

import asyncio
import json
import signal
from subprocess import PIPE

import psycopg
import pytest

from tests.features.research.world import (
    MEMORY,
    POWER,
    PRICE,
    QUESTION,
    RIVAL_POWER,
    WARRANTY,
    stating,
    step_of,
)
from tests.harness import environment, program
from tests.standins.model import HANG, Fault, finding, prompt_of


def section(report, heading):
    return report.partition(f"## {heading}\n")[2].partition("\n## ")[0]


async def research(bot, *more, question=QUESTION, channel="local"):
    return await bot.run(["research", question, *more], channel=channel)


async def test_the_report_answers_first_and_every_quote_is_on_its_page(bot, web, model):
    result = await research(bot)
    report = result["report"]
    assert result["status"] == "done" and result["usage"]["calls"] == len(
        model.requests + model.checks
    )
    assert [line for line in report.splitlines() if line.startswith("##")] == [
        *("## Answer", "## Findings", "### Memory", "### Power", "### Price"),
        *("## Where sources disagree", "## Risks", "## Next actions", "## Sources"),
    ]
    assert f"{MEMORY} [1]" in section(report, "Answer")
    assert all(each["quote"] in web.pages[each["source"]][1] for each in result["citations"])
    assert POWER in section(report, "Where sources disagree")
    assert RIVAL_POWER in section(report, "Where sources disagree")
    assert "the model takes it for a news outlet" in report and "model calls" in report
    assert "1 copy at 127.0.0.1, counted once" in report
    assert [each["quote"] for each in result["citations"]].count(MEMORY) == 1


async def test_with_no_model_it_is_a_brief_of_quotes_and_says_so(plain_bot, tmp_path):
    out = tmp_path / "brief.md"
    result = await research(
        plain_bot, "--out", out, question="How many watts does the Kestrel board draw?"
    )
    assert result["status"] == "done" and "No chat model" in result["notes"][0]
    assert {POWER, RIVAL_POWER} == {each["quote"] for each in result["citations"][:2]}
    assert "brief of the best quotes" in result["report"] and out.read_text() == result["report"]
    assert RIVAL_POWER in section(result["report"], "Where sources disagree")


async def test_with_no_model_a_second_round_follows_the_names_in_the_first(plain_bot, web):
    web.publish("film", "Cold Harbour", "The film Cold Harbour was directed by Mara Lindqvist.")
    web.publish("person", "A life", "Mara Lindqvist grew up in Tromsø beside a shipyard.")
    result = await research(plain_bot, question="Which town raised the director of Cold Harbour?")
    assert [each["source"].rpartition("/")[2] for each in result["citations"]] == ["film", "person"]


async def test_a_bad_file_name_is_refused_before_any_search(bot, web):
    assert (await research(bot, "--out", "report.exe"))["error"]["code"] == "bad_usage"
    assert not web.queries


@pytest.mark.parametrize(("effort", "queries"), [("quick", 2), ("thorough", 4), ("deep", 7)])
async def test_effort_sets_the_queries_of_a_round_and_the_command_line_never_waits(
    bot, web, effort, queries
):
    assert (await research(bot, "--effort", effort))["status"] == "done"
    assert len(web.queries) == queries


async def test_it_digs_where_a_round_gained_and_stops_where_it_did_not(bot, web, model):
    for letter in "abcdefghij":
        web.publish(
            f"m{letter}", "Note", f"Kestrel memory in GB suits x{letter}, y{letter} and z{letter}."
        )
        web.publish(
            f"p{letter}", "Shop", f"Stall {letter * 3} takes one dollar for a Kestrel sticker."
        )
    extract = model.steps["findings"]

    def with_a_lead(body):
        aspect = prompt_of(body).rpartition("Aspect: ")[2].split()[0]
        found = extract(body)["findings"][:5] if aspect == "Memory" else []
        return {"findings": found, "queries": [f"more {aspect} facts"]}

    model.steps["findings"] = with_a_lead
    await research(bot)
    assert "more Memory facts" in web.queries and "more Price facts" not in web.queries


async def test_the_review_sends_back_a_missing_aspect_and_names_what_stays_open(bot, model):
    gaps = [
        {"title": "Warranty", "queries": ["warranty"]},
        {"title": "Noise", "queries": ["decibels"]},
    ]
    model.steps["gaps"] = {"gaps": gaps}
    report = (await research(bot))["report"]
    assert "### Warranty" in report and WARRANTY in report
    assert "Noise" in section(report, "What could not be found")
    assert [step_of(body) for body in model.requests].count("gaps") == 1


@pytest.mark.parametrize(
    "reply",
    [
        'Of course! {"aspects": [{"title": "Memory", "queries": ["kestrel memory",]},]}',
        '<think>Hm.</think>\n```json\n{"aspects": [{"title": "Memory", "queries": ["memory"]}]}\n```',
        r'{"aspects": [{"title": "Memory", "queries": ["memory C:\dir"]}]}',
    ],
)
async def test_a_plan_is_read_through_what_surrounds_it(bot, model, reply):
    model.steps["aspects"] = reply
    assert "### Memory" in (await research(bot, "--effort", "quick"))["report"]


@pytest.mark.parametrize(
    "reply", ["", "[]", '{"topic": "x"}', "{}", 'Of course! {"questions": ["a", "b",]}']
)
async def test_without_a_usable_plan_it_goes_on_with_the_question(bot, web, model, reply):
    model.steps |= {"aspects": reply, "findings": lambda body: {"findings": stating(body, "GB")}}
    result = await research(bot, "--effort", "quick")
    assert QUESTION in web.queries and MEMORY in section(result["report"], "Answer")
    assert [step_of(body) for body in model.requests].count("aspects") <= 2


async def test_empty_searches_cite_nothing_whatever_the_model_would(bot, web, model):
    await research(bot)
    web.pages.clear()
    model.steps["answer"] = {
        "answer": [{"sentences": [1], "text": "See https://example.org/study"}]
    }
    result = await research(bot)
    assert result["status"] == "no_evidence" and result["citations"] == []
    assert "example.org" not in json.dumps(result)


async def test_nothing_that_the_model_made_up_reaches_the_reader(bot, model):
    made_up = "It serves 900 requests a second [1]"
    plan = model.steps["aspects"]["aspects"]
    plan[0]["questions"] = ["Does it really serve 900 requests?"]
    plan.append({"title": "See made-up.example", "queries": ["kestrel"]})
    model.steps["answer"] = lambda body: {
        "answer": [*stating(body, "GB"), {"sentences": [1], "text": made_up}],
        "risks": [{"sentences": [99], "text": "The Kestrel board overheats."}],
        "actions": ["Order 900 boards.", "Read https://made-up.example/guide", "Try one board."],
        "missing": ['Why they call it "a furnace".'],
    }
    result = await research(bot)
    assert not [
        word for word in ("900 ", "made-up", "overheats", "furnace") if word in json.dumps(result)
    ]
    assert "Try one board." in result["report"] and "cut 5 sentences" in result["notes"][-1]


async def test_an_aspect_that_the_model_keeps_refusing_is_named_and_the_others_are_kept(bot, model):
    extract, busy = model.steps["findings"], Fault(429, headers={"Retry-After": "0"})
    model.steps["findings"] = lambda body: (
        busy if "Aspect: Power" in prompt_of(body) else extract(body)
    )
    result = await research(bot)
    assert result["status"] == "partial" and "“Power” is missing" in result["report"]
    assert f"{MEMORY} [1]" in result["report"] and PRICE in result["report"]


async def test_the_report_is_in_the_language_of_the_question_and_still_checked(bot, model):
    def in_chinese(body):
        (found,) = stating(body, "GB")
        said = ["这块开发板有 8 GB 内存。", "它有 64 GB 内存。", "它会唱歌。"]
        return {"answer": [{**found, "text": text} for text in said]}

    model.judge = finding({"唱歌": None})
    model.steps["answer"] = in_chinese
    answer = section(
        (await research(bot, question="Kestrel 开发板适合边缘推理吗？"))["report"], "结论"
    )
    assert "这块开发板有 8 GB 内存。 [1]" in answer and "64" not in answer and "唱歌" not in answer


async def test_a_spent_budget_ends_the_run_with_what_it_has(start_bot, settings, model):
    bot = await start_bot(**settings, INSIGHTGAP_RUN_TOKENS="1000")
    result = await research(bot, "--effort", "deep")
    assert result["status"] == "partial" and MEMORY in result["report"]
    assert "A run may use 1,000 model tokens" in result["report"]
    assert "answer" not in map(step_of, model.requests)


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("The Kestrel board has 8 GB of memory", "supported"),
        ("The Kestrel board has 16 GB of memory", "contradicted"),
    ],
)
async def test_verify_judges_a_claim_on_the_web(bot, claim, verdict):
    result = await bot.run(["verify", claim, "--web"])
    assert (result["verdict"], result["citations"][0]["quote"]) == (verdict, MEMORY)


async def test_verify_on_the_web_with_no_model_or_no_evidence(plain_bot):
    assert (await plain_bot.run(["verify", MEMORY, "--web"]))["verdict"] == "unjudged"
    nothing = await plain_bot.run(["verify", "Otters juggle pebbles", "--web"])
    assert (nothing["verdict"], nothing["citations"]) == ("not_found", [])


async def test_the_trace_shows_queries_sources_and_gain(bot):
    run = (await research(bot))["run"]
    page = (await bot.result(["trace", run])).messages[0].files[0].content.decode()
    assert all(words in page for words in ("kestrel watts", "dropped: a copy of", "gain", "kept"))


async def test_a_file_that_cannot_be_written_in_the_end_loses_no_research(bot, model, tmp_path):
    (folder := tmp_path / "reports").mkdir()
    lead = model.steps["answer"]
    model.steps["answer"] = lambda body: folder.rmdir() or lead(body)
    result = await bot.run(["research", QUESTION, "--out", folder / "kestrel.md"])
    assert (result["status"], result["error"]["code"]) == ("done", "not_saved")
    assert MEMORY in result["report"] and "artifacts get 1" in result["error"]["remedy"]
    assert (await bot.run("artifacts get 1"))["markdown"] == result["report"]


async def stuck_at_the_model(model, settings, database_url):
    model.steps["findings"] = HANG
    everything = environment(DATABASE_URL=database_url, **settings)
    command = await asyncio.create_subprocess_exec(
        *program("research", QUESTION, "--json"), env=everything, stdout=PIPE
    )
    await asyncio.wait_for(model.hanging.wait(), 60)
    return command


async def test_a_killed_command_goes_on_when_it_is_given_again(bot, model, settings, database_url):
    command = await stuck_at_the_model(model, settings, database_url)
    command.kill()
    await command.communicate()
    model.steps["findings"] = model.otherwise.extract
    result = await bot.run(["research", QUESTION])
    assert (result["run"], result["status"]) == ("1", "done") and MEMORY in result["report"]


async def test_ctrl_c_prints_what_the_run_had(model, settings, database_url):
    command = await stuck_at_the_model(model, settings, database_url)
    command.send_signal(signal.SIGINT)
    result = json.loads((await command.communicate())[0])
    assert (command.returncode, result["status"]) == (130, "cancelled")
    assert MEMORY in result["report"] and result["citations"]


async def test_the_command_loads_no_feature_that_it_does_not_need(plain_bot, monkeypatch, tmp_path):
    monkeypatch.setattr(type(plain_bot.wired), "router", None)
    result = await plain_bot.run(["research", QUESTION, "--out", tmp_path / "kestrel.md"])
    assert (result["status"], result["files"]) == ("done", [str(tmp_path / "kestrel.md")])


async def test_with_no_model_words_that_any_text_has_do_not_make_a_quote(plain_bot, web):
    question = "What is the best way to brew coffee at high altitude?"
    web.publish("malaria", "Malaria", "The best way to reduce high malaria rates is to use nets.")
    assert (await research(plain_bot, question=question))["status"] == "no_evidence"
    brewing = "At altitude, brew coffee for longer, since the water boils sooner."
    web.publish("brewing", "A guide", f"This is the best way that we know of. {brewing}")
    result = await research(plain_bot, question=question)
    assert [each["quote"] for each in result["citations"]] == [brewing]


class Panic(BaseException):
    """As a library in Rust raises."""


@pytest.mark.parametrize(
    ("ending", "maker", "error"), [("docx", "word.to_docx", KeyError), ("pdf", "pdf.to_pdf", Panic)]
)
async def test_an_export_that_crashes_leaves_the_report(
    bot, tmp_path, monkeypatch, database_url, ending, maker, error
):
    stored = []

    def crash(*_, **__):
        with psycopg.connect(database_url) as db:  # What would be left if the process died now.
            stored.append(db.execute("SELECT FROM insightgap.artifact_versions").rowcount)
        raise error

    monkeypatch.setattr(f"adapters.exports.{maker}", crash)
    result = await research(bot, "--effort", "quick", "--out", tmp_path / f"report.{ending}")
    assert result["error"]["code"] == "export_failed" and stored == [1]
    kept = await bot.run(f"artifacts get {result['artifact']}")
    assert kept["versions"] == 1 and MEMORY in kept["markdown"]
