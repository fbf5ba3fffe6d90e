import pytest

from core.features.skills.templates import bare, guessed_from, in_common


@pytest.mark.parametrize(
    ("requests", "template"),
    [
        (
            [
                "Compare Neon's prices in Europe",
                "compare Fly's prices in South Asia?",
                "please compare Xata's prices in Peru",
            ],
            "Compare {subject}'s prices in {subject2}",
        ),
        (
            [
                "mail the weekly summary to a@x.org",
                "mail weekly summary to b@y.org",
                "mail the weekly summary to c@z.org",
            ],
            "mail the weekly summary to {recipient}",
        ),
        (
            ["调查苹果的价格方案", "调查华为的价格方案", "调查小米的价格方案"],
            "调查{subject}的价格方案",
        ),
        (["research rival releases"] * 3, "research rival releases"),
        (["research cats", "research dogs", "research owls"], None),
        (
            ["what is the price of tea", "what is the history of Peru", "what is the size of Mars"],
            None,
        ),
    ],
)
def test_what_differed_between_requests_becomes_a_parameter(requests, template):
    found = in_common(requests)
    assert (found and found.text) == template


def test_one_request_gives_its_name_as_the_subject():
    assert guessed_from("Research how Cloud SQL bills").text == "Research how {subject} bills"


def test_courtesy_and_closing_marks_are_dropped_and_a_run_of_dots_inside_is_kept():
    request = f"research a{'.' * 39_000}b"
    assert bare(f"Could you, please {request}, please ?!") == request
