import pytest

from core.agent.agents.calls import missing_from, spelled_out
from core.agent.errands import agent_of, steps_for
from core.agent.plan import subject_in
from core.features.actions.builtin.messages import _SEND_EMAIL as SEND_EMAIL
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
    ],
)
def test_a_skills_step_goes_by_its_opening(task, agent, web):
    (step,) = steps_for([SkillStep(task)])
    assert (agent_of(step), step.web) == (agent, web)


def test_only_a_step_that_points_back_waits_for_the_others():
    tasks = ("research hats", "research boots", "post the results to #shop")
    assert [step.needs for step in steps_for(list(map(SkillStep, tasks)))] == [(), (), (1, 2)]


@pytest.mark.parametrize(
    ("text", "call"),
    [
        ("post to #ops: back at 5", ("post_to_channel", {"channel": "ops", "text": "back at 5"})),
        (
            "email bo@example.org saying ask al@example.org",
            (
                "send_email",
                {"to": ["bo@example.org"], "subject": "ask al@example.org"}
                | {"body": "ask al@example.org"},
            ),
        ),
        *(
            (text, ("send_email", {"to": ["bo@example.org"], "subject": "Lunch", "body": "At 12"}))
            for text in (
                'email bo@example.org with subject "Lunch" and body "At 12"',
                "send an email to bo@example.org, subject: Lunch, body: At 12",
                "mail bo@example.org with the subject Lunch saying At 12",
            )
        ),
        (
            "post to #ops: the title needs text here",
            ("post_to_channel", {"channel": "ops", "text": "the title needs text here"}),
        ),
        ('use wiki__pages_add with {"title": "A"}', ("wiki__pages_add", {"title": "A"})),
    ],
)
def test_words_alone_spell_out_a_call(text, call):
    assert spelled_out(text, "", "", ["wiki__pages_add"]) == call


@pytest.mark.parametrize("courtesy", ["Please, ", "Would you ", "First, ", "And finally "])
def test_a_courtesy_is_no_part_of_the_order(courtesy):
    assert subject_in(f"{courtesy}research hats") == "hats"
    call = spelled_out(f"{courtesy}post to #ops: back at 5", "", "", [])
    assert call == ("post_to_channel", {"channel": "ops", "text": "back at 5"})


@pytest.mark.parametrize("to", ["bo@example.org", "jimbo@example.org", "the vendor", "", []])
def test_part_of_what_the_person_wrote_is_no_recipient(to):
    words = "mail the vendor, jimbo@example.org.uk."
    assert missing_from(SEND_EMAIL, {"to": to}, words) == "mail address"
    assert missing_from(SEND_EMAIL, {"to": "jimbo@example.org.uk"}, words) is None
