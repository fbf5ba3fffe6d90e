"""The link that invites the bot to a server, with the least permissions that it works with."""

import base64
import re

from core.errors import Problem

PERMISSION_BITS = {
    "View Channel": 10,
    "Send Messages": 11,
    "Embed Links": 14,
    "Attach Files": 15,
    "Read Message History": 16,
    "Create Public Threads": 35,
    "Send Messages in Threads": 38,
}
PERMISSIONS = sum(1 << bit for bit in PERMISSION_BITS.values())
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
