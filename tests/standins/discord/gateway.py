"""Discord's gateway: identify, heartbeats, intents and resuming."""

import asyncio
import json
import secrets
import zlib
from contextlib import suppress
from dataclasses import dataclass, field

import zstandard
from aiohttp import WSMsgType, web

GUILDS, GUILD_MESSAGES, DIRECT_MESSAGES, MESSAGE_CONTENT = 1, 1 << 9, 1 << 12, 1 << 15
OTHER_PRIVILEGED = 1 << 1 | 1 << 8
DISPATCH, HEARTBEAT, IDENTIFY, RESUME, INVALID_SESSION, HELLO, HEARTBEAT_ACK = 0, 1, 2, 6, 9, 10, 11


@dataclass(eq=False)
class Session:
    intents: int
    frames: asyncio.Queue | None  # None while no socket is attached
    sent: list = field(default_factory=list)

    def send(self, name, data):
        self.sent.append({"op": DISPATCH, "t": name, "s": len(self.sent) + 1, "d": data})
        if self.frames:
            self.frames.put_nowait(self.sent[-1])


class Gateway:
    """As on Discord, an event is lost unless a session is open or gets resumed."""

    def __init__(self, discord):
        self.identifies = []  # the intents of each
        self.identifies_left = 1000
        self.identifies_reset_seconds = 86_400
        self.resumes = 0
        self.resume_host_retired = False
        self.refuses_with = None  # a close code for every identify
        self._discord = discord
        self._sessions = {}
        self._sockets = set()

    @property
    def connected(self):
        return any(session.frames for session in self._sessions.values())

    def dispatch(self, name, data, intent=0):
        """`data` may be a function of the session's intents."""
        for session in self._sessions.values():
            if session.intents & intent == intent:
                session.send(name, data(session.intents) if callable(data) else data)

    async def drop(self, *, resumable=True):
        for session in self._sessions.values():
            session.frames = None
        if not resumable:
            self._sessions.clear()
        await asyncio.gather(*(socket.close(code=4000) for socket in list(self._sockets)))

    async def serve_resumed(self, request):
        return web.Response(status=503) if self.resume_host_retired else await self.serve(request)

    async def serve(self, request):
        socket = web.WebSocketResponse(timeout=1)
        await socket.prepare(request)
        frames = asyncio.Queue()
        frames.put_nowait({"op": HELLO, "d": {"heartbeat_interval": 41_250}})
        writing = asyncio.create_task(_write(socket, frames, request.query["compress"]))
        self._sockets.add(socket)
        try:
            async for message in socket:
                if message.type is WSMsgType.TEXT and (code := self._read(message.json(), frames)):
                    await socket.close(code=code)
        finally:
            writing.cancel()
            self._sockets.discard(socket)
            for session in self._sessions.values():
                if session.frames is frames:
                    session.frames = None
        return socket

    def _read(self, frame, frames):
        """Gives the code to close with, if any."""
        if frame["op"] == HEARTBEAT:
            return frames.put_nowait({"op": HEARTBEAT_ACK})
        if frame["op"] not in (IDENTIFY, RESUME):
            return 4001
        if frame["d"]["token"] != self._discord.token:
            return 4004
        return (self._identify if frame["op"] == IDENTIFY else self._resume)(frame["d"], frames)

    def _identify(self, data, frames):
        discord, intents = self._discord, data["intents"]
        self.identifies.append(intents)
        self.identifies_left -= 1
        if self.refuses_with:
            return self.refuses_with
        if intents & OTHER_PRIVILEGED or (intents & MESSAGE_CONTENT and not discord.content_intent):
            return 4014
        self._sessions = {id: one for id, one in self._sessions.items() if one.frames}
        id = secrets.token_hex(8)
        session = self._sessions[id] = Session(intents, frames)
        ready = {
            "user": discord.bot.json(),
            "application": {"id": discord.bot.id, "flags": 0},
            "guilds": [{"id": server.id, "unavailable": True} for server in discord.joined],
            "session_id": id,
            "resume_gateway_url": f"{discord.gateway_url}/resume",
        }
        session.send("READY", ready)
        for server in discord.joined:
            session.send("GUILD_CREATE", server.gateway_json() | {"unavailable": False})
        return None

    def _resume(self, data, frames):
        if not (session := self._sessions.get(data["session_id"])):
            frames.put_nowait({"op": INVALID_SESSION, "d": False})
            return
        self.resumes += 1
        session.frames = frames
        for missed in session.sent[data["seq"] :]:
            frames.put_nowait(missed)
        session.send("RESUMED", {})


async def _write(socket, frames, compression):
    """One compressed stream for the whole connection, flushed after each frame."""
    stream, flush = {
        "zlib-stream": (zlib.compressobj(), zlib.Z_SYNC_FLUSH),
        "zstd-stream": (
            zstandard.ZstdCompressor().compressobj(),
            zstandard.COMPRESSOBJ_FLUSH_BLOCK,
        ),
    }[compression]
    with suppress(ConnectionError):
        while True:
            frame = json.dumps(await frames.get()).encode()
            await socket.send_bytes(stream.compress(frame) + stream.flush(flush))
