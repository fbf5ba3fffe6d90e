import csv
import io

import pytest

from core.base.chat.message import Button, Form, Message, Question, Subject, Title
from tests.features.answers.script import HERE, POLICY, judges, states
from tests.standins.model import Fault
from tests.standins.web import Site

LOGS = "We keep logs for 180 days."
DRAFT = """# Reply to the auditor

Dear auditor,

We keep logs for 270 days. Backups are encrypted at rest. Is that all?

=HYPERLINK("x") is what our mascot likes to type.
"""


@pytest.fixture
async def team(team):
    await team.add("policy.md", POLICY)
    return team


async def verify(team, claim):
    return await team.bot.run(["verify", claim], channel=HERE)


@pytest.mark.parametrize("period", ["180 days", "six months", "more than 100 days"])
async def test_a_true_claim_is_supported_with_its_quote(team, model, period):
    model.script(judges("supported", LOGS))

    result = await verify(team, f"we keep logs for {period}")

    assert result["verdict"] == "supported"
    assert [(c["source"], c["quote"]) for c in result["citations"]] == [("policy.md", LOGS)]


@pytest.mark.parametrize(
    ("judgement", "verdict"),
    [
        (judges("supported", LOGS), "Contradicted"),
        (judges("contradicted", against=[LOGS]), "Contradicted"),
        (Fault(401), "Not judged"),
    ],
)
async def test_a_different_figure_is_shown_whatever_the_model_says(team, model, judgement, verdict):
    model.script(judgement)

    reply = await team.say("verify: we keep logs for 270 days")

    assert reply.text.startswith(f"**{verdict}**: we keep logs for 270 days")
    assert "The claim says 270 days, but the quote says 180 days." in reply.text
    assert f"> {LOGS}" in reply.text


async def test_with_no_model_the_verdict_is_unjudged(team_without_model):
    await team_without_model.add("policy.md", POLICY)

    result = await verify(team_without_model, "we keep logs for 270 days")

    assert (result["verdict"], result["citations"][0]["quote"]) == ("unjudged", LOGS)
    assert "270 days" in result["parts"][0]["remarks"][0]
    assert "No chat model is set up" in result["notes"][-1]


async def test_a_figure_that_no_quote_gives_is_not_supported(team, model):
    model.script(judges("supported", "Backups"))

    result = await verify(team, "backups are encrypted at rest with 256 bits")

    assert result["verdict"] == "not_found"
    assert result["parts"][0]["remarks"] == ["No quote gives 256."]


async def test_denying_a_wrong_figure_is_not_called_a_contradiction(team, model):
    model.script(judges("supported", LOGS))

    assert (await verify(team, "we do not keep logs for 270 days"))["verdict"] == "not_found"


async def test_a_verdict_that_cites_nothing_is_no_verdict(team, model):
    model.script({"supporting": [7319], "contradicting": [], "verdict": "supported"})

    result = await verify(team, "backups are encrypted")

    assert result["verdict"] == "unjudged"
    assert result["citations"][0]["quote"] == "Backups are encrypted at rest."


async def test_a_figure_wrapped_in_courtesies_is_checked_too(team, model):
    model.script(judges("no_claim"), judges("supported", LOGS), judges("supported", "Backups"))

    result = await verify(
        team, "Hello, dear team! Please note we keep logs for 270 days. Backups are encrypted."
    )

    assert [part["verdict"] for part in result["parts"]] == ["contradicted", "supported"]


async def test_not_found_says_how_many_documents_were_searched(team, model):
    model.script(judges("not_stated"))
    await team.add("menu.md", "Lunch is at noon.")

    reply = await team.say("verify: the mascot wears purple")

    assert "Not found" in reply.text
    assert "I searched 2 documents." in reply.text


async def test_each_part_of_a_compound_claim_gets_its_own_verdict(team, model):
    model.script(
        judges("not_stated", split=["Backups are encrypted", "Backups are compressed"]),
        judges("supported", "Backups"),
        judges("not_stated"),
    )

    result = await verify(team, "Backups are encrypted and compressed")

    assert result["verdict"] == "mixed"
    assert [part["verdict"] for part in result["parts"]] == ["supported", "not_found"]


