"""Choosing tools and their arguments. The model sees the person's words and the tools, only.

With no model, a skill's step must spell a call out. Code checks the arguments, whoever wrote them.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, Field

from core.agent.context import Context, View
from core.agent.job import AgentJob
from core.agent.plan import COURTESY, Work
from core.base.errors import Problem
from core.base.text.plain import shorten
from core.base.tools.catalog import squeezed
from core.base.tools.schemas import check_arguments, read_arguments
from core.base.tools.tool import Json, ToolSpec, normalised
from core.features.research.queries import LINK
from core.knowledge.search.rank import rank

Spelled = tuple[str, dict[str, Any]]

_RESULTS = "{results}"  # Stands for what earlier steps found, which the chooser never sees.
_MAIL_ADDRESS = re.compile(r"\w[\w.+'-]*@[\w-]+(?:\.[\w-]+)+")

_DESTINATIONS = {
    **dict.fromkeys(("to", "cc", "bcc", "recipient", "recipients", "email"), "recipient"),
    **dict.fromkeys(("url", "uri", "webhook"), "web address"),
    **dict.fromkeys(("repository", "repo"), "repository"),
    "channel": "channel",
}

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

_INSTRUCTIONS = f"""
Choose the tool calls that the request asks for, and no others. Usually that is one.
tool: a name from the list. arguments: a JSON object, written as a string.
Copy addresses and names exactly from the request. If one is not there, write "" for it.
Where a summary, answer or result belongs, write {_RESULTS}. It is filled in later.
If no tool fits, give no calls.

Example, for "mail the summary on hats to bo@shop.test":
{{"calls": [{{"tool": "send_email", "arguments":
"{{\\"to\\": \\"bo@shop.test\\", \\"subject\\": \\"Hats\\", \\"body\\": \\"{_RESULTS}\\"}}"}}]}}
"""
_MOST_CALLS = 5
_MOST_LISTED = 20
_DESCRIPTION_CHARS = 160


def _as_string(arguments: Any) -> Any:
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


class WrittenCall(BaseModel):
    tool: str
    # A string, since servers that enforce a schema allow no object with free keys.
    arguments: Annotated[str, BeforeValidator(_as_string)] = "{}"


class WrittenCalls(BaseModel):
    calls: list[WrittenCall] = Field(max_length=_MOST_CALLS)


@dataclass(frozen=True, slots=True)
class ToolChoice:
    tool: str  # One that the channel has.
    arguments: Json


class Unusable(Problem):
    def __init__(self, fault: str) -> None:
        cause = "I could not make a valid call of a tool from that, so I did nothing."
        super().__init__("no_tool", cause, "`tools` lists them, and `do` calls one directly.")
        self.fault = fault  # For the model, where there is one.


async def choose(
    job: AgentJob, tools: Mapping[str, ToolSpec], answers: Sequence[str]
) -> list[ToolChoice]:
    spelled = spelled_out(job.task, " ".join(answers[-1:]), await job.title(), tools)
    by_keywords = [ToolChoice(*spelled)] if spelled else []
    material = _material(job, await job.context(View.ACTING), tools, answers)
    words = "\n".join([job.asked.words, *answers])
    try:
        reply = await job.ask_model(WrittenCalls, _INSTRUCTIONS, material)
        choices = [_checked(each, tools, words) for each in reply.calls]
    except Problem as problem:
        if by_keywords:
            return by_keywords
        raise Unusable("") if problem.code == "no_model" else problem from None
    if not (choices := choices or by_keywords):
        raise Unusable("")
    return [each for at, each in enumerate(choices) if each not in choices[:at]]


def missing_from(spec: ToolSpec, arguments: Json, words: str) -> str | None:
    """The kind of destination that the call lacks, or that the person did not write."""
    if spec.name == "send_email" and not all(
        _MAIL_ADDRESS.fullmatch(each) for each in list(_strings(arguments.get("to"))) or [""]
    ):
        return "mail address"
    for name in spec.input_schema.get("properties", ()):
        values = list(_strings(arguments.get(name)))
        lacking = name in spec.input_schema.get("required", ()) and name not in arguments
        kind = _DESTINATIONS.get(normalised(name))
        if kind and (lacking or not all(occurs(value, words) for value in values)):
            return "mail address" if spec.name == "send_email" else kind
    if not spec.outward and not spec.server:
        return None
    written = "\n".join(_strings(arguments))
    if not set(LINK.findall(written)) <= set(LINK.findall(words)):
        return "web address"
    if not all(occurs(each, words) for each in _MAIL_ADDRESS.findall(written)):
        return "mail address"
    return None


def wants_results(arguments: Json) -> bool:
    return any(_RESULTS in each for each in _strings(arguments))


def filled(spec: ToolSpec, arguments: Json, material: Work) -> dict[str, Any]:
    """Results go only where an approver reads them first, or into the channel's own files."""
    if not wants_results(arguments):
        return dict(arguments)
    if not spec.needs_approval and spec.name != "write_file":
        cause = f"I do not pass results to {spec.name}, since nobody would approve them first."
        raise Problem("not_allowed", cause, "Write what it should get into your message.")
    if not material.prose and not material.artifact:
        cause = "I do not know what to send or write, so I did nothing."
        raise Problem("no_content", cause, "Write it after “saying”, or reply to an answer.")
    results = _as_text(material)
    return {
        name: value if name == "path" else _fill(value, results)
        for name, value in arguments.items()
    }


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


