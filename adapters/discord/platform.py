"""Discord as the core sees it. Only REST is used, so any worker process can deliver."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from datetime import datetime

import aiohttp
from yarl import URL

from adapters.discord import messages
from adapters.discord.api import Api, Code, Refused, about_channel
from adapters.discord.directory import Directory
from adapters.discord.messages import EXPIRED, GONE, PrivateMessages, PublicMessages, Responder
from adapters.discord.render import render
from adapters.discord.transcript import DiscordTranscript
from adapters.web.transport import proxy_for
from core.base.chat.events import Attachment
from core.base.chat.message import Message
from core.base.chat.platform import Destination, Part, ignoring, read_within, require_size
from core.base.errors import Problem

log = logging.getLogger(__name__)

FILE_ORIGINS = (URL("https://cdn.discordapp.com"), URL("https://media.discordapp.net"))
DOWNLOAD_SECONDS = 120


class DiscordPlatform(Directory):
    name = "discord"
    post_interval_seconds = 1.0  # Discord allows about five messages in five seconds.
    read_interval_seconds = 0.5

    def __init__(
        self, token: str, api_url: str | None = None, *, message_content: bool = True
    ) -> None:
        """With `message_content`, it reads what does not mention it if the portal allows that."""
        super().__init__(Api(token, api_url, message_content=message_content))
        self._public = PublicMessages(self.api)
        self._private = PrivateMessages(self.api)

    def render(self, message: Message, squeeze: int = 0) -> Sequence[Part]:
        return render(message, squeeze)

    async def send(self, to: Destination, part: Part, key: str) -> str:
        with _about(to):
            if to.only_for:
                return await self._send_privately(to, part, key)
            ref = await self._public.send(to, part, key)
        await self._stop_thinking(to)
        return ref

    async def find(self, to: Destination, part: Part, key: str, since: datetime) -> str | None:
        with _about(to):
            if to.only_for:
                return await self._private.find(to, part, key, since)
            ref = await self._public.find(to, part, key, since)
        if ref:
            await self._stop_thinking(to)
        return ref

    async def edit(self, to: Destination, ref: str, part: Part, key: str) -> None:
        await (self._private if to.only_for else self._public).change(to, ref, part)

    async def delete(self, to: Destination, ref: str) -> None:
        with ignoring(*GONE):
            await (self._private if to.only_for else self._public).change(to, ref, None)

    def transcript(self, workspace: str, channel: str) -> DiscordTranscript:
        return DiscordTranscript(self.api, workspace, channel)

    async def download(self, attachment: Attachment, limit_bytes: int) -> bytes:
        """The address is signed, so no token goes along."""
        if not _is_discords(attachment.url, self.api.url):
            raise _failure(attachment, "it is not on Discord's file servers")
        require_size(attachment, attachment.size_bytes, limit_bytes)
        url, timeout = URL(attachment.url, encoded=True), aiohttp.ClientTimeout(DOWNLOAD_SECONDS)
        try:
            async with aiohttp.request(
                "GET", url, allow_redirects=False, proxy=proxy_for(attachment.url), timeout=timeout
            ) as response:
                if response.status in (403, 404):
                    raise _failure(attachment, "it was deleted, or its link has expired")
                if response.status != 200:
                    raise _failure(attachment, f"Discord answered with status {response.status}")
                return await read_within(response.content.iter_any(), attachment, limit_bytes)
        except (TimeoutError, aiohttp.ClientError) as error:
            raise _failure(attachment, "the connection to Discord failed") from error

    async def close(self) -> None:
        await self.api.close()

    async def _send_privately(self, to: Destination, part: Part, key: str) -> str:
        try:
            return await self._private.send(to, part, key)
        except Refused as refusal:
            if refusal.reason in (Code.DMS_OFF, Code.BOT_BLOCKED):
                await self._say_dms_are_closed(to)
            raise

    async def _say_dms_are_closed(self, to: Destination) -> None:
        """Many people on public servers take no DMs, and would otherwise hear nothing at all."""
        words = (
            f"<@{to.only_for}> I have an answer for your eyes only, but you take no direct messages"
            " from this server. Ask with a slash command, or allow them in its Privacy Settings."
        )
        with suppress(Problem):
            if to.thread or not await self._public.is_forum(to.channel):
                # One nonce for each person keeps this to one note every few minutes.
                here = replace(to, under=None)
                await self._public.send(here, messages.note(words), f"dms-{to.only_for}")

    async def _stop_thinking(self, to: Destination) -> None:
        """The answer is out, so a failure here must not count against it."""
        if not to.ticket:
            return
        try:
            with ignoring(*EXPIRED, Code.UNKNOWN_MESSAGE):
                await Responder(self.api, to.ticket).stop_thinking()
        except Problem as error:
            log.warning('A command\'s "thinking" state could not be cleared: %s', error)


def _about(to: Destination) -> AbstractContextManager[None]:
    return about_channel(whole=not (to.thread or to.under or to.only_for))


def _is_discords(url: str, api_url: str) -> bool:
    try:
        found = URL(url)
        allowed = {(one.scheme, one.host, one.port) for one in (*FILE_ORIGINS, URL(api_url))}
        return (found.scheme, found.host, found.port) in allowed
    except ValueError:
        return False


def _failure(attachment: Attachment, reason: str) -> Problem:
    cause = f"{attachment.name} could not be fetched: {reason}."
    return Problem("download_failed", cause, "Attach it again.")
