"""Listening to Discord, and handing what people do to the core."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Hashable, Iterable
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

import discord
from discord.utils import snowflake_time, utcnow

from adapters.discord import events
from adapters.discord.api import Refused
from adapters.discord.events import PLATFORM, Scenes
from adapters.discord.gateway import Gateway
from adapters.discord.interactions import Arrivals, Interactions, SlashCommands
from adapters.discord.platform import DiscordPlatform
from core.base.chat.events import Invited, Said
from core.base.chat.platform import Reception
from core.base.errors import Problem

log = logging.getLogger(__name__)

# A request that is older would surprise more than help. It must stay within
# the time for which the inbox knows what was answered.
LOOK_BACK = timedelta(days=7)
MOST_MESSAGES = 5000  # in each channel. Each hundred takes one request.

Place = discord.TextChannel | discord.VoiceChannel | discord.StageChannel | discord.Thread

# Discord never sends a message event again, so it is held here while the database is away.
HOLDING_SECONDS = 300.0
# People often invite the bot first and start it afterwards.
NEWLY_JOINED = timedelta(days=1)
SYNC_AGAIN_SECONDS = 60.0


class DiscordListener:
    def __init__(
        self,
        platform: DiscordPlatform,
        reception: Reception,
        *,
        gateway_url: str | None = None,
        dms: bool = False,
    ) -> None:
        intents = discord.Intents(guilds=True, guild_messages=True, dm_messages=dms)
        handlers: dict[str, Callable[..., object]] = {
            "interaction": self._on_interaction,
            "message": self._on_written,
            "raw_message_edit": lambda raw: self._on_changed(raw.message),
            "raw_message_delete": lambda raw: self._on_deleted(raw, [raw.message_id]),
            "raw_bulk_message_delete": lambda raw: self._on_deleted(raw, raw.message_ids),
            "raw_thread_delete": self._on_place_deleted,
            "guild_channel_delete": self._on_place_deleted,
            "guild_join": self._on_server,
            "guild_available": self._on_server,
        }
        self._platform = platform
        self._api = platform.api
        self._reception = reception
        self._dms = dms
        self._commands = SlashCommands(reception.commands)
        self._arrivals = Arrivals()
        self._gateway = Gateway(self._api, gateway_url, intents, handlers, self._offer_commands)
        self._scenes = Scenes(self._gateway, reception, dms)
        self._interactions = Interactions(
            self._api, reception, self._commands, self._scenes, self._arrivals
        )
        self._syncing: asyncio.Task[None] | None = None

    @property
    def connected(self) -> bool:
        return self._gateway.connected

    async def start(self) -> None:
        """Raises Problem for a bad token. If Discord is down, it connects later."""
        await self._gateway.start()

    async def stop(self) -> None:
        """Finishes storing what has arrived. Close the platform afterwards."""
        await self._gateway.stop()
        if self._syncing:
            self._syncing.cancel()
        await self._arrivals.drain()

    async def _offer_commands(self, application: str) -> None:
        """The commands that Discord has already keep working, so a failure holds nothing up."""
        if not (self._syncing or await self._sync(application)):
            self._syncing = asyncio.create_task(self._sync_later(application))

    async def _sync_later(self, application: str) -> None:
        while True:
            await asyncio.sleep(SYNC_AGAIN_SECONDS)
            if await self._sync(application):
                return

    async def _sync(self, application: str) -> bool:
        """False if it is worth another try."""
        try:
            await self._commands.sync(self._api, application, dms=self._dms)
        except Problem as problem:
            why = problem.body if isinstance(problem, Refused) else problem.cause
            log.error("Discord's slash commands could not be updated: %s", why)
            return isinstance(problem, Refused)
        return True

    def _on_interaction(self, interaction: discord.Interaction) -> None:
        self._arrivals.begin(self._interactions.handle(interaction))

    def _on_written(self, message: discord.Message) -> None:
        self._on_message(message)
        self._on_changed(message)

    def _on_changed(self, message: discord.Message) -> None:
        """In the same turn as a request, so that the core already knows if it was one."""
        if message.guild and not message.author.bot:
            report = partial(self._report_change, message.guild, message.channel.id, message.id)
            self._hold(report, (message.channel.id, message.author.id))

    async def _report_change(
        self, server: discord.Guild, place_id: int, ref: int, *, deleted: bool = False
    ) -> None:
        with suppress(discord.NotFound, discord.Forbidden):
            place = server.get_channel_or_thread(place_id) or await server.fetch_channel(place_id)
            at = events.scene_in(server, place, "")
            transcript = self._platform.transcript(at.workspace, at.channel)
            read = None if deleted else partial(transcript.message, at.thread, str(ref))
            await self._reception.message_changed(
                PLATFORM, at.workspace, at.channel, str(ref), read
            )

    def _on_message(self, message: discord.Message) -> None:
        bot = self._gateway.client.user
        if bot and (said := events.said_in(message, bot.id)):
            turn = (message.channel.id, message.author.id)
            self._hold(partial(self._store_message, message, said), turn)

    def _on_deleted(
        self,
        raw: discord.RawMessageDeleteEvent | discord.RawBulkMessageDeleteEvent,
        ids: Iterable[int],
    ) -> None:
        server = self._gateway.client.get_guild(raw.guild_id or 0)
        for ref in ids:
            self._hold(partial(self._store_deletion, raw.guild_id, str(ref)), raw.channel_id)
            if server:
                report = partial(self._report_change, server, raw.channel_id, ref, deleted=True)
                self._hold(report, raw.channel_id)

    def _on_place_deleted(self, _: object) -> None:
        """Its messages go with it, and Discord reports none of them."""
        self._hold(partial(self._reception.doubt_files, PLATFORM), PLATFORM)

    def _on_server(self, server: discord.Guild) -> None:
        """Comes for every server at each new session, and not when one is resumed."""
        self._greet(server)
        self._hold(partial(self._catch_up, server), PLATFORM)

    async def _catch_up(self, server: discord.Guild) -> None:
        await self._reception.doubt_files(PLATFORM)
        known_since = await self._reception.remembers_since()
        for place in _places_with_news(server, known_since):
            self._arrivals.begin(self._read_news(place, known_since))

    async def _read_news(self, place: Place, known_since: datetime) -> None:
        for message in await _news_in(place, known_since):
            self._on_message(message)

    def _greet(self, server: discord.Guild) -> None:
        channel, joined = server.system_channel, server.me.joined_at
        if not (channel and joined and discord.utils.utcnow() - joined < NEWLY_JOINED):
            return
        granted = channel.permissions_for(server.me)
        if granted.view_channel and granted.send_messages:
            key = f"invited:{server.id}:{joined.timestamp():.0f}"
            # Discord does not say who invited the bot, so the server's owner stands in.
            scene = events.scene_in(server, channel, str(server.owner_id))
            event = replace(scene, key=key, body=Invited())
            self._hold(partial(self._reception.receive, event), server.id)

    async def _store_message(self, message: discord.Message, said: Said) -> None:
        scene = await self._scenes.of_message(message)
        ref, files = str(message.id), events.files_in(message)
        event = replace(scene, key=f"message:{ref}", body=said, message=ref, attachments=files)
        if isinstance(number := await self._reception.receive(event), int):
            self._arrivals.begin(self._reception.mark(number))

    async def _store_deletion(self, server_id: int | None, ref: str) -> None:
        # A deletion in a DM names neither server nor author.
        ids = [server_id] if server_id else [one.id for one in await self._scenes.served_servers()]
        for workspace in ids:
            await self._reception.file_deleted(PLATFORM, str(workspace), ref)

    def _hold(self, attempt: Callable[[], Awaitable[object]], turn: Hashable) -> None:
        async def store() -> None:
            try:
                await self._arrivals.store(attempt, turn=turn, seconds=HOLDING_SECONDS)
            except Problem as problem:  # There is no private way to say so.
                log.debug("An event from Discord was turned away. %s", problem.cause)

        self._arrivals.begin(store())


# What was written while the bot was away. Discord keeps no events, but channels keep history.


def _places_with_news(server: discord.Guild, known_since: datetime) -> list[Place]:
    """Known from the gateway alone, so a quiet server costs no request."""
    since = _since(server, known_since)
    threads = (thread for thread in server.threads if thread.parent)
    return [
        place
        for place in (*server.channels, *threads)
        if isinstance(place, Place)
        and snowflake_time(place.last_message_id or 0) > since
        and place.permissions_for(server.me).read_message_history
    ]


async def _news_in(place: Place, known_since: datetime) -> list[discord.Message]:
    """Oldest first. The inbox drops those that it has seen, and an edit is never a request."""
    since = _since(place.guild, known_since)
    latest = place.history(limit=MOST_MESSAGES, after=since, oldest_first=False)
    return [one async for one in latest if not one.edited_at][::-1]


def _since(server: discord.Guild, known_since: datetime) -> datetime:
    return max(utcnow() - LOOK_BACK, server.me.joined_at or known_since, known_since)
