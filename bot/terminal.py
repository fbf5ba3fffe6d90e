"""The bot in the terminal. Events take the same way as on Slack, but their jobs run inline."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from adapters.terminal.chat import converse
from adapters.terminal.platform import TerminalPlatform
from bot.output import PROGRESS
from bot.services import Bot
from bot.tick import keep_ticking, running, sweep
from core.base.chat.channels import LOCAL, Channel, named_channel
from core.base.chat.delivery import Sender
from core.base.chat.events import Event
from core.base.chat.inbox import Inbox
from core.base.chat.message import Form
from core.base.chat.outbox import form_of
from core.base.errors import Problem
from core.base.store.jobs import InlineJobs


class TerminalChat:
    def __init__(self, bot: Bot, platform: TerminalPlatform, channel: Channel) -> None:
        self._bot = bot
        self._channel = channel
        self._handlers = bot.handlers({})
        self.sender = Sender(bot.database, {LOCAL: platform}, channel.id)

    async def submit(self, event: Event) -> None:
        jobs = InlineJobs(self._handlers)
        await Inbox(self._bot.database, self._bot.router, jobs, workspaces=()).receive(event)
        await jobs.finish()
        await self.sender.drained()

    async def form_of(self, button: str) -> Form | None:
        async with self._bot.database.connection() as db:
            return await form_of(db, self._channel.key, button)

    async def tick(self) -> None:
        jobs = InlineJobs(self._handlers)
        await sweep(self._bot, jobs, self._channel)
        await jobs.finish()


@asynccontextmanager
async def conversation(
    bot: Bot, platform: TerminalPlatform, name: str
) -> AsyncIterator[TerminalChat]:
    async with bot.database.connection() as db:
        channel = await named_channel(db, name)
    if channel.platform != LOCAL:
        raise Problem(
            "bad_channel",
            "The terminal chat is for local channels.",
            f"To work on {channel.key}, give single commands with --channel, or use chat --json.",
        )
    talk = TerminalChat(bot, platform, channel)
    async with running(talk.sender.run()), running(keep_ticking(talk.tick)):
        yield talk


async def chat(bot: Bot, channel: str) -> None:
    PROGRESS.setLevel(logging.WARNING)  # Here progress is a message, and a line would garble it.
    platform = TerminalPlatform(await asyncio.to_thread(Path.cwd))
    history = bot.settings.home / "history" if bot.settings.home.is_dir() else None
    async with conversation(bot, platform, channel) as talk:
        await converse(platform, talk.submit, talk.form_of, channel, bot.router.commands, history)
