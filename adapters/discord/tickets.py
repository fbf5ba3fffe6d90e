"""An interaction's token: the way to answer one person privately, for 15 minutes."""

import asyncio
from dataclasses import dataclass
from typing import Any, Self

from adapters.discord import payloads
from adapters.discord.api import Api, Json, before_posting
from adapters.discord.refusals import Code, ignoring
from core.chat.platform import Part, Unfindable

WEBHOOK = "/webhooks/{webhook_id}/{webhook_token}"
ANSWER = WEBHOOK + "/messages/{message_id}"
ORIGINAL = WEBHOOK + "/messages/@original"
EXPIRED = (Code.UNKNOWN_WEBHOOK, Code.EXPIRED_TOKEN)
SETTLING_SECONDS = (0.0, 0.25)

REPLY, THINKING, SILENT, SUGGESTIONS, FORM = 4, 5, 6, 8, 9  # Discord's types of first response


@dataclass(frozen=True, slots=True)
class Ticket:
    """After a command the "original" response is ours to fill. After a click it is the card."""

    kind: str  # "command" or "click". Tickets are stored with their events.
    application: str
    interaction: str
    token: str

    def __str__(self) -> str:
        return f"{self.kind}:{self.application}:{self.interaction}:{self.token}"

    @classmethod
    def read(cls, stored: str) -> Self:
        return cls(*stored.split(":", 3))


@dataclass(frozen=True, slots=True)
class Responder:
    """Once the token has expired, answers are Refused with one of the EXPIRED codes."""

    api: Api
    ticket: Ticket

    async def respond(self, kind: int, data: Json | None = None) -> None:
        """Give the first response, unless it was given or is overdue. Discord takes just one."""
        with ignoring(Code.ALREADY_ACKNOWLEDGED, Code.UNKNOWN_INTERACTION):
            await self.api.call(
                "POST",
                "/interactions/{webhook_id}/{webhook_token}/callback",
                {"type": kind} | ({"data": data} if data else {}),
                repeatable=True,
                webhook_id=self.ticket.interaction,
                webhook_token=self.ticket.token,
            )

    async def acknowledge(self) -> None:
        if self.ticket.kind == "command":
            await self.respond(THINKING, {"flags": payloads.EPHEMERAL})
        else:
            await self.respond(SILENT)

    async def send(self, part: Part) -> str:
        if _is_loading(await self._original()):
            message = await self._call("PATCH", ORIGINAL, payloads.revision(part), part)
        else:
            message = await self._call("POST", WEBHOOK, payloads.ephemeral(part), part)
        return str(message["id"])

    async def find(self, part: Part) -> str | None:
        original = await self._original()
        if _is_loading(original):
            return None
        if original and payloads.shows(original, part):
            return str(original["id"])
        raise Unfindable("Discord does not list private follow-ups.")

    async def edit(self, ref: str, part: Part) -> None:
        await self._call("PATCH", ANSWER, payloads.revision(part), part, message_id=ref)

    async def delete(self, ref: str) -> None:
        await self._call("DELETE", ANSWER, message_id=ref)

    async def stop_thinking(self) -> None:
        if self.ticket.kind == "command" and _is_loading(await self._original()):
            await self._call("DELETE", ORIGINAL)

    async def _original(self) -> Json | None:
        """A command's own response, if it is still there. Also shows whether the token lives."""
        with before_posting(), ignoring(Code.UNKNOWN_MESSAGE):
            original = await self._acknowledged_original()
            return original if self.ticket.kind == "command" else None
        return None

    async def _acknowledged_original(self) -> Any:
        # The token works only once the interaction is acknowledged. A worker can get here before
        # the listener has done that, or after it died, so the worker does it too.
        for pause in SETTLING_SECONDS:
            with ignoring(Code.UNKNOWN_WEBHOOK):
                return await self._call("GET", ORIGINAL)
            await self.acknowledge()
            await asyncio.sleep(pause)
        return await self._call("GET", ORIGINAL)

    async def _call(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        part: Part | None = None,
        message_id: str = "",
    ) -> Any:
        return await self.api.call(
            method,
            path,
            body,
            files=part.files if part else (),
            webhook_id=self.ticket.application,
            webhook_token=self.ticket.token,
            message_id=message_id,
        )


def _is_loading(original: Json | None) -> bool:
    return bool(original and original.get("flags", 0) & payloads.LOADING)
