"""The form for editing a call's arguments, and reading it back."""

import json
import re
from collections.abc import Mapping
from typing import Any

from core.actions.approvals.typed_json import straightened
from core.actions.tools.calls import Call
from core.actions.tools.schemas import read_arguments
from core.chat.message import Form, Question
from core.errors import Problem
from core.text.plain import clean

_MOST_QUESTIONS = 5
_MOST_UNITS = 3000  # Slack would cut a longer text, and the cut one would come back as an edit.
_WHOLE = "arguments"
_JSON = "As JSON."


def edit_form(call: Call) -> Form:
    questions = [
        Question(
            name=name,
            label=key or "Arguments",
            hint="" if isinstance(value, str) else _JSON,
            initial=_written(value),
            multiline=key in (None, "body", "text") or not _is_short(_written(value)),
        )
        for name, (key, value) in _inputs(call).items()
    ]
    return Form(title="Edit the request", questions=tuple(questions), submit="Ask anew")


def edited(call: Call, answers: Mapping[str, str]) -> dict[str, Any]:
    """An input that was not touched keeps its exact value. An emptied one drops its argument."""
    arguments = call.arguments
    for name, (key, value) in _inputs(call).items():
        answer = answers[name]
        if answer == clean(_written(value)).strip():
            continue
        if key is None:
            return dict(read_arguments(straightened(answer)))
        if not answer:
            del arguments[key]
        else:
            arguments[key] = answer if isinstance(value, str) else _parsed(key, answer)
    return arguments


def _inputs(call: Call) -> dict[str, tuple[str | None, object]]:
    """By the input's name: the argument's name, or None for all of them, and its value."""
    arguments = call.arguments
    if len(arguments) > _MOST_QUESTIONS and _fits(arguments):
        return {_WHOLE: (None, arguments)}
    pairs = [(key, value) for key, value in arguments.items() if _fits(value)]
    pairs.sort(key=lambda pair: (pair[0] != "to", pair[0] == "body"))
    return {_name(n, pair[0]): pair for n, pair in enumerate(pairs[:_MOST_QUESTIONS])}


def _name(position: int, key: str) -> str:
    """Answers reach the handler by keyword, beside its own parameters."""
    usable = re.fullmatch("[a-z_]{1,40}", key) and key not in ("id", "hash")
    return key if usable else f"argument{position}"


def _written(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _fits(value: object) -> bool:
    return len(_written(value).encode("utf-16-le")) <= 2 * _MOST_UNITS


def _is_short(written: str) -> bool:
    return len(written) <= 100 and "\n" not in clean(written)


def _parsed(key: str, answer: str) -> object:
    try:
        return json.loads(straightened(answer))
    except (ValueError, RecursionError):
        remedy = 'Press Edit again, and keep its brackets and quotes, as in ["a", "b"].'
        raise Problem("bad_arguments", f"The new value of {key} is not JSON.", remedy) from None
