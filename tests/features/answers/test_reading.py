"""What the model is shown, how it reads on, and how its answer is laid out."""

import re

from core.base.chat.channels import named_channel
from core.base.chat.request import Request, unreported
from core.base.text.sentences import Excerpt
from core.features.answers.ask import answer
from core.features.answers.reading import MOST_LOOKS
from core.features.answers.verify import verify
from tests.features.answers.script import HERE, POLICY, judges, numbers, part, states, writes
from tests.knowledge.documents.looking import sql
from tests.standins.model import prompt_of

LOGS = "We keep logs for 180 days."
CHAPTERS = "\n\n".join(
    f"## Chapter {n}\n\nRule {n} is the main point. {'More is said of it, at some length. ' * 40}"
    for n in range(1, 31)
)
SAID = Excerpt(
    source="Ben",
    text="We now keep logs for 30 days.",
    url="https://chat.test/1",
    dated="2031-02-03",
)


async def ask(team, question):
    return await team.bot.run(["ask", question], channel=HERE)


async def called(team, handler, words, **options):
    """As the router calls it."""
    wired = team.bot.wired
    async with wired.database.transaction() as db:
        channel = await named_channel(db, HERE)
        request = Request(
            db=db, channel=channel, person=wired.operator, jobs=None, progress=unreported
        )
        return await handler(wired, request, words, **options)


async def test_the_model_searches_again_and_opens_a_section_by_its_name(team, model):
    await team.add("policy.md", POLICY)
    await team.add("rules.md", CHAPTERS)
    model.script(
        {"search": ["keep logs"], "open": ["rules.md > Chapter 7", "/etc/passwd"]},
        states(("Protokolle bleiben 180 Tage.", LOGS)),
    )

    result = await ask(team, "Wie lange bleiben Protokolle?")

    first, second = model.prompts
    assert "Documents: policy.md, rules.md" in first and LOGS not in first
    assert "Rule 7 is" in second and "Rule 8 is" not in second
    assert "/etc/passwd does not exist." in second
    assert result["answer"] == "Protokolle bleiben 180 Tage. [1]"
    assert result["citations"][0]["quote"] == LOGS


async def test_a_model_that_would_read_for_ever_is_stopped(team, model):
    await team.add("rules.md", CHAPTERS)
    model.otherwise = lambda body: {"open": [f"rules.md > Chapter {len(model.requests)}"]}

    result = await ask(team, "Who won?")

    assert len(model.requests) == MOST_LOOKS + 1
    assert "do not tell" in result["answer"]


async def test_a_named_document_is_read_whole_in_one_call(team, model):
    await team.add("rules.md", CHAPTERS)
    model.script(states(("Rule 30 is the main point.", "Rule 30")))

    await ask(team, "summarize rules.md")

    (prompt,) = model.prompts
    assert all(f"Rule {n} is" in prompt for n in range(1, 31))


async def test_a_summary_covers_a_document_that_is_longer_than_the_context(team, model):
    def reader(body):
        prompt = prompt_of(body)
        if "Keep at most" in prompt:
            return {"keep": numbers(body, re.findall(r"Rule \d+ is", prompt))}
        if "rules.md is shown whole" not in prompt:
            return {"open": ["rules.md"]}
        return states(*((f"Rule {n} matters.", f"Rule {n} is") for n in (1, 15, 30)))(body)

    await team.add("rules.md", CHAPTERS)
    model.context_tokens, model.otherwise = 4096, reader

    result = await ask(team, "summarize rules.md")

    assert result["answer"] == "Rule 1 matters. [1] Rule 15 matters. [2] Rule 30 matters. [3]"
    assert all(f"Rule {n} is" in model.prompts[-1] for n in range(1, 31))
    assert len(model.prompts[-1]) < 4 * 4096


async def test_an_answer_says_what_is_not_covered_and_that_is_recorded(team, model):
    await team.add("policy.md", POLICY)
    gap = "The documents do not say who pays."
    model.script(writes(part("text", LOGS, LOGS), missing=gap), {"missing": gap, "answered": False})

    partly = await ask(team, "How long are logs kept, and who pays?")
    silent = await called(team, answer, "Who pays for the logs?", silent=True)

    assert partly["answer"] == f"{LOGS} [1] {gap}" and partly["answered"]
    assert not silent.messages
    recorded = await sql(team.bot, "SELECT found, missing FROM answers ORDER BY created_at")
    assert [tuple(row.values()) for row in recorded] == [(True, gap), (False, gap)]


async def test_a_message_is_cited_as_what_someone_said_beside_the_document(team, model):
    await team.add("policy.md", POLICY)
    model.script(states(("The policy says 180 days.", LOGS), ("Ben said 30 days.", "30 days")))

    (message,) = (await called(team, answer, "How long are logs kept?", said=[SAID])).messages

    shown = (await team.post(message)).text
    assert "Source: said by Ben (2031-02-03)" in model.prompts[0]
    assert "[said by Ben](https://chat.test/1) (2031-02-03)" in shown
    assert "policy.md, Retention (added 20" in shown


async def test_a_message_that_is_checked_is_no_evidence_for_itself(team, model):
    await team.add("policy.md", POLICY)
    model.script(judges("contradicted", against=[LOGS]))

    result = await called(team, verify, "", said=[SAID])

    assert result.fields["verdict"] == "contradicted"
    assert "Source: said by" not in model.prompts[0] and f"Claim: {SAID.text}" in model.prompts[0]
