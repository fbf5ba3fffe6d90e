"""The calls that plain words spell out, for when there is no model."""

import json
import re
from collections.abc import Collection
from contextlib import suppress
from typing import Any

from core.agent.calling.vetting import MAIL_ADDRESS, RESULTS
from core.agent.plan import COURTESY
from core.research.queries import LINK
from core.text.plain import shorten

_SUM = (
    r"(?:what(?:'s|’s| is) |calculate |compute )?"
    r"(?P<sum>[(\d][\d\s.()]*[-+*/^%×÷][-+*/^%×÷\d\s.()]*[\d)])[\s=?.]*$"
)
_TIME = (
    r"what(?: time|(?:'s|’s| is) the (?:time|date)| day)(?: is it)?(?: now| today)?"
    r"(?: in (?P<zone>\w+/\w+|UTC))?\W*$"
)
_MAIL = r"(?:(?:e-?)?mail|send|forward) (?=(?:it|that|this|them|the|an?)\b|\S*@|to |.*? to \S*[@#])"
_POST = r"post (?!mortem).*?\b(?:to|in) "
_ISSUE = r"(?:open|create|file) an? (?:github )?issue\b"
_FILES = r"(?:list|show) (?:the |our |my )?files\W*$"
_FILE = r"(?P<verb>read|delete) (?:the )?file (?P<path>\S*\w)"
_BY_NAME = r"(?:use|call) (?:the )?(?:tool )?(?P<tool>\w+_\w+)"
OPENING = "|".join(
    [
        _SUM,
        _TIME,
        _MAIL,
        _POST,
        _ISSUE,
        _FILES,
        _FILE,
        _BY_NAME,
        r"calculate [^?]*\d",
        r"submit\b.*\b(?:form|webhook|https?)\b",
    ]
)

_DICTATED = re.compile(r"(?:\bsaying(?: that)?:?|:)\s+(.+)|[\"“](.+)[\"”]", re.I | re.DOTALL)
_SUBJECT_AND_BODY = re.compile(
    r"\b(?:subject|title):? [\"“]?(.+?)[\"”]?,? "
    r"(?:and )?(?:the )?(?:body|text|saying):? [\"“]?(.+?)[\"”]?$",
    re.IGNORECASE | re.DOTALL,
)
_REPOSITORY = re.compile(r"(?<![\w/.:])[\w-]+/[\w.-]*\w")
_SUBJECT_CHARS = 70

Spelled = tuple[str, dict[str, Any]]


def spelled_out(task: str, answers: str, topic: str, tools: Collection[str]) -> Spelled | None:
    """`answers` are the person's to the bot's questions, and `topic` is what a result is about."""
    task = re.sub(f"^{COURTESY}", "", task, flags=re.IGNORECASE)

    def begins(pattern: str) -> re.Match[str] | None:
        return re.match(pattern, task, re.IGNORECASE | re.DOTALL)

    if found := begins(_SUM):
        return "calculator", {"expression": found["sum"]}
    if found := begins("calculate (.+?)[?.]?$"):
        return "calculator", {"expression": found[1]}
    if found := begins(_TIME):
        return "time", {"zone": found["zone"]} if found["zone"] else {}
    if begins(_FILES):
        return "list_files", {}
    if found := begins(_FILE):
        return f"{found['verb'].lower()}_file", {"path": found["path"]}
    if (found := begins(_BY_NAME)) and found["tool"] in tools:
        return found["tool"], _object_in(task)
    if begins("submit "):
        return "submit_form", {"url": _first(LINK, answers, task), "data": _object_in(task)}
    return _sending(task, answers, topic)


def _sending(task: str, answers: str, topic: str) -> Spelled | None:
    dictated = _DICTATED.search(task)
    body = (dictated[1] or dictated[2]) if dictated else RESULTS
    subject = shorten(body if dictated else topic, _SUBJECT_CHARS)
    both = _SUBJECT_AND_BODY.search(task)
    if both and not (dictated and dictated.start() < both.start()):
        dictated, subject, body = both, both[1], both[2]
    order = task.replace(dictated[0], " ") if dictated else task
    channel = _first(re.compile(r"(?<=#)[\w-]+"), answers, order)
    to = MAIL_ADDRESS.findall(answers) or MAIL_ADDRESS.findall(order)
    if re.match(_ISSUE, order, re.I):
        repository = _first(_REPOSITORY, answers, order)
        return "create_github_issue", {"repository": repository, "title": subject, "body": body}
    if re.match(_POST, order, re.I) or (re.match(_MAIL, order, re.I) and channel and not to):
        return "post_to_channel", {"channel": channel, "text": body}
    if re.match(_MAIL, order, re.I):
        return "send_email", {"to": to, "subject": subject, "body": body}
    return None


def _first(pattern: re.Pattern[str], *texts: str) -> str:
    return next((found[0] for text in texts if (found := pattern.search(text))), "")


def _object_in(task: str) -> dict[str, Any]:
    with suppress(ValueError):
        return dict(json.JSONDecoder().raw_decode(task, task.index("{"))[0])
    return {}
