"""`serve` and `worker`. Both do the work; only `serve` also listens."""

import asyncio
import logging
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

import psycopg

from bot.health import http_port
from bot.platforms import open_platforms
from bot.tasks import running
from bot.tick import keep_ticking, sweep
from bot.wiring import Bot
from core.chat.inbox import Inbox
from core.chat.platform import Platform
from core.chat.sender import Sender
from core.store.database import FastLane
from core.store.queue import Queue, requeue_stalled

log = logging.getLogger(__name__)

_LAST_POSTS_SECONDS = 5
# While a thread parses or ranks, the event loop waits this long after each system call.
_SWITCH_SECONDS = 0.0002


@dataclass(frozen=True, slots=True)
class Service:
    platforms: dict[str, Platform]
    port: int | None


async def serve(bot: Bot, *, listen: bool) -> None:
    sys.setswitchinterval(_SWITCH_SECONDS)
    stop = asyncio.Event()
    for each in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(each, stop.set)
    async with serving(bot, listen=listen) as service:
        if not service.platforms:
            log.warning("Neither SLACK_BOT_TOKEN nor DISCORD_TOKEN is set, so nothing is posted.")
        port = f", with /readyz on port {service.port}" if listen else ""
        log.info("Working for %s%s.", " and ".join(service.platforms) or "no platform", port)
        await stop.wait()
        log.info("Finishing what is under way.")


@asynccontextmanager
async def serving(bot: Bot, *, listen: bool = True) -> AsyncIterator[Service]:
    """Things stop in the opposite order: no new events, then the running jobs, then their posts."""
    async with AsyncExitStack() as stack:
        connected = await stack.enter_async_context(open_platforms(bot.settings))
        platforms = {name: each.platform for name, each in connected.items()}
        queue = Queue(bot.database.url, bot.handlers(platforms))
        intake = await stack.enter_async_context(FastLane(ahead_of=bot.database))
        inbox = Inbox(intake, bot.table, queue, bot.settings.insightgap_workspaces)
        listening = {name: each.listen(inbox) for name, each in connected.items() if listen}
        port = None
        if listen:
            address = bot.settings.insightgap_listen
            port = await stack.enter_async_context(http_port(address, bot.database, listening))

        sender = Sender(bot.database, platforms)
        await stack.enter_async_context(running(sender.run()))
        stack.push_async_callback(_post_last_answers, sender)
        await stack.enter_async_context(running(queue.work()))
        await stack.enter_async_context(running(keep_ticking(partial(_tick, bot, queue))))
        for each in listening.values():
            stack.push_async_callback(each.listener.stop)
            await each.listener.start()
        yield Service(platforms, port)


async def _tick(bot: Bot, queue: Queue) -> None:
    await sweep(bot, queue)
    async with bot.database.connection() as db:
        await requeue_stalled(db)


async def _post_last_answers(sender: Sender) -> None:
    with suppress(TimeoutError, psycopg.OperationalError):  # What is left stays in the outbox.
        await asyncio.wait_for(sender.drained(), _LAST_POSTS_SECONDS)
