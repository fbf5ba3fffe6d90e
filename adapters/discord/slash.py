"""The command table as Discord's slash commands and context menus."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from discord import AppCommandOptionType as Option
from discord import AppCommandType

from adapters.discord.api import Api, Json
from adapters.discord.written import plain
from core.chat.commands import Command, Parameter
from core.chat.events import Argument, Called
from core.text.plain import shorten

FILE_OPTION = "attachment"
BARE_NAME = "show"  # Discord cannot run a group by itself, so /settings becomes /settings show.
MOST_CHOICES = 25
LONGEST_STRING = 6000
IN_SERVERS, IN_DMS = 0, 1
INSTALLED_IN_SERVERS = 0

_OPTION_TYPES = {"number": Option.integer, "flag": Option.boolean, "person": Option.user}
_COMPARED = (
    *("type", "name", "description", "options", "contexts", "integration_types", "required"),
    *("choices", "value", "autocomplete", "min_value", "max_value", "max_length"),
)


class SlashCommands:
    def __init__(self, commands: Sequence[Command]) -> None:
        groups = {command.name.split()[0] for command in commands if " " in command.name}
        self._by_path = {_path(command, groups): command for command in commands}
        self._by_menu = {command.shortcut: command for command in commands if command.shortcut}

    async def sync(self, api: Api, application: str, *, dms: bool) -> None:
        """Replace Discord's set if it differs. Discord allows only 200 creations a day."""
        path = "/applications/{application_id}/commands"
        wanted = self.definitions(dms=dms)
        if _essence(await api.get(path, application_id=application)) != _essence(wanted):
            await api.call("PUT", path, wanted, application_id=application)

    def definitions(self, *, dms: bool) -> list[Json]:
        # None is hidden by permission, since managers are named in the bot and not in Discord.
        groups: dict[str, list[Json]] = defaultdict(list)
        found = []
        for path, command in self._by_path.items():
            if len(path) == 1:
                found.append(_definition(path[0], command, AppCommandType.chat_input.value))
            else:
                groups[path[0]].append(_definition(path[1], command, Option.subcommand.value))
        found += [_group(name, members) for name, members in groups.items()]
        found += [{"type": AppCommandType.message.value, "name": name} for name in self._by_menu]
        contexts = [IN_SERVERS, IN_DMS] if dms else [IN_SERVERS]
        where = {"contexts": contexts, "integration_types": [INSTALLED_IN_SERVERS]}
        return [definition | where for definition in found]

    def called(self, data: Mapping[str, Any]) -> Called | None:
        """None for a command that is no longer in the table."""
        command, options = self._chosen(data)
        if not command:
            return None
        declared = {parameter.name for parameter in command.parameters}
        given = {one["name"]: _argument(one["value"]) for one in options if one["name"] in declared}
        return Called(command.name, given)

    def picked(self, menu: str, text: str) -> Called | None:
        command = self._by_menu.get(menu)
        if not command:
            return None
        return Called(command.name, {one.name: text for one in command.parameters[:1] if text})

    def being_typed(self, data: Mapping[str, Any]) -> tuple[Parameter, str] | None:
        command, options = self._chosen(data)
        focused = {one["name"]: str(one["value"]) for one in options if one.get("focused")}
        parameters = command.parameters if command else ()
        return next(((one, focused[one.name]) for one in parameters if one.name in focused), None)

    def _chosen(self, data: Mapping[str, Any]) -> tuple[Command | None, list[Json]]:
        path, options = [data["name"]], data.get("options", [])
        if options and options[0]["type"] == Option.subcommand.value:
            path.append(options[0]["name"])
            options = options[0].get("options", [])
        return self._by_path.get(tuple(path)), options


def _path(command: Command, groups: set[str]) -> tuple[str, ...]:
    return (command.name, BARE_NAME) if command.name in groups else tuple(command.name.split())


def _argument(value: Argument) -> Argument:
    return plain(value) if isinstance(value, str) else value


def _definition(name: str, command: Command, kind: int) -> Json:
    # Discord wants the required options first.
    options = [_option(one) for one in sorted(command.parameters, key=lambda one: not one.required)]
    if command.takes_files:
        file = {"name": FILE_OPTION, "description": "A file from your device."}
        options.append({"type": Option.attachment.value} | file)
    described = shorten(command.help, 100)
    return {"type": kind, "name": name, "description": described, "options": options}


def _group(name: str, members: list[Json]) -> Json:
    return {
        "type": AppCommandType.chat_input.value,
        "name": name,
        "description": shorten(", ".join(member["name"] for member in members), 100),
        "options": members,
    }


def _option(parameter: Parameter) -> Json:
    kind = _OPTION_TYPES.get(parameter.kind, Option.string)
    option = {
        "type": kind.value,
        "name": parameter.name,
        "description": shorten(parameter.help, 100),
        "required": parameter.required,
    }
    if kind is Option.integer:
        return option | {"min_value": parameter.minimum, "max_value": parameter.maximum}
    if kind is not Option.string:
        return option
    if 0 < len(parameter.choices) <= MOST_CHOICES and parameter.kind != "words":
        return option | {"choices": [{"name": one, "value": one} for one in parameter.choices]}
    return option | {
        "max_length": min(parameter.max_chars, LONGEST_STRING),
        "autocomplete": bool(parameter.suggest or parameter.choices),
    }


def _essence(definitions: list[Json]) -> dict[tuple[int, str], object]:
    return {(one["type"], one["name"]): _as_declared(one) for one in definitions}


def _as_declared(value: object) -> object:
    """Without what Discord adds (ids, versions) and what it leaves out (defaults)."""
    if isinstance(value, list):
        return [_as_declared(item) for item in value]
    if isinstance(value, dict):
        given = {key: value.get(key) for key in _COMPARED}
        return {
            key: _as_declared(item)
            for key, item in given.items()
            if item is not False and item not in (None, "", [])
        }
    return value
