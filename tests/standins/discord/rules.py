"""The shapes that Discord refuses: by its published schemas where they are at hand, and by hand."""

import json
import re
from functools import cache, lru_cache
from pathlib import Path

from jsonschema import Draft202012Validator, ValidationError
from jsonschema.validators import extend

from tests.standins.discord.world import Refusal

SPEC = Path(__file__).resolve().parents[4] / "shared/specs/discord/openapi.json"
SLASH, MESSAGE_MENU = 1, 3
SUBCOMMAND, STRING, INTEGER, BOOLEAN, USER, ATTACHMENT = 1, 3, 4, 5, 6, 11


def refuse(faults):
    if faults:
        errors = [{"code": _code(fault), "message": fault} for fault in faults]
        raise Refusal(400, 50035, "Invalid Form Body", {"_errors": errors})


def _code(fault):
    sizes = re.search(r"(\d+) is outside \d+ to (\d+)", fault)
    return (
        "BASE_TYPE_MAX_LENGTH" if sizes and int(sizes[1]) > int(sizes[2]) else "BASE_TYPE_INVALID"
    )


def schema_faults(method, path, body):
    return list(_schema_faults(method.lower(), path, json.dumps(body)))


@lru_cache(maxsize=64)  # Every bot that starts sends the same long list of commands.
def _schema_faults(method, path, body):
    errors = (validator := _validator(method, path)) and validator.iter_errors(json.loads(body))
    return [error.message[:300] for error in errors or ()]


def _one_of(validator, schemas, instance, _):
    """The library's own gathers every fault of every alternative, which takes most of its time."""
    fitting = sum(next(validator.descend(instance, each), None) is None for each in schemas)
    if fitting != 1:
        yield ValidationError(f"{fitting} of the alternatives fit {instance!r}")


@cache
def _validator(method, path):
    operation = _spec().get("paths", {}).get(path, {}).get(method, {})
    content = operation.get("requestBody", {}).get("content", {}).get("application/json")
    validator = extend(Draft202012Validator, {"oneOf": _one_of})
    return content and validator(content["schema"] | {"components": _spec()["components"]})


@cache
def _spec():
    return json.loads(SPEC.read_text()) if SPEC.exists() else {}


def command_faults(commands):
    slash = [command for command in commands if command.get("type", SLASH) == SLASH]
    menus = [command for command in commands if command.get("type") == MESSAGE_MENU]
    faults = _unless(len(slash) <= 100 and len(menus) <= 15, "too many commands")
    faults += _distinct(slash) + _distinct(menus)
    for command in slash:
        faults += _described(command)
        faults += _unless(_characters(command) <= 8000, f"{command['name']} is too large")
    for menu in menus:
        bare = not (menu.get("description") or menu.get("options"))
        faults += _unless(bare and 1 <= len(menu["name"]) <= 32, f"bad menu {menu['name']}")
    return faults


def _described(one):
    name, options = one["name"], one.get("options") or []
    required = [bool(option.get("required")) for option in options]
    grouped = {option["type"] == SUBCOMMAND for option in options}
    return [
        *_unless(re.fullmatch(r"[-\w]{1,32}", name) and name == name.lower(), f"bad name {name}"),
        *_unless(1 <= len(one.get("description", "")) <= 100, f"{name}: bad description"),
        *_unless(len(options) <= 25 and len(one.get("choices", [])) <= 25, f"{name}: over 25"),
        *_unless(required == sorted(required, reverse=True), f"{name}: required options go first"),
        *_unless(len(grouped) < 2, f"{name}: subcommands are mixed with options"),
        *_unless(not (one.get("choices") and one.get("autocomplete")), f"{name}: choices or not"),
        *_unless(1 <= one.get("max_length", 1) <= 6000, f"{name}: bad max_length"),
        *_distinct(options),
        *(fault for option in options for fault in _described(option)),
    ]


def _characters(one):
    parts = (one.get("options") or []) + (one.get("choices") or [])
    own = sum(len(str(one.get(key, ""))) for key in ("name", "description", "value"))
    return own + sum(map(_characters, parts))


def _distinct(named):
    return _unless(len({one["name"] for one in named}) == len(named), "a name is repeated")


def _unless(holds, fault):
    return [] if holds else [fault]


def choice_faults(choices):
    fit = all(1 <= len(one["name"]) <= 100 and len(str(one["value"])) <= 100 for one in choices)
    return _unless(fit and len(choices) <= 25, "bad choices")


def option_faults(declared, given):
    """What Discord's own client would not let a person send."""
    faults = [f"no option {name}" for name in given.keys() - {one["name"] for one in declared}]
    for one in declared:
        name, value = one["name"], given.get(one["name"])
        if value is None:
            faults += _unless(not one.get("required"), f"{name} is required")
        elif one["type"] == INTEGER:
            faults += _unless(
                one["min_value"] <= value <= one["max_value"], f"{name}: out of range"
            )
        elif one.get("choices"):
            faults += _unless(value in [c["value"] for c in one["choices"]], f"{name}: no choice")
        elif one["type"] == STRING:
            faults += _unless(len(value) <= one.get("max_length", 6000), f"{name}: too long")
    return faults
