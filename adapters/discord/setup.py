"""The link that invites the bot to a server, and what `doctor` finds out about the Discord set-up."""

import base64
import re

from discord import Permissions

from adapters.discord.api import Api, Json, Refused, bad_token, no_content_intent
from core.base.chat.platform import Unanswered
from core.base.errors import Problem
from core.base.text.plain import count, one_line

# The least that the bot works with.
_PERMISSION_BITS = {
    "Add Reactions": 6,
    "View Channel": 10,
    "Send Messages": 11,
    "Embed Links": 14,
    "Attach Files": 15,
    "Read Message History": 16,
    "Create Public Threads": 35,
    "Send Messages in Threads": 38,
}
PERMISSIONS = sum(1 << bit for bit in _PERMISSION_BITS.values())
_ID = re.compile("[0-9]{17,20}")


def invite_link(token_or_application_id: str | None) -> str:
    given = (token_or_application_id or "").strip().removeprefix("Bot ")
    if not given:
        raise Problem(
            "no_token",
            "The invite link names your Discord application, and no token is set.",
            "Create an application at https://discord.com/developers/applications, press Reset"
            " Token under Bot, and put the result in DISCORD_TOKEN.",
        )
    application = given if _ID.fullmatch(given) else _id_in(given)
    return (
        f"https://discord.com/oauth2/authorize?client_id={application}"
        f"&scope=bot+applications.commands&permissions={PERMISSIONS}"
    )


def _id_in(token: str) -> str:
    """A token begins with the bot's id in base64, and the application has the same id."""
    try:
        found = base64.urlsafe_b64decode(token.partition(".")[0] + "==").decode()
    except ValueError:
        found = ""
    if not _ID.fullmatch(found):
        raise Problem(
            "bad_token",
            "DISCORD_TOKEN is not a bot token, which has three parts joined by dots.",
            "Copy it from Bot in the Developer Portal, not from OAuth2.",
        )
    return found


async def check(token: str, api_url: str | None = None, *, message_content: bool = True) -> str:
    """One line on what works, or a Problem that names the fix."""
    api = Api(token, api_url, message_content=message_content)
    try:
        application = await api.get("/applications/@me")
        servers = await api.get("/users/@me/guilds")
        blind = message_content and not await api.reads_content()
    except (Refused, Unanswered) as error:
        if isinstance(error, Refused) and error.status == 401:
            raise bad_token() from error
        raise Problem(
            "unreachable",
            "Discord's API could not be reached.",
            "Check the network, and DISCORD_API_URL if it is set.",
        ) from error
    finally:
        await api.close()
    _check_application(application)
    _check_servers(servers, invite_link(application["id"]))
    found = f"{one_line(application['name'])} is in {count(len(servers), 'server')}."
    return f"{found} It cannot read threads: {no_content_intent()}" if blind else found


def _check_application(application: Json) -> None:
    if application.get("interactions_endpoint_url"):
        raise Problem(
            "interactions_diverted",
            "Discord sends commands and clicks to a web address, not to the bot.",
            "Clear Interactions Endpoint URL under General Information in the Developer Portal.",
        )


def _check_servers(servers: list[Json], link: str) -> None:
    if not servers:
        raise Problem("not_invited", "The bot is in no Discord server.", f"Invite it: {link}")
    for server in servers:
        held = Permissions(int(server["permissions"]))
        missing = [name for name, bit in _PERMISSION_BITS.items() if not held.value >> bit & 1]
        if missing and not held.administrator:
            raise Problem(
                "missing_permission",
                f"In {one_line(server['name'])} the bot lacks {', '.join(missing)}.",
                f"Give that to its role, or invite it again: {link}",
            )
