"""Research at the command line, with a scripted model and with none."""

import asyncio
import json
import signal
from datetime import timedelta
from subprocess import PIPE

import psycopg
import pytest

from tests.features.research.world import (
    MEMORY,
    POWER,
    PRICE,
    QUESTION,
    REVIEW,
    RIVAL_POWER,
    WARRANTY,
    citing,
    picking,
    step_of,
)
from tests.harness import environment, program
from tests.standins.model import HANG, Fault, finding, prompt_of
from tests.standins.relating import relating


def section(report, heading):
    return report.partition(f"## {heading}\n")[2].partition("\n## ")[0]


async def research(bot, *more, question=QUESTION, channel="local"):
    return await bot.run(["research", question, *more], channel=channel)


async def test_the_report_answers_first_and_every_quote_is_on_its_page(bot, web, model):
    model.steps["pairs"] = relating(("15 watts", "25 watts"))
    result = await research(bot)
    report = result["report"]
    assert result["status"] == "done" and result["usage"]["calls"] == len(
        model.requests + model.checks
    )
    assert [line for line in report.splitlines() if line.startswith("##")] == [
        *("## Answer", "## The board", "## What to do (judgement)"),
        *("## Where sources disagree", "## Sources", "## Appendix: quotes"),
    ]
    assert section(report, "Answer").strip().split("\n\n") == [
        f"{MEMORY} [1]",
        "**Confidence:** Moderate, since few have tested it.",
        "**What would change it:** A test under a real load.",
        "This is a model's judgement, checked against the sources that it cites.",
    ]
    assert all(each["quote"] in web.pages[each["source"]][1] for each in result["citations"])
    assert POWER in section(report, "Where sources disagree")
    assert RIVAL_POWER in section(report, "Where sources disagree")
    assert "credibility" not in report and "model calls" in report
    assert "1 copy at 127.0.0.1, counted once" in report
    assert [each["quote"] for each in result["citations"]].count(MEMORY) == 1


@pytest.mark.parametrize("pairs", [[], [("15 watts", "25 watts")]])
async def test_in_a_quick_run_the_model_judges_whether_other_figures_disagree(bot, model, pairs):
    model.steps["pairs"] = relating(*pairs)
    report = (await research(bot, "--effort", "quick"))["report"]
    assert (RIVAL_POWER in section(report, "Where sources disagree")) == bool(pairs)


async def test_with_no_model_it_is_a_brief_of_quotes_and_says_so(plain_bot, tmp_path):
    out = tmp_path / "brief.md"
    result = await research(
        plain_bot, "--out", out, question="How many watts does the Kestrel board draw?"
    )
    assert result["status"] == "done" and "No chat model" in result["notes"][0]
    assert {POWER, RIVAL_POWER} == {each["quote"] for each in result["citations"][:2]}
    assert "brief of the best quotes" in result["report"] and out.read_text() == result["report"]
    assert RIVAL_POWER in section(result["report"], "Where sources disagree")


async def test_a_comparison_is_a_table_with_one_mark_for_each_source(bot, model):
    def comparing(body):
        def row(text, *words):
            cites = [n for each in words for n in citing(body, each)[0]["cites"]]
            return {"kind": "row", "text": text, "cites": cites}

        rows = [
            row("Source | Draw"),
            row("Datasheet | 15 watts, from a laptop charger", "15 watts", "laptop charger"),
            row("Lab | 25 watts", "25 watts"),
            row("Shop | 90 watts", "dollars"),
        ]
        view = {**row("Plan for the higher figure.", "25 watts"), "kind": "judgement"}
        rash = {**view, "text": "It will never get warm."}
        section = {"heading": "Power", "parts": [*rows, view, rash]}
        return {"sections": [section], "conclusion": citing(body, "15 watts")}

    model.steps["sections"], model.judge = comparing, finding({"never get warm": None})
    result = await research(bot)
    assert section(result["report"], "Power").strip().splitlines() == [
        "| Source | Draw |",
        "| --- | --- |",
        "| Datasheet | 15 watts, from a laptop charger [1] |",
        "| Lab | 25 watts [2] |",
        "",
        "*Judgement:* Plan for the higher figure. [2]",
    ]
    assert [each["n"] for each in result["citations"]] == [1, 1, 2]
    appendix = section(result["report"], "Appendix: quotes")
    assert f"**Source 1**\n\n- “{POWER}”\n- “Its connector" in appendix
    assert section(result["report"], "Sources").count("/datasheet") == 1


