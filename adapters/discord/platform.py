"""Discord as the core sees it. Only REST is used, so any worker process can deliver."""

import logging
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from datetime import datetime

import aiohttp
from yarl import URL

from adapters.discord import directory, messages
from adapters.discord.api import Api, Code, Refused, Unanswered, explained, ignoring
from adapters.discord.messages import EXPIRED, PrivateMessages, PublicMessages, Responder, Ticket
from adapters.discord.render import render
from adapters.discord.transcript import DiscordTranscript
from adapters.web.transport import proxy_for
from core.base.chat.events import Attachment, Profile, Room
from core.base.chat.message import Message
from core.base.chat.platform import Destination, Group, NotSent, Part, Roster
from core.base.errors import Problem, Throttled

log = logging.getLogger(__name__)

FILE_ORIGINS = (URL("https://cdn.discordapp.com"), URL("https://media.discordapp.net"))
DOWNLOAD_SECONDS = 120

CALL_FAILURES = (Refused, Throttled, NotSent, Unanswered)


class DiscordPlatform:
    name = "discord"
    post_interval_seconds = 1.0  # Discord allows about five messages in five seconds.
    read_interval_seconds = 0.5

    def __init__(
        self, token: str, api_url: str | None = None, *, message_content: bool = True
    ) -> None:
        """With `message_content`, it reads what does not mention it if the portal allows that."""
        self.api = Api(token, api_url, message_content=message_content)
        self._public = PublicMessages(self.api)
        self._private = PrivateMessages(self.api)

    def render(self, message: Message, squeeze: int = 0) -> Sequence[Part]:
        return render(message, squeeze)

    async def send(self, to: Destination, part: Part, key: str) -> str:
        with _explained(to):
            if to.only_for:
                return await self._send_privately(to, part, key)
            ref = await self._public.send(to, part, key)
        await self._stop_thinking(to)
        return ref

    async def find(self, to: Destination, part: Part, key: str, since: datetime) -> str | None:
        with _explained(to):
            if to.only_for:
                return await self._private.find(to, part, key, since)
            ref = await self._public.find(to, part, key, since)
        if ref:
            await self._stop_thinking(to)
        return ref

    async def edit(self, to: Destination, ref: str, part: Part, key: str) -> None:
        with explained(about_channel=False):
            await (self._private if to.only_for else self._public).edit(to, ref, part)

    async def delete(self, to: Destination, ref: str) -> None:
        with explained(about_channel=False), ignoring(Code.UNKNOWN_CHANNEL):
            await (self._private if to.only_for else self._public).delete(to, ref)

    def transcript(self, workspace: str, channel: str) -> DiscordTranscript:
        return DiscordTranscript(self.api, workspace, channel)

    async def profile(self, workspace: str, user: str) -> Profile:
        return await directory.profile(self.api, workspace, user)

    async def room(self, workspace: str, channel: str) -> Room:
        return await directory.room(self.api, workspace, channel)

    async def members(self, workspace: str, channel: str) -> None:
        return None

    async def group(self, workspace: str, written: str) -> Group:
        return await directory.group(self.api, workspace, written)

    async def in_group(self, workspace: str, user: str, group: str) -> bool:
        return group in await directory.roles_held(self.api, workspace, user)

    async def others(self, workspace: str, user: str, group: str | None) -> Roster:
        return await directory.others(self.api, workspace, user, group)

    async def download(self, attachment: Attachment, limit_bytes: int) -> bytes:
        return await _download(attachment, limit_bytes, self.api.url)

    async def has_guests(self, channel: str) -> bool:
        return False

    async def has_file(self, ref: str, places: Collection[str]) -> bool:
        return await directory.has_message(self.api, ref, places)

    async def channels_of(self, workspace: str, user: str, among: Collection[str]) -> set[str]:
        return await directory.channels_of(self.api, workspace, user, among)

    async def close(self) -> None:
        await self.api.close()

    async def _send_privately(self, to: Destination, part: Part, key: str) -> str:
        try:
            return await self._private.send(to, part, key)
        except Refused as refusal:
            if refusal.code in (Code.DMS_OFF, Code.BOT_BLOCKED):
                await self._say_dms_are_closed(to)
            raise

    async def _say_dms_are_closed(self, to: Destination) -> None:
        """Many people on public servers take no DMs, and would otherwise hear nothing at all."""
        words = (
            f"<@{to.only_for}> I have an answer for your eyes only, but you take no direct messages"
            " from this server. Ask with a slash command, or allow them in its Privacy Settings."
        )
        with suppress(*CALL_FAILURES):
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
                await Responder(self.api, Ticket.read(to.ticket)).stop_thinking()
        except CALL_FAILURES as error:
            log.warning('A command\'s "thinking" state could not be cleared: %s', error)


def _explained(to: Destination) -> AbstractContextManager[None]:
    return explained(about_channel=not (to.thread or to.under or to.only_for))


async def _download(attachment: Attachment, limit_bytes: int, api_url: str) -> bytes:
    """The address is signed, so no token goes along."""
    if not _is_discords(attachment.url, api_url):
        raise _failure(attachment, "it is not on Discord's file servers")
    if attachment.size_bytes > limit_bytes:
        raise _too_large(attachment, limit_bytes)
    timeout = aiohttp.ClientTimeout(total=DOWNLOAD_SECONDS)
    try:
        async with (
            aiohttp.ClientSession(timeout=timeout) as session,
            session.get(
                URL(attachment.url, encoded=True),
                allow_redirects=False,
                proxy=proxy_for(attachment.url),
            ) as response,
        ):
            return await _read(response, attachment, limit_bytes)
    except (TimeoutError, aiohttp.ClientError) as error:
        raise _failure(attachment, "the connection to Discord failed") from error


def _is_discords(url: str, api_url: str) -> bool:
    try:
        found = URL(url)
        allowed = {(one.scheme, one.host, one.port) for one in (*FILE_ORIGINS, URL(api_url))}
        return (found.scheme, found.host, found.port) in allowed
    except ValueError:
        return False


async def _read(response: aiohttp.ClientResponse, attachment: Attachment, limit: int) -> bytes:
    if response.status in (403, 404):
        raise _failure(attachment, "it was deleted, or its link has expired")
    if response.status != 200:
        raise _failure(attachment, f"Discord answered with status {response.status}")
    content = bytearray()
    async for chunk in response.content.iter_chunked(1 << 16):
        content += chunk
        if len(content) > limit:
            raise _too_large(attachment, limit)
    return bytes(content)


def _failure(attachment: Attachment, reason: str) -> Problem:
    cause = f"{attachment.name} could not be fetched: {reason}."
    return Problem("download_failed", cause, "Attach it again.")


def _too_large(attachment: Attachment, limit_bytes: int) -> Problem:
    cause = f"{attachment.name} is larger than the limit of {limit_bytes / 2**20:.3g} MB."
    return Problem("too_large", cause, "Split it, or attach a smaller file.")
