import pytest

from core.agent.agents.calls import missing_from, typed_mail
from core.agent.errands import agent_of, steps_for
from core.features.actions.builtin.messages import send_email
from core.features.skills.records import SkillStep


@pytest.mark.parametrize(
    ("task", "agent", "web"),
    [
        ("How long do we keep logs and backups?", "documents", False),
        ("search the web app for the admin password", "documents", False),
        ("Look into why Dana resigned", "documents", False),
        ("check it against our docs", "verify", False),
        ("Please, research hats and boots", "research", True),
        ("look up hat prices on the internet", "general", True),
        ("read https://example.org", "general", False),
        ("save the report as a PDF", "artifacts", False),
        ("mail bo@example.org saying hi", "tools", False),
        ("send the summary to the vendor", "tools", False),
        ("calculate 12 * 7", "tools", False),
        ("Email retention: how long is it?", "documents", False),
        ("Forward secrecy at our gateway", "documents", False),
        ("Compute costs of last month", "documents", False),
        ("Post launch checklist", "documents", False),
    ],
)
def test_a_skills_step_goes_by_its_opening(task, agent, web):
    (step,) = steps_for([SkillStep(task)])
    assert (agent_of(step), step.web) == (agent, web)


def test_only_a_step_that_points_back_waits_for_the_others():
    tasks = ("research hats", "research boots", "post the results to #shop")
    assert [step.needs for step in steps_for(list(map(SkillStep, tasks)))] == [(), (), (1, 2)]


@pytest.mark.parametrize(
    ("text", "body", "attach"),
    [
        ("email bo@example.org saying ask al@example.org", "ask al@example.org", ""),
        ("mail that to bo@example.org", "{results}", ""),
        ("mail artifact 3 to bo@example.org", "{results}", "pdf"),
        ("mail artifact 3 to bo@example.org as Markdown", "{results}", "md"),
    ],
)
def test_mail_needs_no_model(text, body, attach):
    (call,) = typed_mail(text, "", "Hats")
    assert call.arguments["to"] == ["bo@example.org"]
    assert (call.arguments["body"], call.attach) == (body, attach)


@pytest.mark.parametrize("courtesy", ["Please, ", "Would you ", "First, ", "And finally "])
def test_the_order_is_no_part_of_what_is_searched_for(courtesy):
    orders = (f"{courtesy}deep research on hats", f"{courtesy}search the web for hats")
    steps = steps_for(list(map(SkillStep, orders)))
    assert [(step.task, step.effort) for step in steps] == [("hats", "deep"), ("hats", "")]


@pytest.mark.parametrize(
    "given",
    [
        SkillStep("First quarter revenue"),
        SkillStep("First post in the blog", "documents"),
        SkillStep("Research budget for next year", "documents"),
        SkillStep("Research shows that hats sell", "verify"),
    ],
)
def test_a_question_keeps_its_first_words(given):
    assert steps_for([given])[0].task == given.task


@pytest.mark.parametrize("to", ["bo@example.org", "jimbo@example.org", "the vendor", "", []])
def test_part_of_what_the_person_wrote_is_no_recipient(to):
    words = "mail the vendor, jimbo@example.org.uk."
    assert missing_from(send_email, {"to": to}, words) == "mail address"
    assert missing_from(send_email, {"to": "jimbo@example.org.uk"}, words) is None
