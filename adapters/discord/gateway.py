"""Staying connected to Discord's gateway.

discord.py resumes a broken session by itself. A new session costs an identify, and Discord resets
the token of a bot that uses 1,000 in a day, so new sessions are started here, sparingly.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from math import inf

import discord
from discord.gateway import DiscordWebSocket
from yarl import URL

from adapters.discord.api import Api, Refused, bad_token
from adapters.web.transport import proxy_for
from core.base.errors import Problem

log = logging.getLogger(__name__)

GATEWAY_URL = "wss://gateway.discord.gg/"
FIRST_PAUSE_SECONDS = 5.0  # Discord takes one identify in five seconds.
LONGEST_PAUSE_SECONDS = 300.0
START_SECONDS = 30.0
RESERVED_IDENTIFIES = 20
# discord.py tries a session's own address for ever, also when Discord has retired that server.
RESUME_SECONDS = 120.0
AUTHENTICATION_FAILED, TOO_MANY_SERVERS = 4004, 4011
REFUSALS = (AUTHENTICATION_FAILED, 4010, TOO_MANY_SERVERS, 4012, 4013, 4014)  # Not to be retried.

Handlers = Mapping[str, Callable[..., object]]  # by discord.py's event names


class _SessionLost(Exception):
    """There is no session to resume."""


class _Session(discord.Client):
    def __init__(
        self, intents: discord.Intents, handlers: Handlers, proxy: str | None = None
    ) -> None:
        # The bot has no use for voice, so spare its operator the warnings.
        discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
        super().__init__(intents=intents, max_messages=None, guild_ready_timeout=0.1, proxy=proxy)
        self._our_handlers = handlers
        self._resume_until = inf

    def dispatch(self, event: str, /, *args: object, **kwargs: object) -> None:
        if handler := self._our_handlers.get(event):
            handler(*args)
        if event in ("ready", "resumed"):
            self._resume_until = inf
        elif event == "disconnect":
            if not self._can_go_on():
                raise _SessionLost  # out of connect(), which would identify again by itself
            self._resume_until = min(self._resume_until, time.monotonic() + RESUME_SECONDS)

    def _can_go_on(self) -> bool:
        """With a session to resume, or with a refusal that connect() is about to raise."""
        if not self.ws:
            return False
        resumable = bool(self.ws.session_id) and time.monotonic() < self._resume_until
        return resumable or self.ws.socket.close_code in REFUSALS


class Gateway:
    def __init__(
        self,
        api: Api,
        url: str | None,
        intents: discord.Intents,
        handlers: Handlers,
        prepare: Callable[[str], Awaitable[None]],
    ) -> None:
        """Handlers must return at once. `prepare` gets the application's id once logged in."""
        self.connected = False
        self.client = _Session(intents, {})
        self._api = api
        self._url = URL(url or GATEWAY_URL)
        self._intents = intents
        self._handlers = handlers
        self._prepare = prepare
        self._tried = asyncio.Event()
        self._problem: Problem | None = None
        self._task: asyncio.Task[None] | None = None

    async def start(self) -> None:
        """Raises Problem for what only the operator can mend. Through an outage it keeps trying."""
        self._task = asyncio.create_task(self._stay_connected())
        with suppress(TimeoutError):
            await asyncio.wait_for(self._tried.wait(), START_SECONDS)
        if self._problem:
            raise self._problem

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _stay_connected(self) -> None:
        pause = FIRST_PAUSE_SECONDS
        while True:
            began = time.monotonic()
            try:
                await self._hold_session()
            except Exception as error:
                if problem := _lasting(error):
                    self._problem = problem
                    log.error("Discord is not being served. %s", problem)
                    return
                log.warning("The connection to Discord failed: %r", error)
            finally:
                self._tried.set()
            if time.monotonic() - began > LONGEST_PAUSE_SECONDS:
                pause = FIRST_PAUSE_SECONDS
            await asyncio.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    async def _hold_session(self) -> None:
        await self._wait_for_identify()
        # Discord refuses a connection that asks for the intent while the portal's switch is off.
        self._intents.message_content = await self._api.reads_content(fresh=True)
        self._api.become_default()
        DiscordWebSocket.DEFAULT_GATEWAY = self._url
        own = {"ready": self._on_up, "resumed": self._on_up, "disconnect": self._on_down}
        self.client = _Session(self._intents, {**self._handlers, **own}, proxy_for(self._url))
        try:
            await asyncio.wait_for(self.client.login(self._api.token), START_SECONDS)
            await self._prepare(str(self.client.application_id))
            await self.client.connect()
        except _SessionLost as lost:
            log.warning(
                "Discord's gateway is out of reach, or ended the session: %r", lost.__context__
            )
        finally:
            self.connected = False
            await self.client.close()

    async def _wait_for_identify(self) -> None:
        """Discord keeps the count, so this also slows a process that crashes and is restarted."""
        limit = (await self._api.get("/gateway/bot"))["session_start_limit"]
        if limit["remaining"] < limit["total"] / 2:
            pause = limit["reset_after"] / 1000 / max(1, limit["remaining"] - RESERVED_IDENTIFIES)
            log.warning("The bot has connected to Discord often today. Waiting %.0f s.", pause)
            self._tried.set()
            await asyncio.sleep(pause)

    def _on_up(self) -> None:
        self.connected = True
        self._tried.set()

    def _on_down(self) -> None:
        self.connected = False


def _lasting(error: Exception) -> Problem | None:
    match error:
        case discord.LoginFailure() | Refused(status=401):
            return bad_token()
        case discord.ConnectionClosed(code=code) if code == AUTHENTICATION_FAILED:
            return bad_token()
        case discord.ConnectionClosed(code=code) if code == TOO_MANY_SERVERS:
            cause = "The bot is in more servers than the 2,500 that one connection may carry."
            return Problem("gateway_refused", cause, "Remove it from some.")
        case discord.ConnectionClosed(code=code) if code in REFUSALS:
            cause = f"Discord no longer accepts the way that the bot connects (code {code})."
            return Problem("gateway_refused", cause, "Upgrade insightgap.")
    return None
