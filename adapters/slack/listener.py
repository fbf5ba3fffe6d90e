"""Takes in what happens on Slack, and acknowledges each thing only once the core has stored it."""

import asyncio
import json
import logging
import math
import re
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar
from uuid import uuid4
from weakref import WeakValueDictionary

from aiohttp import web
from slack_bolt.adapter.aiohttp import to_aiohttp_response
from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.signature import SignatureVerifier
from slack_sdk.socket_mode.aiohttp import SocketModeClient
from slack_sdk.socket_mode.async_client import AsyncBaseSocketModeClient
from slack_sdk.socket_mode.request import SocketModeRequest
from slack_sdk.socket_mode.response import SocketModeResponse
from slack_sdk.web.async_client import AsyncWebClient

from adapters.slack import events
from adapters.slack.api import Api, Identity, Json
from adapters.slack.platform import SlackPlatform
from adapters.slack.render import render_form
from adapters.web.transport import proxy_for
from core.base.chat.events import Event, HomeOpened, Notice, Said
from core.base.chat.grammar import parse_line
from core.base.chat.message import Form, whisper
from core.base.chat.platform import Destination, Reception, Unanswered, Undeliverable, retried
from core.base.errors import Problem, Throttled

log = logging.getLogger(__name__)

Answer = Callable[[AsyncBaseSocketModeClient, SocketModeRequest], Awaitable[None]]

NEW_APP_TOKEN = (
    "Set SLACK_APP_TOKEN to an App-Level Token (xapp-…) with the scope connections:write,"
    " made under Basic Information at api.slack.com/apps."
)
CONNECT_SECONDS = 10
CHECK_SECONDS = 0.25
PING_SECONDS = 10
HANDOVER_SECONDS = 3  # After this, an acknowledgement on the old socket would be too late anyway.
LONGEST_PAUSE_SECONDS = 60

T = TypeVar("T")

ANY = re.compile(".*")
DRAIN_SECONDS = 5
START_PAUSES_SECONDS = (0.5, 1, 2, 4)


