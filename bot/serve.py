"""`serve` and `worker`. The one listens, the other does the work, and `serve` brings one along."""

import asyncio
import ctypes
import gc
import itertools
import logging
import signal
import sys
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

import psycopg

from bot.health import Metrics, http_port
from bot.logs import named_in_the_log
from bot.platforms import open_platforms
from bot.services import Bot
from bot.tick import keep_ticking, running, sweep
from core.base.chat.delivery import Sender
from core.base.chat.inbox import Inbox
from core.base.chat.platform import Platform
from core.base.errors import Problem
from core.base.store.database import fold_tallies
from core.base.store.queue import Queue
from core.base.text.memo import memo
from core.knowledge.history import messages as history

log = logging.getLogger(__name__)

_EVERY_SECONDS = 10
_TRIMS_TO_A_COLLECTION = 6  # One stops the event loop for a fifth of a second.

_LAST_POSTS_SECONDS = 5
# While a thread parses or ranks, the event loop waits this long after each system call.
_SWITCH_SECONDS = 0.0002
# Python's own six on two cores can all be taken by long jobs, and looking up a host needs one too.
_THREADS = 16
# A new program, since a fork that goes on without exec can crash in the libraries of macOS.
_OWN_WORKER = (sys.executable, "-P", "-m", "bot.own_worker", "worker")
_ASKED_TO_END = (0, -signal.SIGTERM, -signal.SIGINT, 128 + signal.SIGINT)


@dataclass(frozen=True, slots=True)
class Serving:
    platforms: dict[str, Platform]
    port: int | None


async def serve(bot: Bot) -> None:
    """The worker is a process of its own. Platforms allow three seconds for an acknowledgement,
    which one process misses as soon as it ranks a digest while many people click."""
    stop = _stop_signal()
    async with serving(bot, work=False) as service:
        names = " and ".join(service.platforms) or "no platform"
        log.info("Listening to %s, with /readyz on port %s.", names, service.port)
        # Only now, so that a mistake in the set-up is reported once.
        worker = await asyncio.create_subprocess_exec(*_OWN_WORKER, stdin=asyncio.subprocess.PIPE)
        ended = asyncio.create_task(worker.wait())
        ended.add_done_callback(lambda _: stop.set())
        await stop.wait()
    with suppress(ProcessLookupError):
        worker.terminate()
    if await ended not in _ASKED_TO_END:
        cause = "The worker process ended unexpectedly, perhaps for lack of memory."
        raise Problem("worker_died", cause, "Start serve again. Nothing that was stored is lost.")


async def work(bot: Bot) -> None:
    sys.setswitchinterval(_SWITCH_SECONDS)
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
    stop = _stop_signal()
    async with serving(bot, listen=False) as service, running(keep_giving_back()):
        if not service.platforms:
            log.warning("Neither SLACK_BOT_TOKEN nor DISCORD_TOKEN is set, so nothing is posted.")
        log.info("Working for %s.", " and ".join(service.platforms) or "no platform")
        await stop.wait()
        log.info("Finishing what is under way.")


def _stop_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for each in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(each, stop.set)
    return stop


@asynccontextmanager
async def serving(bot: Bot, *, listen: bool = True, work: bool = True) -> AsyncIterator[Serving]:
    """Things stop in the opposite order: no new events, then the running jobs, then their posts."""
    async with AsyncExitStack() as stack:
        connected = await stack.enter_async_context(open_platforms(bot.settings))
        platforms = {name: each.platform for name, each in connected.items()}
        handlers = named_in_the_log(bot.handlers(platforms), bot.database)
        queue = Queue(bot.database.url, handlers, bot.database.shares)
        metrics, workspaces = Metrics(platforms), bot.settings.insightgap_workspaces
        follow = partial(history.follow, bot)
        inbox = Inbox(
            bot.database, bot.router, queue, workspaces, metrics.acknowledged, bot.people, follow
        )
        listening = {name: each.listen(inbox) for name, each in connected.items() if listen}
        port = None
        if listen:
            opening = http_port(bot.settings.insightgap_listen, bot.database, listening, metrics)
            port = await stack.enter_async_context(opening)
        if work:
            await bot.database.sign_as_worker()
            sender = Sender(bot.database, platforms, people=bot.people)
            await stack.enter_async_context(running(sender.run()))
            stack.push_async_callback(_post_last_answers, sender)
            await stack.enter_async_context(running(queue.work()))
            await stack.enter_async_context(running(keep_ticking(partial(_tick, bot, queue))))
        for name, each in listening.items():
            await inbox.doubt_files(name)
            stack.push_async_callback(each.listener.stop)
            await each.listener.start()
        yield Serving(platforms, port)


async def _tick(bot: Bot, queue: Queue) -> None:
    await sweep(bot, queue)
    async with bot.database.connection() as db:
        await fold_tallies(db)


async def _post_last_answers(sender: Sender) -> None:
    with suppress(TimeoutError, psycopg.OperationalError):  # What is left stays in the outbox.
        await asyncio.wait_for(sender.drained(), _LAST_POSTS_SECONDS)


async def keep_giving_back() -> None:
    """Give freed memory back to the system.

    glibc keeps what the embedder and the parsers freed, so that a worker would stay as large as it
    was during its largest digest. And at the threshold that `main` sets, Python would keep the
    cycles that runs leave behind for hours.
    """
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # Other C libraries have none.
    for turn in itertools.count(1):
        await asyncio.sleep(_EVERY_SECONDS)
        if turn % _TRIMS_TO_A_COLLECTION == 0:
            memo.age()
            gc.collect()
        if trim:
            await asyncio.to_thread(trim, 0)