async def test_general_knowledge_is_marked_and_brings_no_figure_address_or_command(bot, model):
    def general(text, kind="text", **more):
        return {"kind": kind, "text": text, "general": True, **more}

    def writing(body):
        made_up = [
            *("It throttles at 85 degrees.", "It loses forty percent of its speed."),
            *("See cooling.example for fans.", "Run `kestrelctl cool` first."),
        ]
        parts = [
            *citing(body, "15 watts"),
            general("Small boards slow down when they get hot."),
            *map(general, made_up),
            *(general(row, "row") for row in ("Cooling | Noise", "A fan | Audible")),
        ]
        leaning = {"kind": "judgement", "text": "Keep it under 85 degrees."}
        return {
            "sections": [{"heading": "Heat", "parts": parts}],
            "conclusion": [*citing(body, "GB"), leaning],
        }

    model.steps["sections"] = writing
    report = (await research(bot))["report"]
    assert section(report, "Heat").strip().splitlines() == [
        f"{POWER} [2] Small boards slow down when they get hot.†",
        *("", "| Cooling | Noise |", "| --- | --- |", "| A fan | Audible† |"),
    ]
    assert "† Rests on general knowledge" in section(report, "Answer") and "85 deg" not in report
    (judged,) = (prompt for prompt in model.checks if "Small boards" in prompt)
    assert judged.count("Small boards") == 1 and "(general, cites nothing): Small boards" in judged


async def test_the_writer_says_where_a_paragraph_begins_and_steps_count_on(bot, model):
    def writing(body):
        (memory,), (power,), (price,) = (citing(body, w) for w in ("GB", "15 watts", "dollars"))
        aside = [power, {**price, "new_paragraph": True}]
        parts = [{**memory, "kind": "step"}, *aside, {**power, "kind": "step"}]
        return {"sections": [{"heading": "Setup", "parts": parts}], "conclusion": [memory]}

    model.steps["sections"] = writing
    setup = section((await research(bot))["report"], "Setup").strip().split("\n\n")
    assert setup == [f"1. {MEMORY} [1]", f"{POWER} [2]", f"{PRICE} [3]", f"2. {POWER} [2]"]


CONFIG = "kestrel:\n  memory: 8 GB\n  fan: on"


@pytest.mark.parametrize("marked", [True, False])
async def test_code_is_copied_from_its_page_and_never_from_memory(bot, web, model, marked):
    lines = "".join(f"<p>{line}</p>" for line in CONFIG.splitlines())
    code = f"<pre><code>{CONFIG}</code></pre>" if marked else lines
    web.pages.clear()
    web.publish("setup", "Setup", "memory")
    web.site.serve("/setup", f"<html><body><article><p>{REVIEW}</p>{code}</article>")

    def writing(body):
        (memory,) = citing(body, MEMORY)
        (first,) = citing(body, "(code)" if marked else "kestrel:")
        copied = {**first, "kind": "code", "text": "" if marked else CONFIG}
        recalled = {**memory, "kind": "code", "text": "kestrelctl cool", "general": True}
        return {
            "sections": [{"heading": "Setup", "parts": [recalled, copied]}],
            "conclusion": [memory],
        }

    model.steps["sections"] = writing
    report = (await research(bot))["report"]
    assert section(report, "Setup").strip().startswith(f"```\n{CONFIG}\n```\n\n— [")
    assert "kestrelctl" not in report and "kestrel:" not in section(report, "Appendix: quotes")


async def test_unmarked_code_is_copied_whole_where_it_runs_over_two_passages(bot, web, model):
    script = "\n".join(
        f"kestrel memory --bank {n} --size 8 GB --label {'x' * 60}" for n in range(30)
    )
    web.site.serve("/review", f"<html><body><article><p>{script.replace(chr(10), '</p><p>')}</p>")

    def writing(body):
        code = {**citing(body, "--bank 0 ")[0], "kind": "code", "text": script}
        return {"conclusion": [*citing(body, "15 watts"), code]}

    model.steps["sections"] = writing
    assert f"```\n{script}\n```" in section((await research(bot))["report"], "Answer")
    assert any("(part 2 of 2)" in prompt for prompt in model.prompts)