class SlackListener:
    _bot: Identity  # Known from `start` on.

    def __init__(
        self,
        platform: SlackPlatform,
        reception: Reception,
        *,
        app_token: str | None = None,
        signing_secret: str | None = None,
    ) -> None:
        if not (app_token or signing_secret):
            cause = "Slack has no way to reach the bot: neither an app token nor a secret is set."
            raise Problem("slack_token", cause, NEW_APP_TOKEN)
        self._platform = platform
        self._api = platform.api
        self._reception = reception
        self._socket = Socket(self._api, app_token, self._on_envelope) if app_token else None
        self._verifier = SignatureVerifier(signing_secret.strip()) if signing_secret else None
        self._listening = False
        self._working: set[asyncio.Task[Any]] = set()
        self._turns = WeakValueDictionary[tuple[str, str], asyncio.Lock]()
        self._app = self._bolt_app()

    @property
    def connected(self) -> bool:
        return self._listening and (self._socket is None or self._socket.connected)

    async def start(self) -> None:
        """Returns once Slack can reach the bot. Raises Problem for a token that Slack refuses."""
        self._bot = bot = await _patiently(self._api.identity)
        if not await self._reception.serves("slack", bot.team):
            log.warning("Slack workspace %s is not in INSIGHTGAP_WORKSPACES.", bot.team)
        if self._socket:
            await _patiently(self._socket.open)
        self._listening = True

    async def stop(self) -> None:
        """Finish and acknowledge what has arrived, then hang up."""
        self._listening = False
        await self._drain()
        if self._socket:
            await self._socket.close()
        await self._drain()

    async def handle(self, request: web.Request) -> web.Response:
        """Events, commands and clicks in HTTP mode."""
        if self._verifier is None:
            return web.Response(status=404, text="SLACK_SIGNING_SECRET is not set.")
        # Bolt would parse the body first, and fail on rubbish before it checks the signature.
        body = await request.read()
        signed_at = request.headers.get("X-Slack-Request-Timestamp")
        if not self._verifier.is_valid(body, signed_at, request.headers.get("X-Slack-Signature")):
            return web.Response(status=401, text="The signature is missing, wrong or stale.")
        if not self._listening:
            return web.Response(status=503, text="Not listening.")
        signed = AsyncBoltRequest(body=body.decode(), headers=dict(request.headers))
        # Slack hangs up after three seconds, and does not repeat a command. So store it regardless.
        answer = await asyncio.shield(self._spawn(self._app.async_dispatch(signed)))
        return await to_aiohttp_response(answer)

    async def _on_envelope(self, link: AsyncBaseSocketModeClient, sent: SocketModeRequest) -> None:
        async def answer() -> None:
            request = AsyncBoltRequest(mode="socket_mode", body=sent.payload)
            if (answer := await self._app.async_dispatch(request)).status == 200:
                shown = json.loads(answer.body) if answer.body else None
                await link.send_socket_mode_response(SocketModeResponse(sent.envelope_id, shown))

        await self._spawn(answer())

    def _bolt_app(self) -> AsyncApp:
        async def authorize() -> AuthorizeResult:
            return AuthorizeResult(enterprise_id=self._bot.enterprise, team_id=self._bot.team)

        quiet = logging.getLogger(f"{__name__}.bolt")
        quiet.setLevel(logging.ERROR)  # Below that, Bolt logs what people wrote.
        app = AsyncApp(
            name="slack-listener",  # Bolt also quietens the logger of this name, so it is not ours.
            logger=quiet,
            # Given a token, Bolt checks it on the first event, and on a failure acknowledges that
            # event without passing it on.
            client=AsyncWebClient(),
            authorize=authorize,
            process_before_response=True,
            request_verification_enabled=False,  # `handle` has done it.
            ignoring_self_events_enabled=False,
        )
        app.event(ANY)(_acknowledging(self._on_event))
        app.command(ANY)(_acknowledging(self._on_command))
        app.block_action(ANY)(_acknowledging(self._on_click))
        app.view_submission(ANY)(_acknowledging(self._on_submission))
        app.message_shortcut(ANY)(_acknowledging(self._on_shortcut))
        return app

    async def _on_event(self, envelope: Json) -> None:
        bot, event = self._bot, envelope["event"]
        deleted: list[str] = []
        match event["type"]:
            case "message" if event.get("user") == bot.user and "thread_ts" not in event:
                pass  # The echo of a post. In a thread it tells a history that there is one.
            case "message" | "app_mention":
                if said := events.said(envelope, bot):
                    await self._hand_in(said)
                deleted = events.deleted_files(event)
                if event["type"] == "message":
                    await self._report_change(events.workspace_of(envelope, bot), event)
            case "member_joined_channel":
                await self._hand_in(events.invited(envelope, bot))
            case "app_home_opened" if event.get("tab") == "home":
                user = event["user"]
                direct = event.get("channel") or await self._platform.direct_channel(user)
                await self._hand_in(events.home_opened(envelope, bot, direct))
            case "channel_id_changed" | "channel_shared":
                await self._hand_in(events.room_changed(envelope, bot))
            case "file_deleted":
                deleted = [event["file_id"]]
        for ref in deleted:
            await self._reception.file_deleted("slack", events.workspace_of(envelope, bot), ref)

    async def _report_change(self, workspace: str, event: Json) -> None:
        channel, message = event["channel"], event.get("message", event)
        ref = event.get("deleted_ts") or message["ts"]
        posted = partial(self._platform.transcript(workspace, channel).posted, message)
        read = None if "deleted_ts" in event else posted
        await self._reception.message_changed("slack", workspace, channel, ref, read)

    async def _on_command(self, command: Json) -> Json | None:
        """Slack shows nothing of a command, so a slow one is answered with the acknowledgement.

        That can be neither edited nor deleted, so it must stay true once the result has come.
        """
        if await self._hand_in(events.typed(command, self._bot)):
            with suppress(Problem):  # The core says what is wrong with it.
                call = parse_line(self._reception.commands, events.line_of(command, self._bot))
                return {"text": f"Received `{call.command.name}`."} if call.command.slow else None
        return None

    async def _on_click(self, click: Json) -> None:
        await self._hand_in(events.pressed(click, self._bot), click)

    async def _on_submission(self, submission: Json) -> None:
        await self._hand_in(events.submitted(submission, self._bot))

    async def _on_shortcut(self, shortcut: Json) -> None:
        await self._hand_in(events.picked(shortcut, self._bot, self._reception.commands))

    async def _hand_in(self, event: Event, click: Json | None = None) -> bool:
        """False if it was turned away."""
        try:
            # Payloads are handled side by side, but one person's must be stored in their order.
            async with self._turns.setdefault((event.channel, event.user), asyncio.Lock()):
                taken = await self._reception.receive(event)
        except Problem as problem:
            if _awaits_an_answer(event):
                self._spawn(self._tell(event, str(problem)))
            return False
        if isinstance(taken, int):
            self._spawn(self._reception.mark(taken))
        elif taken and click:
            self._spawn(self._open(taken, event, click))
        return True

    async def _open(self, form: Form, press: Event, click: Json) -> None:
        view = render_form(form, events.origin_of(press, events.button_of(click)))
        try:
            await self._api.call(
                self._api.web.views_open(trigger_id=click["trigger_id"], view=view)
            )
        except Problem as problem:
            log.warning("A Slack form did not open: %s", problem.cause)
            await self._tell(press, "Slack did not open the form. Press the button again.")

    async def _tell(self, event: Event, words: str) -> None:
        to = Destination(
            workspace=event.workspace,
            channel=event.channel,
            thread=event.thread,
            only_for=event.user,
            ticket=event.ticket,
        )
        try:
            await self._platform.send(
                to, self._platform.render(whisper(words))[0], uuid4().hex[:25]
            )
        except Problem as error:
            log.warning("Could not tell a person on Slack why nothing happened: %s", error)

    def _spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._working.add(task)
        task.add_done_callback(self._working.discard)
        return task

    async def _drain(self) -> None:
        if self._working:
            await asyncio.wait(self._working, timeout=DRAIN_SECONDS)


