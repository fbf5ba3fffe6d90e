import pytest

from core.base.chat.events import Role
from tests.features.answers.script import HERE, POLICY, states
from tests.standins.model import Fault

QUESTION = "How long do we keep logs?"
ANSWER = states(("Logs are kept for 180 days.", "180 days"))


async def test_an_answer_cites_the_exact_sentence_and_its_place(team, model):
    await team.add("policy.md", POLICY)
    model.script(ANSWER)

    result = await team.bot.run(["ask", QUESTION], channel=HERE)

    assert result["answer"] == "Logs are kept for 180 days. [1]"
    (citation,) = result["citations"]
    assert "Retention" in citation.pop("where")
    assert citation == {"n": 1, "source": "policy.md", "quote": "We keep logs for 180 days."}


async def test_a_sentence_from_two_sources_is_not_credited_to_one(team, model):
    await team.add("policy.md", POLICY)
    await team.add("notes.md", "Logs go after 30 days.")
    both = ("The notes say 30 days, and the policy 180 days.", "30 days", "180 days")
    model.script(states(both, ("We keep logs for 180 days.", "180 days")))

    result = await team.bot.run(["ask", QUESTION], channel=HERE)

    assert result["answer"] == f"{both[0]} [1][2] We keep logs for 180 days. [2]"


async def test_a_mention_is_answered_in_its_thread_with_the_answer_first(team, model):
    await team.add("policy.md", POLICY)
    model.otherwise = ANSWER

    reply = await team.say(QUESTION, role=Role.MEMBER)
    unseen = await team.call("ask", {"question": QUESTION})

    assert reply.thread == "said-2"
    assert reply.text.startswith("Logs are kept for 180 days. [1]")
    assert "> We keep logs for 180 days." in reply.text
    assert unseen.text.startswith(f"**{QUESTION}**")


async def test_it_says_when_the_documents_do_not_tell(team, model):
    await team.add("policy.md", POLICY)
    model.script(states())

    result = await team.bot.run(["ask", "Who pays for the logs?"], channel=HERE)

    assert result["answer"] == "The documents do not tell. I searched 1 document."
    assert result["citations"] == []


@pytest.mark.parametrize("embedder", ["off", ""])
async def test_with_no_model_the_closest_quotes_stand_in(team_using, embedder):
    team = await team_using(INSIGHTGAP_EMBEDDING_MODEL=embedder)
    await team.add("policy.md", POLICY)

    result = await team.bot.run(["ask", QUESTION], channel=HERE)
    unrelated = await team.bot.run(["ask", "Who won the world cup?"], channel=HERE)

    assert (
        result["citations"][0]["quote"]
        == "We keep logs for 180 days. Backups are encrypted at rest."
    )
    assert "No chat model is set up" in result["notes"][-1]
    assert unrelated["citations"] == []
    assert "do not tell" in unrelated["answer"]


async def test_a_summary_needs_no_word_in_common_with_the_document(team_without_model):
    await team_without_model.add("policy.md", POLICY)

    reply = await team_without_model.say("Summarise policy.md")

    assert "> We keep logs for 180 days." in reply.text


@pytest.mark.parametrize("failure", [Fault(401), "Not JSON at all"])
async def test_when_the_model_fails_the_quotes_come_with_a_note(team, model, failure):
    await team.add("policy.md", POLICY)
    model.otherwise = failure

    result = await team.bot.run(["ask", QUESTION], channel=HERE)

    assert "We keep logs for 180 days." in result["answer"]
    assert "in place of an answer" in result["notes"][-1]


async def test_what_the_model_invents_is_cut_and_the_rest_is_kept(team, model):
    await team.add("policy.md", POLICY)
    model.script(
        states(
            ("Logs are kept for 180 days.", "180 days"),
            ("We keep logs for 270 days in Europe.", "180 days"),
            ("We keep logs at https://invented.example/logs.", "180 days"),
            ('We keep logs "until the sun burns out".', "180 days"),
        )
    )

    result = await team.bot.run(["ask", QUESTION], channel=HERE)

    assert result["answer"] == "Logs are kept for 180 days. [1]"
    assert "3 statements" in result["notes"][-1]


async def test_a_follow_up_keeps_the_context_of_its_own_thread_only(team, model):
    await team.add("policy.md", POLICY)
    model.script(ANSWER, ANSWER, states())
    first = await team.say(QUESTION)

    follow_up = await team.say("Is that enough?", thread=first.thread)
    elsewhere = await team.say("Is that enough?")

    assert f"Earlier question: {QUESTION}" in model.prompts[1] and QUESTION not in model.prompts[2]
    assert "180 days" in follow_up.text
    assert "do not tell" in elsewhere.text


async def test_a_reply_to_a_slash_commands_answer_is_a_follow_up(team, model):
    await team.add("policy.md", POLICY)
    model.otherwise = ANSWER
    first = await team.call("ask", {"question": QUESTION})

    await team.say("Is that enough?", thread=first.ref)

    assert "no source: Logs are kept for 180 days." in model.prompts[1]


async def test_files_sent_with_a_question_are_added_and_then_asked(team, model):
    model.script(ANSWER)

    reply = await team.say(QUESTION, files={"policy.md": POLICY})

    assert "policy.md" in team.answers[0].text
    assert "> We keep logs for 180 days." in reply.text


async def test_files_alone_are_added_but_only_by_a_manager(team):
    refusal = await team.say("", files={"rumour.md": POLICY}, role=Role.MEMBER)
    await team.say("", files={"policy.md": POLICY})

    listed = await team.bot.run("docs list", channel=HERE)
    assert "Only a manager may add documents" in refusal.text
    assert [document["name"] for document in listed["documents"]] == ["policy.md"]


async def test_a_channel_with_no_documents_is_told_how_to_begin(team, model):
    reply = await team.say(QUESTION)

    assert "no documents yet" in reply.text and "docs add" in reply.text
    assert model.requests == []


async def test_an_endless_question_is_refused(team, model):
    await team.add("policy.md", POLICY)

    assert "2,000 characters" in (await team.say("why logs " * 300)).text
    assert model.requests == []
