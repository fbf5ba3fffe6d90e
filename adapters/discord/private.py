"""Messages for one person: through the interaction while its token lives, and else in a DM."""

from dataclasses import replace
from datetime import datetime

from adapters.discord import channels
from adapters.discord.api import Api, Json, before_posting
from adapters.discord.refusals import Code, ignoring
from adapters.discord.tickets import EXPIRED, Responder, Ticket
from core.chat.platform import Destination, Part

HOME_MARK = "@"


class PrivateMessages:
    def __init__(self, api: Api) -> None:
        self._api = api

    async def send(self, to: Destination, part: Part, key: str) -> str:
        if to.ticket:
            with ignoring(*EXPIRED):
                return await self._responder(to.ticket).send(part)
        dm = await self._dm(to)
        return await channels.post(self._api, dm, _carried(part, to, dm), key)

    async def find(self, to: Destination, part: Part, key: str, since: datetime) -> str | None:
        if to.ticket:
            with ignoring(*EXPIRED):
                return await self._responder(to.ticket).find(part)
        dm = await self._dm(to)
        return await channels.find(self._api, dm, _carried(part, to, dm), key, since)

    async def edit(self, to: Destination, ref: str, part: Part) -> None:
        if to.ticket:
            with ignoring(*EXPIRED, Code.UNKNOWN_MESSAGE):
                return await self._responder(to.ticket).edit(ref, part)
        dm = await self._dm(to)
        return await channels.edit(self._api, dm, ref, _carried(part, to, dm))

    async def delete(self, to: Destination, ref: str) -> None:
        if to.ticket:
            with ignoring(*EXPIRED, Code.UNKNOWN_MESSAGE):
                await self._responder(to.ticket).delete(ref)
                return
        with ignoring(Code.UNKNOWN_MESSAGE):
            await channels.delete(self._api, await self._dm(to), ref)

    def _responder(self, ticket: str) -> Responder:
        return Responder(self._api, Ticket.read(ticket))

    async def _dm(self, to: Destination) -> str:
        body = {"recipient_id": to.only_for}
        with before_posting():
            dm = await self._api.call("POST", "/users/@me/channels", body, repeatable=True)
        return str(dm["id"])


def button_and_home(custom_id: str) -> tuple[str, int | None]:
    """The core's id for a button and, if it was carried into a DM, the channel it belongs to."""
    button, mark, home = custom_id.rpartition(HOME_MARK)
    return (button, int(home)) if mark and home.isdecimal() else (custom_id, None)


def _carried(part: Part, to: Destination, dm: str) -> Part:
    """A button works only in its own channel, so one that goes into a DM names that channel."""
    if dm == to.channel or not part.payload.get("components"):
        return part

    def marked(button: Json) -> Json:
        return button | {"custom_id": f"{button['custom_id']}{HOME_MARK}{to.channel}"}

    rows = [
        row | {"components": [marked(button) for button in row["components"]]}
        for row in part.payload["components"]
    ]
    return replace(part, payload={**part.payload, "components": rows})
