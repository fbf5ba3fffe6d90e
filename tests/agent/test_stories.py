"""The agent in a team's chat."""

import asyncio
import base64
from datetime import timedelta

import pytest

from tests.agent.script import SPECS, VENDOR, calls, in_turn, mailing, plan
from tests.features.actions.office import column, pass_time, serve_apart
from tests.features.research.world import MEMORY, QUESTION, REVIEW, stating
from tests.harness import eventually
from tests.standins.model import HANG
from tests.standins.web import rss

on_slack = pytest.mark.parametrize("team", ["slack"], indirect=True)
PNG = b"\x89PNG\r\n\x1a\n" + bytes(40)


async def test_research_check_and_mail_outlives_a_killed_bot(team, model, mail, web, database_url):
    await serve_apart(team, database_url)
    await team.mention("mia", "", files={"specs.md": SPECS.encode()})
    model.steps["steps"] = plan(
        ("research", ""),
        ("verify", "check it against our docs", 1),
        ("tools", f"mail the summary to {VENDOR}", 2),
        web="research",
    )
    model.steps["calls"] = calls(mailing())
    model.steps["supporting"] = lambda body: {
        "supporting": [],
        "contradicting": stating(body, "4 GB")[0]["sentences"],
        "verdict": "contradicted",
    }

    request = f"research this, check it against our docs, and mail the summary to {VENDOR}"
    asked = await team.mention("mia", request)
    assert asked.one("What should I research?")
    so_far = await answer(team, asked)
    card = so_far.offering("Approve")
    assert so_far.index(so_far.one("Contradicted")) < so_far.index(card)
    assert any(name.endswith(".md") for seen in so_far for name in seen.files)
    assert "draws on the channel's documents" in card.text
    assert VENDOR in card.text and MEMORY in card.text and not mail.received

    await team.restart()  # kill -9
    await pass_time(team.bot.database, timedelta(days=2))
    paid = len(model.requests)
    after = await team.press("ana", card, "Approve")

    (sent,) = mail.received
    assert sent.recipients == [VENDOR] and MEMORY in sent.body and "contradicted" in sent.body
    assert "Approved by ana" in card.text and "It ran." in card.text
    assert after.one("All done.")
    assert len(model.requests) == paid + 1  # The evaluator's.
    for words in (*web.queries, *model.asked_for("steps", "aspects", "gaps", "calls")):
        assert "Bluefinch" not in words


async def answer(team, asked, text=QUESTION, who="mia"):
    return await team.reply(who, asked[-1], text)


async def test_of_two_actions_only_the_approved_one_runs(team, model, mail):
    model.steps["calls"] = calls(mailing("a@example.org", "Hi"), mailing("b@example.org", "Hi"))
    posted = await team.mention("mia", "mail a@example.org and b@example.org a greeting each")
    first, second = (seen for seen in posted if "Approve" in seen.buttons)

    refused = await team.fill_in("ana", second, "Reject", reason="Not them.")
    assert "Herbert" in (await team.reply("mia", first, "Who wrote Dune?")).text
    after = await team.press("ana", first, "Approve")

    assert [each.recipients for each in mail.received] == [["a@example.org"]]
    assert "Not them." in refused.one("Rejected by ana").text
    assert "It ran." in after.one().text  # Beside the receipt on its card, it is told once.


async def test_the_person_is_asked_who_the_vendor_is(team, model, mail):
    model.steps["calls"] = in_turn(
        calls(mailing("sales@guessed.example", "Hi")), calls(mailing(body="Hi"))
    )
    asked = await team.mention("mia", "mail the vendor saying Hi")
    assert "Which mail address" in asked.text and "guessed" not in asked.text

    await team.press("ana", (await answer(team, asked, VENDOR)).offering("Approve"), "Approve")

    assert [each.recipients for each in mail.received] == [[VENDOR]]


@on_slack
async def test_a_member_cannot_request_a_mail(team):
    posted = await team.mention("ben", "mail the vendor saying Hi")

    assert "Your role may not use send_email" in posted.one().text
    assert await column(team.bot.database, "SELECT id FROM approvals") == []


