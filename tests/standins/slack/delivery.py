"""How Slack reaches the bot: over a socket or by signed HTTP, and again when it hears nothing."""

import asyncio
import hashlib
import hmac
import json
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlencode

import aiohttp
from aiohttp import web


@dataclass(eq=False)
class Envelope:
    kind: str  # events_api, slash_commands or interactive
    payload: dict
    attempts: int = 0
    answer: dict | None = None  # What came with the acknowledgement.
    ack_seconds: list[float] = field(default_factory=list)

    @property
    def acked(self):
        return bool(self.ack_seconds)


def signed(body, secret, at=None):
    at = str(int(time.time() if at is None else at))
    digest = hmac.new(secret.encode(), f"v0:{at}:{body}".encode(), hashlib.sha256).hexdigest()
    return {"X-Slack-Request-Timestamp": at, "X-Slack-Signature": f"v0={digest}"}


class Courier:
    def __init__(self, signing_secret):
        self.signing_secret = signing_secret
        self.request_url = None  # Set it, and delivery is by HTTP.
        self.deadline_seconds = 3
        self.retry_pauses_seconds = (0, 1, 5)  # Slack's own are 0, 60 and 300.
        self.envelopes = []
        self.sockets = []
        self.connections = 0
        self.answers_ping = lambda data: True
        self._links = set()
        self._waiting = {}
        self._retries = set()
        self._http = aiohttp.ClientSession()

    @property
    def ack_seconds(self):
        return [seconds for envelope in self.envelopes for seconds in envelope.ack_seconds]

    async def deliver(self, kind, payload):
        """Returns after the first attempt. Only events are tried again."""
        envelope = Envelope(kind, payload)
        self.envelopes.append(envelope)
        if not await self.attempt(envelope) and kind == "events_api":
            self._retries.add(asyncio.create_task(self._retry(envelope)))
        return envelope

    async def settle(self):
        """Wait until every event is acknowledged or given up."""
        await asyncio.gather(*self._retries)

    async def attempt(self, envelope):
        retry, started = envelope.attempts, time.monotonic()
        envelope.attempts += 1
        send = self._by_http if self.request_url else self._by_socket
        with suppress(TimeoutError, ConnectionError, aiohttp.ClientError):
            async with asyncio.timeout(self.deadline_seconds):
                if await send(envelope, retry):
                    envelope.ack_seconds.append(time.monotonic() - started)
                    return True
        return False

    async def _retry(self, envelope):
        for pause in self.retry_pauses_seconds:
            await asyncio.sleep(pause)
            if await self.attempt(envelope):
                return

    async def _by_http(self, envelope, retry):
        body, content_type = json.dumps(envelope.payload), "application/json"
        if envelope.kind != "events_api":
            form = {"payload": body} if envelope.kind == "interactive" else envelope.payload
            body, content_type = urlencode(form), "application/x-www-form-urlencoded"
        headers = {"Content-Type": content_type, **signed(body, self.signing_secret)}
        if retry:
            headers |= {"X-Slack-Retry-Num": str(retry), "X-Slack-Retry-Reason": "http_timeout"}
        async with self._http.post(self.request_url, data=body, headers=headers) as reply:
            if reply.content_type == "application/json":
                envelope.answer = await reply.json()
            return reply.status == 200

    async def _by_socket(self, envelope, retry):
        if not self.sockets:
            return False
        name = str(uuid.uuid4())
        frame = {"type": envelope.kind, "envelope_id": name, "payload": envelope.payload}
        self._waiting[name] = acked = asyncio.Future()
        try:
            await self.sockets[-1].send_json({**frame, "retry_attempt": retry})
            envelope.answer = (await acked).get("payload")
            return True
        finally:
            del self._waiting[name]

    def new_link(self):
        self._links.add(link := uuid.uuid4().hex)
        return link

    def use_link(self, link):
        """A socket's address works once."""
        known = link in self._links
        self._links.discard(link)
        return known and len(self.sockets) < 10

    async def serve_socket(self, request):
        socket = web.WebSocketResponse(timeout=0.5, autoping=False)
        self.sockets.append(socket)
        try:
            await socket.prepare(request)
            self.connections += 1
            await socket.send_json({"type": "hello", "num_connections": len(self.sockets)})
            async for frame in socket:
                if frame.type is aiohttp.WSMsgType.TEXT:
                    acked = self._waiting.get(frame.json()["envelope_id"])
                    if acked and not acked.done():
                        acked.set_result(frame.json())
                elif frame.type is aiohttp.WSMsgType.PING and self.answers_ping(frame.data):
                    await socket.pong(frame.data)
        finally:
            self.sockets.remove(socket)
        return socket

    async def refresh_sockets(self):
        """As Slack does every few hours."""
        for socket in list(self.sockets):
            await socket.send_json({"type": "disconnect", "reason": "refresh_requested"})

    async def close_sockets(self):
        for socket in list(self.sockets):
            await socket.close()

    async def close(self):
        for retry in self._retries:
            retry.cancel()
        await asyncio.gather(*self._retries, return_exceptions=True)
        await self.close_sockets()
        await self._http.close()