def _acknowledging(
    take: Callable[[Json], Awaitable[Json | None]],
) -> Callable[..., Awaitable[None]]:
    async def listen(ack: AsyncAck, body: Json) -> None:
        answer = await take(body)
        await ack(dict(answer) if answer else "")

    return listen


def _awaits_an_answer(event: Event) -> bool:
    if isinstance(event.body, Said):
        return event.body.addressed
    return not isinstance(event.body, Notice | HomeOpened)


async def _patiently(attempt: Callable[[], Awaitable[T]]) -> T:
    """A hiccup at Slack should not keep the bot from starting."""
    return await retried(
        attempt, after=Unanswered, pauses_seconds=START_PAUSES_SECONDS, patience_seconds=math.inf
    )


# A Socket Mode connection that is kept open.


async def socket_url(api: Api, app_token: str) -> str:
    try:
        return str((await api.call(api.web.apps_connections_open(app_token=app_token)))["url"])
    except Undeliverable as refused:
        cause = f"Slack does not accept the app token ({refused.reason})."
        raise Problem("slack_token", cause, NEW_APP_TOKEN) from refused


class _Link(SocketModeClient):
    """One connection, which asks to be replaced instead of reconnecting.

    The SDK's own way closes the old socket first, which loses clicks, and after one failed attempt
    it tries the same one-time address for ever.
    """

    worn_out = False

    async def connect_to_new_endpoint(self, force: bool = False) -> None:
        self.worn_out = True

    @property
    def is_open(self) -> bool:
        return self.current_session is not None and not self.current_session.closed

    async def hang_up(self, after_seconds: float = 0) -> None:
        try:
            await asyncio.sleep(after_seconds)
        finally:
            await self.close()  # type: ignore[no-untyped-call]


class Socket:
    def __init__(self, api: Api, app_token: str, answer: Answer) -> None:
        self._api = api
        self._app_token = app_token.strip()
        self._answer = answer
        self._link: _Link | None = None
        self._keeper: asyncio.Task[None] | None = None

    @property
    def connected(self) -> bool:
        # A socket that has stopped answering pings is still open.
        return self._link is not None and self._link.is_open and not self._link.stale

    async def open(self) -> None:
        self._link = await self._connect()
        self._keeper = asyncio.create_task(self._keep_open(self._link))

    async def close(self) -> None:
        if self._keeper:
            self._keeper.cancel()
            with suppress(asyncio.CancelledError):
                await self._keeper
        if self._link:
            await self._link.hang_up()

    async def _keep_open(self, link: _Link) -> None:
        async with asyncio.TaskGroup() as retiring:
            while True:
                await asyncio.sleep(CHECK_SECONDS)
                if link.worn_out or not link.is_open:
                    old, link = link, await self._reconnect()
                    self._link = link
                    retiring.create_task(old.hang_up(HANDOVER_SECONDS))

    async def _reconnect(self) -> _Link:
        pause_seconds = 0.5
        while True:
            try:
                return await self._connect()
            except Throttled as throttled:
                await asyncio.sleep(throttled.retry_after_seconds)
            except Exception as error:
                log.warning("Could not reconnect to Slack: %s", error)
                await asyncio.sleep(pause_seconds)
                pause_seconds = min(pause_seconds * 2, LONGEST_PAUSE_SECONDS)

    async def _connect(self) -> _Link:
        url = await socket_url(self._api, self._app_token)
        web = self._api.web
        link = _Link(self._app_token, web_client=web, ping_interval=PING_SECONDS)
        link.wss_uri, link.proxy = url, proxy_for(url)
        link.socket_mode_request_listeners.append(self._answer)
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                await link.connect()  # type: ignore[no-untyped-call]
        except TimeoutError as error:
            raise Unanswered("Slack", "its socket did not open") from error
        finally:
            if not link.is_open:
                await link.hang_up()
        return link