@on_slack
async def test_a_plain_answer_is_one_message_and_can_be_sent_on(team, model, web):
    await team.mention("mia", "", files={"specs.md": SPECS.encode()})
    answered = (await team.mention("mia", "How much memory does our Kestrel have?")).one()

    card = (await team.reply("mia", answered, f"mail that to {VENDOR}")).one("Who decides")
    await team.reply("mia", answered, "search the web for it")

    assert "4 GB" in answered.text and "4 GB" in card.text
    assert card.text.count("[1]") == 2  # In the text, and before its source.
    assert "Kestrel" in web.queries[0]
    assert "Bluefinch" not in " ".join([*web.queries, *model.asked_for("steps", "calls")])


@pytest.mark.parametrize("at_once", [False, True])
@on_slack
async def test_a_mailed_answer_has_each_mark_once_and_names_its_source(team, model, mail, at_once):
    model.steps["calls"] = calls(mailing())
    price = b"The Kestrel board costs 80 euros."
    await team.mention("mia", "", files={"specs.md": SPECS.encode(), "price.md": price})
    root = await team.write("mia", "?")
    requests = ["What about the Kestrel board?", f"mail that to {VENDOR}"]
    for request in [" then ".join(requests)] if at_once else requests:
        await team.reply("mia", root, request)
    await team.press("ana", team.messages.offering("Approve"), "Approve")

    answer, sources = mail.received[0].body.split("Sources:")
    assert "4 GB" in answer and "80 euros" in answer
    assert "specs.md" in sources and "price.md" in sources
    for part in (answer, sources):
        assert part.count("[1]") == part.count("[2]") == 1


@on_slack
async def test_removing_a_document_stops_the_run_that_would_mail_it(team, mail):
    await team.mention("mia", "", files={"specs.md": SPECS.encode()})
    request = f"How much memory does our Kestrel have? Then mail the answer to {VENDOR}"
    card = (await team.mention("mia", request)).one("Who decides")

    await team.command("mia", "docs remove specs.md")
    await team.expect("a memory or a document that this drew on was removed")
    await eventually(lambda: "Approve" not in card.buttons)

    for table in ("runs", "run_data", "run_events", "run_steps", "model_replies", "answers"):
        kept = await column(team.bot.database, f"SELECT t::text FROM {table} t")
        assert "Bluefinch" not in str(kept), table
    assert not mail.received


@on_slack
async def test_a_forgotten_request_is_no_longer_listed_as_steps(team):
    summary = (await team.mention("mia", "Who wrote Zanzibar? Save it as Markdown")).one("All done")
    query = "SELECT min(id) FROM memories WHERE text ~ 'Zanzibar' AND NOT from_bot"

    await team.command("mia", f"forget {(await column(team.bot.database, query))[0]}")

    assert summary not in team.messages


@on_slack
async def test_an_image_goes_to_the_vision_model_within_limits(team, model):
    await team.restart(INSIGHTGAP_MODEL_VISION="eyes")
    model.steps["own words"] = {"answer": "A falling line."}

    seen = await team.mention("ben", "What is the trend?", files={"chart.png": PNG})
    large = await team.mention("ben", "And here?", files={"big.png": PNG + bytes(5_000_000)})

    _, request = model.requests
    assert request["model"] == "eyes"
    url = request["messages"][1]["content"][1]["image_url"]["url"]
    assert url == f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
    assert "A falling line." in seen.text and "nothing has checked" in seen.text
    assert "limit of 5 MB" in large.text
    assert await column(team.bot.database, "SELECT key FROM run_data") == []


@on_slack
async def test_a_reply_steers_the_research_and_starts_nothing_new(team, model, web):
    asked = await team.mention("mia", "research this")
    model.steps["aspects"] = HANG
    working = asyncio.create_task(answer(team, asked))
    await model.hanging.wait()

    await team.slack.say(team.people["mia"], "focus on prices", mention=True, thread=asked[-1].post)
    await team.expect("Noted.")
    await team.reply("mia", asked[-1], "stop")
    await working

    found = await column(team.bot.database, "SELECT graph || ' ' || status FROM runs ORDER BY id")
    assert found == ["agent cancelled", "research cancelled"]


async def test_a_question_under_a_card_is_answered_from_it(team, web):
    item = {"title": "Kestrel ships", "link": web.site.url("/review"), "description": REVIEW}
    feed = web.site.serve("/feed", rss([item]))
    (card,) = (await team.command("mia", f"digest {feed}")).cards

    answered = await team.reply("ben", card, "How much memory does it have?")
    researched = await team.reply("ben", card, "research this")

    assert MEMORY in answered.text
    assert (
        "Kestrel ships" in researched.offering("PDF").text and "kestrel" in web.queries[0].lower()
    )