async def test_a_list_is_quoted_in_the_words_of_its_page_and_without_its_heading(bot, web, model):
    changes = ["The Kestrel board has 8 GB with <code>big_mem</code>.", "The Kestrel fan is gone."]
    items = "".join(f"<li>{each}</li>" for each in changes)
    page = f"<article><p>{REVIEW}</p><h2>Kestrel changes</h2><ul>{items}</ul></article>"
    web.pages.clear()
    web.publish("notes", "Notes", "memory")
    web.site.serve("/notes", f"<html><head><title>Notes</title></head><body>{page}")

    def writing(body):
        cites = [citing(body, each)[0]["cites"][0] for each in ("Kestrel changes", "fan is gone")]
        return {"conclusion": [{"text": "It has no fan.", "cites": cites}]}

    model.steps |= {"findings": lambda body: picking(body, "Kestrel"), "sections": writing}
    assert [each["quote"] for each in (await research(bot))["citations"]] == [changes[1]]


async def test_a_long_page_on_the_subject_is_read_before_many_beside_it(bot, web, model):
    def filler(name):
        return " ".join(f"Then {name}x{n} met {name}y{n} by the river." for n in range(16))

    web.pages.clear()
    web.publish("manual", "Heron manual", "heron tuning")
    chapters = "".join(
        f"<h2>Chapter {n}</h2><p>Heron tuning has knob {n}. {filler(f'c{n}')}</p>" for n in range(8)
    )
    web.site.serve("/manual", f"<html><body><article>{chapters}</article>")
    for n in range(9):
        web.publish(f"piano{n}", "Pianos", f"A piano needs tuning. {filler(f'p{n}')}")
    model.steps |= {
        "aspects": {"aspects": [{"title": "Tuning", "queries": ["heron tuning"]}]},
        "findings": lambda body: picking(body, "knob 7", "knob 2"),
        "sections": lambda body: {"conclusion": citing(body, "knob")},
    }
    await research(bot, "--effort", "quick", question="How does Heron tuning work?")
    (writing,) = (prompt_of(body) for body in model.requests if step_of(body) == "sections")
    assert 0 < writing.find("(part 3 of 8)") < writing.find("(part 8 of 8)")


async def test_the_writer_reads_the_whole_of_a_page_of_which_one_line_was_picked(bot, web, model):
    filler = " ".join(f"Then guest {n} went for a walk by the river." for n in range(8))
    chapters = f"<h2>Power</h2><p>{POWER} {filler}</p><h2>Signing in</h2><p>Use a token. {filler}"
    web.site.serve("/datasheet", f"<html><body><article>{chapters}</article>")
    await research(bot)
    assert "sections" in {step_of(b) for b in model.requests if "Use a token." in prompt_of(b)}


async def test_a_question_about_the_present_goes_by_the_newest_page(bot, web, model):
    today = bot.wired.clock().date()
    for name, day in (("old", today - timedelta(days=3000)), ("new", today - timedelta(days=9))):
        text = f"The latest Heron release is the {name} one. " + f"Heron is {name}. " * 30
        web.publish(name, "Heron", text)
        dated = f'<html><head><meta property="article:published_time" content="{day}"></head>'
        web.site.serve(f"/{name}", f"{dated}<body><article><p>{text}</p></article>")
    model.steps |= {
        "aspects": {"aspects": [{"title": "Heron", "queries": ["heron"]}], "recent": True},
        "findings": lambda body: {"findings": [1]},
    }
    result = await research(bot, question="What is the latest Heron release?")
    assert [each["source"] for each in result["citations"]] == [web.site.url("/new")]
    assert str(day) in section(result["report"], "Sources")
    assert all(f"Today is {today}." in prompt for prompt in model.prompts)