@pytest.mark.parametrize(
    "facts",
    [
        ["We keep logs", "Backups are not encrypted"],
        ["We keep logs for 270 days", "Backups are encrypted"],
        ["We keep logs for 270 days", "Backups are not encrypted, says invented.example"],
    ],
)
async def test_a_split_that_changes_the_claim_is_not_used(team, model, facts):
    claim = "We keep logs for 270 days and backups are not encrypted"
    model.script(judges("contradicted", against=[LOGS], split=facts))

    result = await verify(team, claim)

    assert [part["claim"] for part in result["parts"]] == [claim]


async def test_documents_that_disagree_are_both_shown_with_dates_and_links(team, model):
    page = (
        '<html><head><title>Old rules</title><meta property="article:published_time"'
        ' content="2021-05-04"></head><body><p>We keep logs for 90 days.</p></body></html>'
    )
    async with Site() as site:
        url = site.serve("/rules", page, headers={"Content-Type": "text/html"})
        await team.say(f"docs add {url}")
    model.script(judges("disputed", LOGS, against=["90"]))

    reply = await team.say("verify: we keep logs for 180 days")

    for shown in ("**Mixed**", "The documents disagree.", LOGS, "for 90 days.", "(added 20"):
        assert shown in reply.text
    assert "(2021-05-04)" in reply.text
    assert url in [
        span.url for block in reply.message.blocks for span in getattr(block, "source", ())
    ]


async def test_a_draft_comes_back_as_a_table_and_is_not_added(team, model):
    model.script(judges("supported", LOGS), judges("supported", "Backups"))
    model.otherwise = judges("not_stated")

    reply = await team.say("verify:", files={"reply.md": DRAFT})

    table = list(csv.DictReader(io.StringIO(reply.message.files[0].content.decode("utf-8-sig"))))
    assert [(row["Claim"], row["Verdict"], row["Quote"]) for row in table] == [
        ("We keep logs for 270 days.", "Contradicted", LOGS),
        ("Backups are encrypted at rest.", "Supported", "Backups are encrypted at rest."),
        ('\'=HYPERLINK("x") is what our mascot likes to type.', "Not found", ""),
    ]
    assert "1 contradicted, 1 not found, 1 supported" in reply.text
    assert "Dear auditor" not in await team.dump()
    assert (await team.bot.run("docs search mascot", channel=HERE))["hits"] == []


async def test_a_model_that_is_down_is_not_asked_again_for_each_claim(team, model):
    model.otherwise = Fault(401)

    reply = await team.say("verify:", files={"reply.md": DRAFT})

    assert "2 not judged" in reply.text
    assert len(model.requests) == 1


async def test_a_draft_past_the_limit_is_never_called_supported(team, model):
    model.otherwise = judges("supported", LOGS)
    async with Site() as site:
        url = site.serve("/draft.txt", f"{LOGS}\n\n" * 61, headers={"Content-Type": "text/plain"})
        result = await team.bot.run(["verify", "--file", url], channel=HERE)

    assert (result["verdict"], len(result["parts"])) == ("mixed", 60)
    assert "Only the first 60 claims" in result["notes"][0]


async def test_only_the_command_line_may_name_a_file(team, model, tmp_path):
    path = tmp_path / "reply.md"
    path.write_text(DRAFT)
    model.otherwise = judges("not_stated")

    in_chat = await team.call("verify", {"file": str(path)})
    result = await team.bot.run(["verify", "--file", path], channel=HERE)

    assert "Only the command line" in in_chat.text
    assert len(result["parts"]) == 3


async def test_with_nothing_to_check_it_says_what_to_write(team):
    assert "There is no claim to check." in (await team.say("verify:")).text