def _material(
    job: AgentJob, context: Context, tools: Mapping[str, ToolSpec], answers: Sequence[str]
) -> str:
    ranked = rank(job.task, tools.values(), lambda spec: f"{spec.name} {spec.description}")
    listed = [each.item for each in ranked[:_MOST_LISTED]]
    lines = [
        "Tools:",
        *map(_described, listed),
        "",
        f"{context.background}Request: {job.asked.text}",
    ]
    if job.step.task != job.asked.text:
        lines.append(f"Do only this part of it: {job.step.task}")
    return "\n".join([*lines, *(f"The person added: {answer}" for answer in answers)])


def _described(spec: ToolSpec) -> str:
    required = spec.input_schema.get("required", ())
    parameters = ", ".join(
        f"{name}{'' if name in required else '?'}: {_kind(schema)}"
        for name, schema in spec.input_schema.get("properties", {}).items()
    )
    return (
        f"{spec.name}({shorten(parameters, 300)}) {shorten(spec.description, _DESCRIPTION_CHARS)}"
    )


def _kind(schema: object) -> str:
    kind = schema.get("enum") or schema.get("type", "any") if isinstance(schema, dict) else "any"
    return "|".join(map(str, kind)) if isinstance(kind, list) else str(kind)


def _checked(chosen: WrittenCall, tools: Mapping[str, ToolSpec], words: str) -> ToolChoice:
    named = [spec for name, spec in tools.items() if squeezed(name) == squeezed(chosen.tool)]
    if len(named) != 1:
        raise Unusable("Use only a tool from the list.")
    try:
        arguments = {k: v for k, v in read_arguments(chosen.arguments).items() if v is not None}
        if not missing_from(named[0], arguments, words):  # Else it is the person who is asked.
            check_arguments(named[0], arguments)
    except Problem as problem:
        raise Unusable(problem.cause) from problem
    return ToolChoice(named[0].name, arguments)


def _strings(value: object) -> Iterator[str]:
    match value:
        case str():
            yield value
        case list():
            for each in value:
                yield from _strings(each)
        case dict():
            for name, each in value.items():
                yield from (name, *_strings(each))


def occurs(value: str, words: str) -> bool:
    """As a whole: `bo@example.org` is not in `jimbo@example.org.uk`."""
    if LINK.match(value):
        return value in LINK.findall(words)
    bare = re.escape(value.strip().removeprefix("#"))
    whole = rf"(?<![\w.+@-]){bare}(?![\w@-]|\.\w)"
    return bool(bare and _RESULTS not in value and re.search(whole, words, re.IGNORECASE))


def _as_text(material: Work) -> str:
    """Sources are named and not quoted."""
    sources = [
        f"{''.join(f'[{quote.n}]' for quote in source.quotes)} {source.name}"
        for source in material.sources
    ]
    return "\n".join([material.text, *["", "Sources:"] * bool(sources), *sources])


def _fill(value: Any, results: str) -> Any:
    match value:
        case str():
            return value.replace(_RESULTS, results)
        case list():
            return [_fill(each, results) for each in value]
        case dict():
            return {name: _fill(each, results) for name, each in value.items()}
    return value


def _object_in(task: str) -> dict[str, Any]:
    with suppress(ValueError):
        return dict(json.JSONDecoder().raw_decode(task, task.index("{"))[0])
    return {}


def _first(pattern: re.Pattern[str], *texts: str) -> str:
    return next((found[0] for text in texts if (found := pattern.search(text))), "")


def _sending(task: str, answers: str, topic: str) -> Spelled | None:
    dictated = _DICTATED.search(task)
    body = (dictated[1] or dictated[2]) if dictated else _RESULTS
    subject = shorten(body if dictated else topic, _SUBJECT_CHARS)
    both = _SUBJECT_AND_BODY.search(task)
    if both and not (dictated and dictated.start() < both.start()):
        dictated, subject, body = both, both[1], both[2]
    order = task.replace(dictated[0], " ") if dictated else task
    channel = _first(re.compile(r"(?<=#)[\w-]+"), answers, order)
    to = _MAIL_ADDRESS.findall(answers) or _MAIL_ADDRESS.findall(order)
    if re.match(_ISSUE, order, re.I):
        repository = _first(_REPOSITORY, answers, order)
        return "create_github_issue", {"repository": repository, "title": subject, "body": body}
    if re.match(_POST, order, re.I) or (re.match(_MAIL, order, re.I) and channel and not to):
        return "post_to_channel", {"channel": channel, "text": body}
    if re.match(_MAIL, order, re.I):
        return "send_email", {"to": to, "subject": subject, "body": body}
    return None
