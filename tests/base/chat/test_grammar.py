import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.command_line import COMMANDS, PROGRAM, help_wanted, read_argv
from core.base.chat.grammar import parse_argv, parse_called, parse_line, parse_message
from core.base.errors import Problem
from core.features.digest.sources import regrouped

seeded = settings(derandomize=True, deadline=None, max_examples=300, database=None)


def read(call):
    return call and (call.command.name, call.arguments)


@pytest.mark.parametrize(
    ("line", "name", "arguments"),
    [
        ("", "help", {}),
        (
            "Digest --focus what we work on --size 3",
            "digest",
            {"focus": "what we work on", "size": 3},
        ),
        (
            "digest —focus “vector search” a.example",
            "digest",
            {"focus": "vector search", "sources": ["a.example"]},
        ),
        ("digest –preview --size=2", "digest", {"preview": True, "size": 2}),
        (
            "follow --always a.example ‘hn:big data’",
            "follow",
            {"always": True, "sources": ["a.example", "hn:big data"]},
        ),
        (
            "focus Ana's “edge” work — and\nmore",
            "focus",
            {"topics": "Ana's “edge” work — and\nmore"},
        ),
        ("ask: what does --force do?", "ask", {"question": "what does --force do?"}),
        ("verify:we keep logs", "verify", {"claim": "we keep logs"}),
        ('docs search "error budget"', "docs search", {"query": '"error budget"'}),
        ("role @U1 Manager", "role", {"person": "@U1", "role": "manager"}),
    ],
)
def test_chat_needs_no_quotes_and_forgives_a_phone(line, name, arguments):
    assert read(parse_line(COMMANDS, line)) == (name, arguments)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("digets", "Did you mean digest"),
        ("docs", "docs add"),
        ("unfollow", "needs SOURCE"),
        ("digest --size many", "whole number from 1 to 1,000"),
        ("digest --size", "needs a value"),
        ("digest --loud", "no option --loud"),
        ("sources please", "does not take “please”"),
        ("focus " + "x" * 2001, "at most 2,000"),
        ("x" * 40_001, "over the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_is_named_with_its_remedy(line, said):
    with pytest.raises(Problem, match=said):
        parse_line(COMMANDS, line)


def test_a_mention_is_a_command_only_if_it_reads_as_one():
    for talk in (
        "why is the sky blue",
        "verify this",
        "focus on the rollback steps please",
        "mute or resolve the alert",
        "remember this decision",
        "web on prem options",
        "why does git push --force fail",
        "sources say otherwise",
        "thanks",
    ):
        assert parse_message(COMMANDS, talk) is None
    for talk in (
        "help me learn SQL",
        "follow up with Ana",
        "do we keep logs?",
        "do some reading",
        "digest this for me",
        "schedule a call with Bo",
        "focus matters, right?",
    ):
        assert parse_message(COMMANDS, talk) is None
    for line in ('do time {"zone": "UTC"}', "follow hn:big data", "digest /feed", "schedule off"):
        assert parse_message(COMMANDS, line).command.name == line.split()[0]
    assert read(parse_message(COMMANDS, "help docs add")) == ("help", {"command": "docs add"})
    assert read(parse_message(COMMANDS, "why abc123")) == ("why", {"card": "abc123"})
    with pytest.raises(Problem, match="whole number"):
        parse_message(COMMANDS, "digest --size none")


def test_every_example_works_in_a_mention_and_only_plain_words_are_left_to_a_model():
    for example in (example for command in COMMANDS for example in command.examples):
        if "?" not in example:
            assert parse_message(COMMANDS, example) == parse_line(COMMANDS, example), example
    for line in ("focus", "focus: on call", 'mute "the cloud"', "cancel 12", "unfollow hn:rust"):
        assert parse_message(COMMANDS, line, beyond_doubt=True) == parse_line(COMMANDS, line)
    for line in (
        "focus harder",
        "watch out below",
        "follow a.example for us",
        "docs remove old ones",
    ):
        assert parse_message(COMMANDS, line, beyond_doubt=True) is None


def test_on_the_command_line_an_option_takes_one_word():
    call = parse_argv(COMMANDS, ["digest", "--focus", "a b", "feed.xml", "--", "--odd.xml"])
    assert call.arguments == {"focus": "a b", "sources": ["feed.xml", "--odd.xml"]}


def test_a_native_command_is_held_to_the_same_limits():
    assert parse_called(COMMANDS, "follow", {"sources": "a b"}).arguments == {"sources": ["a", "b"]}
    with pytest.raises(Problem, match="whole number"):
        parse_called(COMMANDS, "digest", {"size": 0})


def test_the_words_after_a_query_belong_to_it():
    words = ["a.example", "hn:node.js", "streams", "search:a", "b", "https://b.example"]
    assert regrouped(words) == [
        "a.example",
        "hn:node.js streams",
        "search:a b",
        "https://b.example",
    ]


def test_every_command_has_examples_that_parse_in_chat_and_in_a_shell():
    for command in (*COMMANDS, *PROGRAM):
        assert len(command.help) <= 100 and command.examples, command.name
        manual = help_wanted(["help", *command.name.split()])
        shown = [line for line in manual.splitlines() if line.startswith("  insightgap ")]
        from_shell = [read_argv(shlex.split(line)[1:]).call for line in shown]
        assert command in [call.command for call in from_shell]
        for example in command.examples if command in COMMANDS else ():
            call = parse_line(COMMANDS, example)
            assert call.command is command and call in from_shell


@seeded
@given(st.sampled_from(COMMANDS), st.text(alphabet="ab1 \n\x00\"“”'-—=:\ud800") | st.text())
def test_any_line_parses_or_is_refused_politely(command, rest):
    try:
        assert parse_line(COMMANDS, f"{command.name} {rest}").command is command
    except Problem as problem:
        assert problem.code in ("bad_usage", "too_long", "unknown_command")


@seeded
@given(st.lists(st.text(alphabet="abc'\"é?", min_size=1), min_size=2, max_size=6).map(" ".join))
def test_a_text_argument_is_the_same_in_chat_and_in_a_shell(text):
    text = f"on {text}"
    from_shell = parse_argv(COMMANDS, shlex.split(f"focus {shlex.quote(text)}"))
    assert (
        parse_line(COMMANDS, f"focus {text}").arguments == from_shell.arguments == {"topics": text}
    )
