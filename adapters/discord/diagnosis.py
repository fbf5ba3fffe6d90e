"""What `doctor` finds out about the Discord set-up."""

from discord import ApplicationFlags, Permissions

from adapters.discord.api import Api, Json
from adapters.discord.manifest import PERMISSION_BITS, invite_link
from adapters.discord.refusals import Refused, bad_token, no_content_intent
from core.chat.platform import NotSent
from core.errors import Problem
from core.text.plain import count, one_line


async def check(token: str, api_url: str | None = None, *, message_content: bool = False) -> str:
    """One line on what works, or a Problem that names the fix."""
    api = Api(token, api_url)
    try:
        application = await api.get("/applications/@me")
        servers = await api.get("/users/@me/guilds")
    except (Refused, NotSent) as error:
        if isinstance(error, Refused) and error.status == 401:
            raise bad_token() from error
        raise Problem(
            "unreachable",
            "Discord's API could not be reached.",
            "Check the network, and DISCORD_API_URL if it is set.",
        ) from error
    finally:
        await api.close()
    _check_application(application, message_content)
    _check_servers(servers, invite_link(application["id"]))
    return f"{one_line(application['name'])} is in {count(len(servers), 'server')}."


def _check_application(application: Json, message_content: bool) -> None:
    if application.get("interactions_endpoint_url"):
        raise Problem(
            "interactions_diverted",
            "Discord sends commands and clicks to a web address, not to the bot.",
            "Clear Interactions Endpoint URL under General Information in the Developer Portal.",
        )
    flags = ApplicationFlags()
    flags.value = application.get("flags", 0)
    granted = flags.gateway_message_content or flags.gateway_message_content_limited
    if message_content and not granted:
        raise no_content_intent()


def _check_servers(servers: list[Json], link: str) -> None:
    if not servers:
        raise Problem("not_invited", "The bot is in no Discord server.", f"Invite it: {link}")
    for server in servers:
        held = Permissions(int(server["permissions"]))
        missing = [name for name, bit in PERMISSION_BITS.items() if not held.value >> bit & 1]
        if missing and not held.administrator:
            raise Problem(
                "missing_permission",
                f"In {one_line(server['name'])} the bot lacks {', '.join(missing)}.",
                f"Give that to its role, or invite it again: {link}",
            )
