"""Choosing tools and their arguments. The model sees the person's words and the tools, only.

With no model, only `mail` is understood. Code checks the arguments, whoever wrote them.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from core.agent.agents.features import NUMBER, format_in
from core.agent.job import AgentJob
from core.agent.plan import Work
from core.base.errors import Problem
from core.base.text.plain import map_strings, shorten
from core.base.tools.schemas import check_arguments, read_arguments
from core.base.tools.tool import Json, ToolSpec, normalised, squeezed
from core.features.research.queries import LINK
from core.knowledge.search.rank import rank

_RESULTS = "{results}"  # Stands for what earlier steps found, which the chooser never sees.
_MAIL_ADDRESS = re.compile(r"\w[\w.+'-]*@[\w-]+(?:\.[\w-]+)+")

_DESTINATIONS = {
    **dict.fromkeys(("to", "cc", "bcc", "recipient", "recipients", "email"), "recipient"),
    **dict.fromkeys(("url", "uri", "webhook"), "web address"),
    **dict.fromkeys(("repository", "repo"), "repository"),
    "channel": "channel",
}

# The grammar of the command `mail`: what it sends, if that is given in words, and what it attaches.
_MAIL = re.compile(r"(?:e-?)?mail |send (?=.*@)", re.IGNORECASE)
_DICTATED = re.compile(r"(?:\bsaying(?: that)?:?|:)\s+(.+)|[\"“](.+)[\"”]", re.I | re.DOTALL)
_SUBJECT_CHARS = 70

_INSTRUCTIONS = f"""
Choose the tool calls that the request asks for, and no others. Usually that is one.
tool: a name from the list. arguments: a JSON object, written as a string.
Copy addresses and names exactly from the request. If one is not there, write "" for it.
Where a summary, answer or result belongs, write {_RESULTS}. It is filled in later.
attach: pdf, docx or md if a mail is to carry the report or artifact as a file, by default pdf. Else "".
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
    attach: Literal["", "pdf", "docx", "md"] = ""


class WrittenCalls(BaseModel):
    calls: list[WrittenCall] = Field(max_length=_MOST_CALLS)


@dataclass(frozen=True, slots=True)
class ToolChoice:
    tool: str  # One that the channel has.
    arguments: Json
    attach: str = ""  # The format in which the artifact at hand goes with a mail.


class Unusable(Problem):
    def __init__(self, fault: str) -> None:
        cause = "I could not make a valid call of a tool from that, so I did nothing."
        super().__init__("no_tool", cause, "`tools` lists them, and `do` calls one directly.")
        self.fault = fault  # For the model, where there is one.


async def choose(
    job: AgentJob, tools: Mapping[str, ToolSpec], answers: Sequence[str]
) -> list[ToolChoice]:
    typed = typed_mail(job.step.task or job.task, " ".join(answers[-1:]), await job.title())
    words = "\n".join([job.asked.words, *answers])
    try:
        reply = await job.ask_model(WrittenCalls, _INSTRUCTIONS, _material(job, tools, answers))
        choices = [_checked(each, tools, words) for each in reply.calls]
    except Problem:
        if typed:
            return typed
        raise
    if not (choices := choices or typed):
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
    whole = map_strings(lambda each: each.replace(_RESULTS, results), dict(arguments))
    return {name: arguments[name] if name == "path" else value for name, value in whole.items()}


def typed_mail(task: str, answer: str, topic: str) -> list[ToolChoice]:
    """`answer` is the person's to the bot's question, and `topic` is what a result is about."""
    if not _MAIL.match(task):
        return []
    dictated = _DICTATED.search(task)
    body = (dictated[1] or dictated[2]) if dictated else _RESULTS
    order = task.replace(dictated[0], " ") if dictated else task
    arguments = {
        "to": _MAIL_ADDRESS.findall(answer) or _MAIL_ADDRESS.findall(order),
        "subject": shorten(body if dictated else topic, _SUBJECT_CHARS),
        "body": body,
    }
    what = _MAIL_ADDRESS.sub("", order)
    named = NUMBER.search(what) or re.search(r"\bthe report\b|\battach", what, re.IGNORECASE)
    return [ToolChoice("send_email", arguments, format_in(what) or ("pdf" if named else ""))]


def _material(job: AgentJob, tools: Mapping[str, ToolSpec], answers: Sequence[str]) -> str:
    ranked = rank(job.task, tools.values(), lambda spec: f"{spec.name} {spec.description}")
    listed = (_described(each.item) for each in ranked[:_MOST_LISTED])
    lines = ["Tools:", *listed, "", job.asked.before(f"Request: {job.asked.text}")]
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
    return ToolChoice(named[0].name, arguments, chosen.attach)


def _strings(value: object) -> Iterator[str]:
    match value:
        case str():
            yield value
        case list() | tuple():
            for each in value:
                yield from _strings(each)
        case dict():
            yield from _strings([*value.items()])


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
