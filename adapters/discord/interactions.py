"""Commands, clicks and forms: stored first, and acknowledged within Discord's three seconds."""

import asyncio
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, cast

import discord
from discord import InteractionType

from adapters.discord import payloads, reading, tickets
from adapters.discord.api import Api, Json
from adapters.discord.arrivals import Arrivals
from adapters.discord.private import button_and_home
from adapters.discord.reading import PLATFORM, Scene
from adapters.discord.render import read_form, render, render_form
from adapters.discord.scenes import Scenes
from adapters.discord.slash import MOST_CHOICES, SlashCommands
from adapters.discord.tickets import Responder, Ticket
from core.chat.commands import Parameter
from core.chat.events import Called, Event, Pressed
from core.chat.message import Form, whisper
from core.chat.platform import Reception
from core.errors import Problem
from core.text.plain import shorten

log = logging.getLogger(__name__)

STORING_SECONDS = 2.2  # The rest of the three is for the way here and back.
NOT_STORED = "I could not take that in just now. Please try again in a minute."
LONGEST_CHOICE = 100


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
                tickets.SUGGESTIONS, {"choices": await self._choices(interaction)}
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
            if form:
                modal = render_form(form, _data(interaction)["custom_id"])
                await responder.respond(tickets.FORM, dict(modal))
            else:
                await responder.acknowledge()

    async def _take(self, interaction: discord.Interaction) -> Form | None:
        """Store the event, unless a form has to be filled in first."""
        data = _data(interaction)
        button, home = button_and_home(data.get("custom_id", ""))
        if home:
            scene = await self.scenes.back_in(home, interaction.user)
        else:
            scene = await self.scenes.of(interaction.user, interaction.channel)
        if interaction.type is InteractionType.application_command:
            event = self._command(interaction, scene)
        elif interaction.type is InteractionType.modal_submit:
            event = _press(interaction, scene, Pressed(button, read_form(data)))
        elif form := await self.reception.form_of(PLATFORM, scene.workspace, scene.channel, button):
            return form
        else:
            event = _press(interaction, scene, Pressed(button))
        await self.reception.receive(event)
        return None

    def _command(self, interaction: discord.Interaction, scene: Scene) -> Event:
        data = _data(interaction)
        resolved, ref = data.get("resolved", {}), data.get("target_id")
        if ref:
            picked = resolved["messages"][ref]
            called = self.commands.picked(data["name"], reading.text_of(picked))
            files = reading.files_of(picked)
        else:
            called, files = self.commands.called(data), resolved.get("attachments", {}).values()
        return scene.event(
            f"interaction:{interaction.id}",
            _still_offered(called),
            message=ref,
            attachments=tuple(reading.attachment_of(file, ref or file["id"]) for file in files),
            ticket=str(_ticket(interaction)),
        )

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
        ][:MOST_CHOICES]

    async def _suggest(
        self, interaction: discord.Interaction, parameter: Parameter, typed: str
    ) -> list[tuple[str, str]]:
        if not (topic := parameter.suggest):
            return [(one, one) for one in parameter.choices if typed.casefold() in one.casefold()]
        scene = await self.scenes.of(interaction.user, interaction.channel)
        return await self.reception.suggest(PLATFORM, scene.workspace, scene.channel, topic, typed)


def _data(interaction: discord.Interaction) -> Mapping[str, Any]:
    return cast(Mapping[str, Any], interaction.data or {})


def _ticket(interaction: discord.Interaction) -> Ticket:
    kind = "command" if interaction.type is InteractionType.application_command else "click"
    return Ticket(kind, str(interaction.application_id), str(interaction.id), interaction.token)


def _still_offered(called: Called | None) -> Called:
    if not called:
        raise Problem("unknown_command", "That command no longer exists.", "Try /help.")
    return called


def _press(interaction: discord.Interaction, scene: Scene, pressed: Pressed) -> Event:
    # No thread can start under a private message, nor under one that is in another channel.
    message = interaction.message
    in_place = (interaction.guild_id is None) == scene.room.direct
    return scene.event(
        f"interaction:{interaction.id}",
        pressed,
        message=str(message.id) if message and in_place and not message.flags.ephemeral else None,
        ticket=str(_ticket(interaction)),
    )


async def _tell(responder: Responder, words: str) -> None:
    await responder.respond(tickets.REPLY, payloads.ephemeral(render(whisper(words), 0)[0]))
