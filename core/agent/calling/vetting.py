"""What code holds a call's arguments to, whoever wrote them."""

import re
from collections.abc import Iterator
from typing import Any

from core.actions.tools.spec import Json, ToolSpec, normalised
from core.agent.work import Work
from core.errors import Problem
from core.research.queries import LINK

RESULTS = "{results}"  # Stands for what earlier steps found, which the chooser never sees.
MAIL_ADDRESS = re.compile(r"\w[\w.+'-]*@[\w-]+(?:\.[\w-]+)+")

_DESTINATIONS = {
    **dict.fromkeys(("to", "cc", "bcc", "recipient", "recipients", "email"), "recipient"),
    **dict.fromkeys(("url", "uri", "webhook"), "web address"),
    **dict.fromkeys(("repository", "repo"), "repository"),
    "channel": "channel",
}


def missing_from(spec: ToolSpec, arguments: Json, words: str) -> str | None:
    """The kind of destination that the call lacks, or that the person did not write."""
    if spec.name == "send_email" and not all(
        MAIL_ADDRESS.fullmatch(each) for each in list(_strings(arguments.get("to"))) or [""]
    ):
        return "mail address"
    for name in spec.input_schema.get("properties", ()):
        values = list(_strings(arguments.get(name)))
        lacking = name in spec.input_schema.get("required", ()) and name not in arguments
        kind = _DESTINATIONS.get(normalised(name))
        if kind and (lacking or not all(_occurs(value, words) for value in values)):
            return "mail address" if spec.name == "send_email" else kind
    if not spec.outward and not spec.server:
        return None
    written = "\n".join(_strings(arguments))
    if not set(LINK.findall(written)) <= set(LINK.findall(words)):
        return "web address"
    if not all(_occurs(each, words) for each in MAIL_ADDRESS.findall(written)):
        return "mail address"
    return None


def wants_results(arguments: Json) -> bool:
    return any(RESULTS in each for each in _strings(arguments))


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


def _fill(value: Any, results: str) -> Any:
    match value:
        case str():
            return value.replace(RESULTS, results)
        case list():
            return [_fill(each, results) for each in value]
        case dict():
            return {name: _fill(each, results) for name, each in value.items()}
    return value


def _as_text(material: Work) -> str:
    """Sources are named and not quoted."""
    sources = [
        f"{''.join(f'[{quote.n}]' for quote in source.quotes)} {source.name}"
        for source in material.sources
    ]
    return "\n".join([material.text, *["", "Sources:"] * bool(sources), *sources])


def _occurs(value: str, words: str) -> bool:
    """As a whole: `bo@example.org` is not in `jimbo@example.org.uk`."""
    if LINK.match(value):
        return value in LINK.findall(words)
    bare = re.escape(value.strip().removeprefix("#"))
    whole = rf"(?<![\w.+@-]){bare}(?![\w@-]|\.\w)"
    return bool(bare and RESULTS not in value and re.search(whole, words, re.IGNORECASE))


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
