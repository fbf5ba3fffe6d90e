"""How the stand-in model routes a mention, so that a story needs no script for that.

A typed command is that command, a clause with one of a few openings is a step, and all else is a
question. To route some words otherwise: `model.router = routing({"the words": command("sources")})`.
"""

import re

from bot.command_line import COMMANDS
from core.base.chat.grammar import parse_message

_OPENINGS = {
    "research": r"(?:quick )?research",
    "general": r"search the web|(?:read|summari[sz]e) http|who wrote",
    "verify": r"check|verify|is (?:it|that) true",
    "tools": r"mail|post|calculate|what is \d",
    "artifacts": r"save|give me artifact",
    "coding": r"write a python|run this",
}
_ANY = "|".join(_OPENINGS.values())
_JOINT = re.compile(rf"(?:,|(?<=[.?])| and)(?: and| then)* (?=(?:{_ANY}))", re.IGNORECASE)
_ORDER = re.compile(
    r"search the web for |(?:verify|check) that |^(?:quick )?research(?: on)?:? ", re.IGNORECASE
)


def command(*lines):
    return lambda text: {"commands": [{"line": line, "asked_by": text} for line in lines]}


def routing(scripted):
    """`scripted` maps a message to a reply, or to a function of the message."""

    def route(body):
        text = body["messages"][1]["content"].partition("Message:\n")[2]
        reply = scripted.get(text, _by_default)
        return reply(text) if callable(reply) else reply

    return route


plainly = routing({})


def _by_default(text):
    clauses = _JOINT.split(re.sub("(?i)^please ", "", text))
    call = parse_message(COMMANDS, text)
    if call and not call.command.free_text and len(clauses) == 1:
        return command(text)(text)
    return {"steps": [_step(n, clause) for n, clause in enumerate(clauses, start=1)]}


def _step(n, clause):
    named = (agent for agent, opening in _OPENINGS.items() if re.match(opening, clause, re.I))
    web = re.search("research|search the web", clause, re.IGNORECASE)
    points = re.search(
        r"\b(?:it|this|that|the (?:summary|answer))(?:\W*$| to| as| ag| true)", clause
    )
    return {
        "agent": next(named, "documents"),
        "task": _ORDER.sub("", clause),
        "effort": "quick" if re.match("quick research", clause, re.IGNORECASE) else "",
        "needs": [n - 1] if points else [],
        "asks_for_web": web[0] if web else "",
    }