async def test_a_deep_run_picks_by_the_closest_sentences_and_writes_from_all(bot, web, model):
    asides = " ".join(
        f"Our visitor number {n} enjoyed a long walk by the river." for n in range(20)
    )
    web.publish("shop", "Prices", f"{asides} {PRICE}")
    assert PRICE in (await research(bot, "--effort", "deep"))["report"]
    seeing = {step_of(body) for body in model.requests if "number 19 " in prompt_of(body)}
    assert seeing == {"sections"}
    assert any("(…)\n[" in prompt and PRICE in prompt for prompt in model.prompts)


async def test_a_bad_file_name_is_refused_before_any_search(bot, web):
    assert (await research(bot, "--out", "report.exe"))["error"]["code"] == "bad_usage"
    assert not web.queries


@pytest.mark.parametrize(("effort", "queries"), [("quick", 2), ("thorough", 6), ("deep", 8)])
async def test_effort_sets_the_queries_of_a_round_and_the_command_line_never_waits(
    bot, web, model, effort, queries
):
    for aspect in model.steps["aspects"]["aspects"]:
        aspect["queries"] += [f"{aspect['title']} {word}" for word in ("tests", "faults")]
    assert (await research(bot, "--effort", effort))["status"] == "done"
    assert len(web.queries) == queries


async def test_gaps_are_searched_and_the_writer_sees_caveats_and_what_was_in_vain(bot, model):
    gaps = [
        {"title": "Warranty", "queries": ["warranty"]},
        {"title": "Noise", "queries": ["decibels"]},
    ]
    write, silent = model.steps["sections"], "No source tells how loud it is."
    model.steps["gaps"] = {"gaps": gaps}
    model.steps["sections"] = lambda body: {**write(body), "missing": [silent]}
    report = (await research(bot))["report"]
    assert WARRANTY in report and silent in section(report, "What could not be found")
    (writing,) = (prompt_of(body) for body in model.requests if step_of(body) == "sections")
    assert "warranty; decibels (in vain)" in writing and "water is never covered" in writing
    assert [step_of(body) for body in model.requests].count("gaps") == 1


@pytest.mark.parametrize(
    "reply",
    [
        'Of course! {"aspects": [{"title": "Memory", "queries": ["kestrel memory",]},]}',
        '<think>Hm.</think>\n```json\n{"aspects": [{"title": "Memory", "queries": ["memory"]}]}\n```',
        r'{"aspects": [{"title": "Memory", "queries": ["memory C:\dir"]}]}',
    ],
)
async def test_a_plan_is_read_through_what_surrounds_it(bot, web, model, reply):
    model.steps["aspects"] = reply
    assert MEMORY in (await research(bot, "--effort", "quick"))["report"]
    assert any("memory" in query for query in web.queries)


@pytest.mark.parametrize(
    "reply", ["", "[]", '{"topic": "x"}', "{}", 'Of course! {"questions": ["a", "b",]}']
)
async def test_without_a_usable_plan_it_goes_on_with_the_question(bot, web, model, reply):
    model.steps |= {"aspects": reply, "findings": lambda body: picking(body, "GB")}
    result = await research(bot, "--effort", "quick")
    assert QUESTION in web.queries and MEMORY in section(result["report"], "Answer")
    assert [step_of(body) for body in model.requests].count("aspects") <= 2


async def test_empty_searches_cite_nothing_whatever_the_model_would(bot, web, model):
    await research(bot)
    web.pages.clear()
    model.steps["sections"] = {"conclusion": [{"cites": [1], "text": "See example.org/study"}]}
    result = await research(bot)
    assert result["status"] == "no_evidence" and result["citations"] == []
    assert "example.org" not in json.dumps(result)


async def test_nothing_that_the_model_made_up_reaches_the_reader(bot, model):
    made_up = "It serves 900 requests a second [1]"
    plan = model.steps["aspects"]["aspects"]
    plan[0]["question"] = "Does it really serve 900 requests?"
    plan.append({"title": "See made-up.example", "queries": ["kestrel"]})
    advice = ["Order 900 boards.", "Read https://made-up.example/guide", "Try one board."]
    model.steps["sections"] = lambda body: {
        "conclusion": [*citing(body, "GB"), {"cites": [1], "text": made_up}],
        "sections": [
            {"heading": "Heat", "parts": [{"cites": [99], "text": "The Kestrel board overheats."}]},
            {"heading": "Buy 900 now", "parts": [{"kind": "judgement", "text": t} for t in advice]},
        ],
        "missing": ['Why they call it "a furnace".'],
        "confidence": "High, after 900 tests.",
    }
    result = await research(bot)
    assert not [
        word for word in ("900 ", "made-up", "overheats", "furnace") if word in json.dumps(result)
    ]
    assert "Try one board." in result["report"] and "6 statements" in result["notes"][-1]