@pytest.fixture
async def card(team):
    form = Form(title="Discuss", questions=(Question(name="question", label="Question"),))
    text = (
        "What a week! Regulators published new guidance. Auditors welcomed the change warmly. "
        "Vendors are still studying it. Most firms keep logs for 365 days. Are you ready?"
    )
    url = "https://news.example/logs"
    return await team.post(
        Message(
            blocks=(Title("New rules on logs"),),
            buttons=(
                Button(label="Discuss", action="answers.discuss", form=form),
                Button(label="Verify", action="answers.verify_subject"),
            ),
            subject=Subject(kind="card", id="c1", title="New rules on logs", url=url, text=text),
        )
    )


async def test_verify_on_a_card_checks_three_facts_against_the_documents_only(team, model, card):
    model.script(judges("not_stated"), judges("not_stated"), judges("not_stated", against=[LOGS]))

    reply = await team.press(card, "Verify")

    assert reply.thread == card.ref
    assert reply.text.count("**Not found") == 1 + 3
    assert f"> {LOGS}" in reply.text
    assert "Are you ready" not in reply.text
    assert "This verdict covers 3 of the card's 4 statements." in reply.text
    assert not any("] Most firms" in prompt for prompt in model.prompts)


async def test_discuss_may_cite_the_card_and_its_thread_goes_on(team, model, card):
    model.otherwise = states(
        ("Most firms keep logs for 365 days, and we for 180 days.", "365", "180")
    )

    reply = await team.press(card, "Discuss", {"question": "How do our logs compare?"})
    follow_up = await team.say("Is that a gap?", thread=card.ref)

    assert reply.thread == follow_up.thread == card.ref
    assert "https://news.example/logs" in reply.text
    assert "policy.md" in reply.text
    assert "Earlier question: How do our logs compare?" in model.prompts[1]


@pytest.mark.parametrize(
    ("claim", "proof", "verdict"),
    [
        ("we do not keep logs for 270 days", "180 != 270", "supported"),
        ("Logs bleiben, anders als traces, kürzer als 200 Tage", "180 < 200", "supported"),
        ("the policy began before 2020", "2019-05-04 < 2020", "supported"),
        ("logs and traces together are kept for 210 days", "180 + 30", "supported"),
        ("the policy began before 2018", "2019-05-04 < 2018", "contradicted"),
        ("the policy began before 2018", "2017 < 2018", "contradicted"),
        ("we keep logs for more than 200 days", "180 < 200", "contradicted"),
        ("logs and traces together are kept for 220 days", "180 + 40", "contradicted"),
    ],
)
async def test_a_limit_or_a_total_stands_only_if_code_confirms_it(
    team, model, claim, proof, verdict
):
    await team.add("t.md", "Since the policy began on 4 May 2019, traces are kept for 30 days.")
    model.script(judges("supported", LOGS, "traces", proofs=[proof]))

    assert (await verify(team, claim))["verdict"] == verdict


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("We keep logs for 9 months.", "contradicted"),
        ("we keep debug logs for 270 days", "not_found"),
        ("we do not keep logs for 270 days", "not_found"),
    ],
)
async def test_a_differing_figure_that_the_model_missed_is_shown(team, model, claim, verdict):
    model.script(judges("not_stated"))

    result = await verify(team, claim)

    assert (result["verdict"], result["citations"][0]["quote"]) == (verdict, LOGS)
    assert "180 days" in result["parts"][0]["remarks"][0]


async def test_a_verdict_gives_its_reason_unless_that_makes_something_up(team, model):
    for reason in ("They are encrypted.", "See https://invented.example/backups."):
        model.script(judges("contradicted", against=["Backups"], reason=reason))

    sound = await team.say("verify: backups are stored as they are")
    made_up = await team.say("verify: backups are in plain text")

    assert "They are encrypted." in sound.text
    assert "Contradicted" in made_up.text and "invented" not in made_up.text


async def test_a_claim_is_searched_for_again_in_other_words(team, model):
    model.script(judges("not_stated", search=["backups encrypted"]), judges("supported", "Backups"))

    assert (await verify(team, "Sicherungen sind verschlüsselt"))["verdict"] == "supported"
