"""The chat platforms that have tokens."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import Protocol

from aiohttp import web

from bot.settings import Settings
from core.base.chat.platform import Platform, Reception

WebHandler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class Listener(Protocol):
    @property
    def connected(self) -> bool: ...

    async def start(self) -> None: ...

    async def stop(self) -> None: ...


@dataclass(frozen=True, slots=True)
class Listening:
    listener: Listener
    routes: dict[str, WebHandler] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Connected:
    platform: Platform
    listen: Callable[[Reception], Listening]


@asynccontextmanager
async def open_platforms(settings: Settings) -> AsyncIterator[dict[str, Connected]]:
    async with AsyncExitStack() as stack:
        found = []
        if settings.slack_bot_token:
            found.append(_slack(settings, settings.slack_bot_token, stack))
        if settings.discord_token:
            found.append(_discord(settings, settings.discord_token, stack))
        yield {each.platform.name: each for each in found}


def _slack(settings: Settings, token: str, stack: AsyncExitStack) -> Connected:
    from adapters.slack.listener import SlackListener
    from adapters.slack.platform import SlackPlatform

    platform = SlackPlatform(token, settings.slack_api_url)
    stack.push_async_callback(platform.close)

    def listen(reception: Reception) -> Listening:
        listener = SlackListener(
            platform,
            reception,
            app_token=settings.slack_app_token,
            signing_secret=settings.slack_signing_secret,
        )
        return Listening(listener, {"/slack/events": listener.handle})

    return Connected(platform, listen)


def _discord(settings: Settings, token: str, stack: AsyncExitStack) -> Connected:
    from adapters.discord.listener import DiscordListener
    from adapters.discord.platform import DiscordPlatform

    reads_all = settings.insightgap_discord_message_content
    platform = DiscordPlatform(token, settings.discord_api_url, message_content=reads_all)
    stack.push_async_callback(platform.close)

    def listen(reception: Reception) -> Listening:
        listener = DiscordListener(
            platform,
            reception,
            gateway_url=settings.discord_gateway_url,
            dms=settings.insightgap_discord_dms,
        )
        return Listening(listener)

    return Connected(platform, listen)