async def test_a_round_that_the_model_keeps_refusing_is_named_and_still_written_from(bot, model):
    model.steps["findings"] = Fault(429, headers={"Retry-After": "0"})
    result = await research(bot)
    assert result["status"] == "partial" and "Round 1 is missing" in result["report"]
    assert f"{MEMORY} [1]" in result["report"] and PRICE in result["report"]


async def test_pages_that_the_model_failed_to_read_are_never_said_to_hold_nothing(bot, model):
    unlike_the_pages = "Wie viel Arbeitsspeicher hat diese Platine?"
    model.steps["aspects"] = {
        "aspects": [
            {"title": "RAM", "queries": ["memory sockets soldered latency bandwidth timings"]}
        ]
    }
    model.steps["findings"] = Fault(503, headers={"Retry-After": "0"})
    result = await research(bot, question=unlike_the_pages)
    assert result["status"] == "failed" and "503" in result["error"]["cause"]

    model.steps["findings"] = "not JSON"
    result = await research(bot, question=unlike_the_pages)
    assert "Part of the research failed" in result["report"]


async def test_the_report_is_in_the_language_of_the_question_and_still_checked(bot, model):
    def in_chinese(body):
        (found,) = citing(body, "GB")
        said = ["这块开发板有 8 GB 内存。", "它有 64 GB 内存。", "它会唱歌。"]
        return {"conclusion": [{**found, "text": text} for text in said]}

    model.judge = finding({"唱歌": None})
    model.steps["sections"] = in_chinese
    answer = section(
        (await research(bot, question="Kestrel 开发板适合边缘推理吗？"))["report"], "结论"
    )
    assert "这块开发板有 8 GB 内存。 [1]" in answer and "64" not in answer and "唱歌" not in answer


async def test_a_spent_budget_ends_the_run_with_what_it_has(start_bot, settings, model):
    bot = await start_bot(**settings, INSIGHTGAP_RUN_TOKENS="1000")
    result = await research(bot, "--effort", "deep")
    assert result["status"] == "partial" and MEMORY in result["report"]
    assert "A run may use 1,000 model tokens" in result["report"]
    assert "sections" not in map(step_of, model.requests)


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


async def test_the_trace_shows_queries_and_sources(bot):
    run = (await research(bot))["run"]
    page = (await bot.result(["trace", run])).messages[0].files[0].content.decode()
    assert all(words in page for words in ("kestrel watts", "dropped: a copy of", "kept"))


async def test_a_file_that_cannot_be_written_in_the_end_loses_no_research(bot, model, tmp_path):
    (folder := tmp_path / "reports").mkdir()
    lead = model.steps["sections"]
    model.steps["sections"] = lambda body: folder.rmdir() or lead(body)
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


async def test_with_no_model_a_page_that_shares_only_a_word_is_not_quoted(plain_bot, web):
    question = "What is the best way to brew coffee at high altitude?"
    web.publish("malaria", "Malaria", "Malaria rates are high wherever nets are scarce.")
    assert (await research(plain_bot, question=question))["status"] == "no_evidence"
    brewing = "At altitude, brew coffee for longer, since the water boils sooner."
    web.publish("brewing", "A guide", f"This is the best way that we know of. {brewing}")
    result = await research(plain_bot, question=question)
    assert [each["quote"] for each in result["citations"]] == [brewing]


async def test_with_no_model_a_page_that_a_matching_one_names_is_quoted_too(plain_bot, web):
    first = "The Heron board was designed by Ada Moss for a museum of computing."
    second = "She was born in Leeds, and her first job was repairing radios."
    web.publish("heron", "Heron board", first)
    web.publish("moss", "Ada Moss (engineer)", second)
    question = "Where was the woman who designed the Heron board for a museum born?"
    result = await research(plain_bot, question=question)
    assert [each["quote"] for each in result["citations"]] == [first, second]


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
