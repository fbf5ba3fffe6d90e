"""Commands, clicks and forms: stored first, and acknowledged within Discord's three seconds."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast
from weakref import WeakValueDictionary

import discord
from discord import AppCommandOptionType as Option
from discord import AppCommandType, InteractionType

from adapters.discord import events, messages
from adapters.discord.api import Api, Json
from adapters.discord.events import PLATFORM, Scene, Scenes, plain
from adapters.discord.messages import Responder, button_and_home
from adapters.discord.render import read_form, render, render_form
from core.base.chat.commands import Command, Parameter
from core.base.chat.events import Argument, Called, Event, Pressed
from core.base.chat.message import Form, whisper
from core.base.chat.platform import Reception
from core.base.errors import Problem
from core.base.text.plain import shorten

log = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 2.0
DRAIN_SECONDS = 10.0

T = TypeVar("T")

FILE_OPTION = "attachment"
BARE_NAME = "show"  # Discord cannot run a group by itself, so /settings becomes /settings show.
_MOST_CHOICES = 25
LONGEST_STRING = 6000
IN_SERVERS, IN_DMS = 0, 1
INSTALLED_IN_SERVERS = 0

_OPTION_TYPES = {"number": Option.integer, "flag": Option.boolean, "person": Option.user}
_COMPARED = (
    *("type", "name", "description", "options", "contexts", "integration_types", "required"),
    *("choices", "value", "autocomplete", "min_value", "max_value", "max_length"),
)

STORING_SECONDS = 2.2  # The rest of the three is for the way here and back.
NOT_STORED = "I could not take that in just now. Please try again in a minute."
LONGEST_CHOICE = 100


class Arrivals:
    """Gets what arrives into the database: in order, and in spite of a short outage."""

    def __init__(self) -> None:
        self._tasks: set[asyncio.Task[None]] = set()
        self._turns: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()

    def begin(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._finished)

    async def store(
        self, attempt: Callable[[], Awaitable[T]], *, turn: Hashable, seconds: float
    ) -> T:
        """Try for up to `seconds`, after earlier arrivals with the same `turn`.

        Raises TimeoutError when the time is up, and at once the Problem that an attempt raises.
        """
        pause = FIRST_PAUSE_SECONDS
        async with asyncio.timeout(seconds), self._turns.setdefault(turn, asyncio.Lock()):
            while True:
                try:
                    return await attempt()
                except Problem:
                    raise
                except Exception as error:
                    if pause == FIRST_PAUSE_SECONDS:
                        log.warning("An event from Discord is not stored yet.", exc_info=error)
                await asyncio.sleep(pause)
                pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    async def drain(self) -> None:
        if self._tasks:
            _, unfinished = await asyncio.wait(self._tasks, timeout=DRAIN_SECONDS)
            for task in unfinished:
                task.cancel()
            await asyncio.gather(*unfinished, return_exceptions=True)

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("An event from Discord could not be handled.", exc_info=error)


class SlashCommands:
    """The command table as Discord's slash commands and context menus."""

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


@dataclass(frozen=True, slots=True)
class Interactions:
    api: Api
    reception: Reception
    commands: SlashCommands
    scenes: Scenes
    arrivals: Arrivals

    async def handle(self, interaction: discord.Interaction) -> None:
        responder = Responder(self.api, _ticket(interaction))
        if interaction.type is InteractionType.autocomplete:
            await responder.respond(
                messages.SUGGESTIONS, {"choices": await self._choices(interaction)}
            )
            return
        try:
            form = await self.arrivals.store(
                lambda: self._take(interaction),
                turn=(interaction.channel_id, interaction.user.id),
                seconds=STORING_SECONDS,
            )
        except Problem as problem:
            await _tell(responder, str(problem))
        except TimeoutError:
            await _tell(responder, NOT_STORED)
        else:
            if isinstance(form, Form):
                modal = render_form(form, _data(interaction)["custom_id"])
                await responder.respond(messages.FORM, dict(modal))
            else:
                await responder.acknowledge()

    async def _take(self, interaction: discord.Interaction) -> Form | int | None:
        """Store the event, unless a form has to be filled in first."""
        data = _data(interaction)
        button, home = button_and_home(data.get("custom_id", ""))
        button = (data.get("values") or [button])[0]  # A menu's entries are buttons too.
        if home:
            scene = await self.scenes.back_in(home, interaction.user)
        else:
            scene = await self.scenes.of(interaction.user, interaction.channel)
        scene = replace(scene, key=f"interaction:{interaction.id}", ticket=_ticket(interaction))
        if interaction.type is InteractionType.application_command:
            event = self._command(data, scene)
        else:
            submitted = interaction.type is InteractionType.modal_submit
            pressed = Pressed(button, read_form(data) if submitted else None)
            event = replace(scene, body=pressed, message=_pressed_on(interaction, scene))
        return await self.reception.receive(event)

    def _command(self, data: Mapping[str, Any], scene: Scene) -> Event:
        resolved, ref = data.get("resolved", {}), data.get("target_id")
        if ref:
            picked = resolved["messages"][ref]
            called = self.commands.picked(data["name"], events.text_of(picked))
            files = events.files_of(picked)
        else:
            called, files = self.commands.called(data), resolved.get("attachments", {}).values()
        if not called:
            raise Problem("unknown_command", "That command no longer exists.", "Try /help.")
        attachments = tuple(events.attachment_of(file, ref or file["id"]) for file in files)
        return replace(scene, body=called, message=ref, attachments=attachments)

    async def _choices(self, interaction: discord.Interaction) -> list[Json]:
        if not (focus := self.commands.being_typed(_data(interaction))):
            return []
        try:
            async with asyncio.timeout(STORING_SECONDS):
                pairs = await self._suggest(interaction, *focus)
        except Exception as error:  # The person can still type the value.
            log.warning("No suggestions could be made: %r", error)
            return []
        return [
            {"name": shorten(label, LONGEST_CHOICE) or value, "value": value}
            for value, label in pairs
            if 0 < len(value) <= LONGEST_CHOICE
        ][:_MOST_CHOICES]

    async def _suggest(
        self, interaction: discord.Interaction, parameter: Parameter, typed: str
    ) -> list[tuple[str, str]]:
        if not (topic := parameter.suggest):
            return [(one, one) for one in parameter.choices if typed.casefold() in one.casefold()]
        scene = await self.scenes.of(interaction.user, interaction.channel)
        return await self.reception.suggest(PLATFORM, scene.workspace, scene.channel, topic, typed)


def _data(interaction: discord.Interaction) -> Mapping[str, Any]:
    return cast(Mapping[str, Any], interaction.data or {})


def _ticket(interaction: discord.Interaction) -> str:
    kind = "choice" if "values" in _data(interaction) else "click"
    kind = "command" if interaction.type is InteractionType.application_command else kind
    return f"{kind}:{interaction.application_id}:{interaction.id}:{interaction.token}"


def _pressed_on(interaction: discord.Interaction, scene: Scene) -> str | None:
    """No thread can start under a private message, nor under one that is in another channel."""
    message = interaction.message
    in_place = (interaction.guild_id is None) == bool(scene.room and scene.room.direct)
    return str(message.id) if message and in_place and not message.flags.ephemeral else None


async def _tell(responder: Responder, words: str) -> None:
    await responder.respond(messages.REPLY, messages.ephemeral(render(whisper(words), 0)[0]))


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
    if 0 < len(parameter.choices) <= _MOST_CHOICES and parameter.kind != "words":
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
