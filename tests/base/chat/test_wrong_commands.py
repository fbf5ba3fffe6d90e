import re

import pytest

from bot.command_line import COMMANDS, read_argv
from core.base.chat.grammar import hint_for, parse_line, parse_message
from core.base.errors import Problem

SLIPS = {
    "digets": "digest",
    "folow hn:postgres": "follow",
    "scheduel off": "schedule",
    "aprove 3": "approve",
    "source": "sources",
    "digests": "digest",
    "doc list": "docs list",
    "docs serch logs": "docs search",
    "artifact get 3": "artifacts get",
    "watch list": "watches",
    "watch end 3": "watches end",
    "roadmap list": "roadmaps",
    "roadmap done 3 1": "roadmaps done",
    "skill run prices Neon": "skills run",
    "challenge accept 3": "challenges accept",
    "pause 3": "watches pause",
    "docs": "docs add",
    "digest --szie 3": "--size",
    "recall logs --limt 3": "--limit",
    "artifacts get 3 --pdf": "pdf",
    "digest -size 3": "--size",
    "research pgvector --efort deep": "--effort",
    "research pgvector --effort deap": "deep",
    "role @ana admn": "admin",
}


def suggested(read):
    with pytest.raises(Problem) as raised:
        read()
    return re.search(r"Did you mean (.+?)(?:\?|,| or )", raised.value.remedy)[1]


@pytest.mark.parametrize(("line", "meant"), SLIPS.items())
def test_a_wrong_command_suggests_the_right_one(line, meant):
    assert suggested(lambda: read_argv(line.split())) == meant
    assert suggested(lambda: parse_line(COMMANDS, line)) == meant


def test_an_option_may_be_a_choice_or_stand_too_early():
    assert suggested(lambda: read_argv(["research", "pgvector", "--deep"])) == "--effort deep"
    with pytest.raises(Problem, match="command first"):
        read_argv(["--json", "sources"])


def test_what_only_resembles_a_wrong_command_is_left_alone():
    for line in (
        "watch end of life for Python",
        "roadmap open source",
        "mute list",
        'skills "list"',
    ):
        assert parse_line(COMMANDS, line).command.name == line.split()[0]
    assert read_argv(["skills", "--", "list"]).call.arguments == {"name": "list"}
    for talk in (
        "search example.org",
        "add",
        "list three databases",
        "status of Fly?",
        "delete it",
        "like postgres",
    ):
        assert parse_message(COMMANDS, talk) is None


def test_with_no_model_a_mention_that_was_not_obeyed_gets_a_hint():
    assert "Did you mean digest?" in hint_for(COMMANDS, "digets")
    assert "focus: " in hint_for(COMMANDS, "focus on prices")
    assert hint_for(COMMANDS, "who approves a hotel?") == ""
