"""Holding a command's arguments to its declaration."""

import re
from collections.abc import Mapping

from core.chat.commands import Command, Parameter
from core.chat.events import Argument
from core.chat.meant import closest
from core.errors import Problem
from core.text.plain import clean, shorten

MAX_WORDS = 1000


def spelled(parameter: Parameter) -> str:
    name = parameter.name.replace("_", "-")
    value = "|".join(parameter.choices) or ("N" if parameter.kind == "number" else name.upper())
    value += "..." if parameter.kind == "words" else ""
    if parameter.kind == "flag":
        return f"--{name}"
    return f"--{name} {value}" if parameter.option else value


def usage(command: Command) -> str:
    parts = (spelled(p) if p.required else f"[{spelled(p)}]" for p in command.parameters)
    return " ".join((command.name, *parts))


def bad_usage(command: Command, cause: str, meant: str | None = None) -> Problem:
    guess = f"Did you mean {meant}? " if meant else ""
    form = usage(command.as_offered_in_chat())
    telling = (f" For example: {each}" for each in command.examples if each != command.name)
    return Problem("bad_usage", cause, f"{guess}Write it as: {form}.{next(telling, '')}")


def unknown_option(command: Command, typed: str) -> Problem:
    """It may be another option, or a choice, as --deep is for --effort deep."""
    offered: dict[str, str] = {}
    for parameter in command.parameters:
        name = parameter.name.replace("_", "-")
        option = f"--{name} " * parameter.named
        offered |= {name: option.strip()} if option else {}
        offered |= {choice: option + choice for choice in parameter.choices}
    meant = closest(typed.lstrip("-").lower(), offered)
    cause = f"{command.name} has no option {shorten(typed, 40)}."
    return bad_usage(command, cause, meant and offered[meant])


def checked(command: Command, given: Mapping[str, Argument]) -> dict[str, Argument]:
    arguments: dict[str, Argument] = {}
    for parameter in command.parameters:
        value = _checked(command, parameter, given.get(parameter.name, ""))
        if value not in ("", []):
            arguments[parameter.name] = value
        elif parameter.required:
            raise bad_usage(command, f"{command.name} needs {spelled(parameter).rstrip('.')}.")
    return arguments


def _checked(command: Command, parameter: Parameter, value: Argument) -> Argument:
    if isinstance(value, list):
        if len(value) > MAX_WORDS:
            raise bad_usage(command, f"{command.name} takes at most {MAX_WORDS:,} values at once.")
        return [word for given in value if (word := _text(command, parameter, given))]
    if value == "" or isinstance(value, bool):
        return value
    if parameter.kind == "number":
        return _number(command, parameter, str(value))
    return _text(command, parameter, str(value))


def _number(command: Command, parameter: Parameter, value: str) -> int:
    if re.fullmatch(r"\d{1,12}", value) and parameter.minimum <= int(value) <= parameter.maximum:
        return int(value)
    raise bad_usage(
        command,
        f"The {parameter.name} must be a whole number from {parameter.minimum} to"
        f" {parameter.maximum:,}, not “{shorten(value, 40)}”.",
    )


def _text(command: Command, parameter: Parameter, value: str) -> str:
    if len(value) > parameter.max_chars:
        raise Problem(
            "too_long",
            f"The {parameter.name} has {len(value):,} characters.",
            f"Shorten it to at most {parameter.max_chars:,}.",
        )
    value = clean(value).strip()
    if not parameter.choices or not value:
        return value
    if value.lower() not in parameter.choices:
        cause = f"“{shorten(value, 40)}” is not a known {parameter.name}."
        raise bad_usage(command, cause, closest(value.lower(), parameter.choices))
    return value.lower()
