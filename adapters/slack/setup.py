"""The app manifest, which tells Slack all about the bot, and what `doctor` checks about Slack."""

from collections.abc import Sequence
from typing import Any

from adapters.slack.api import NEW_TOKEN, REINSTALL, Api
from adapters.slack.listener import NEW_APP_TOKEN, socket_url
from core.base.chat.commands import Command
from core.base.chat.platform import Undeliverable
from core.base.errors import Problem

SCOPES = (
    "app_mentions:read",
    "channels:history",
    "channels:read",
    "chat:write",
    "commands",
    "files:read",
    "files:write",
    "groups:history",
    "groups:read",
    "im:history",
    "im:read",
    "im:write",
    "mpim:history",
    "mpim:read",
    "reactions:write",
    "usergroups:read",
    "users:read",
)
EVENTS = (
    "app_home_opened",
    "app_mention",
    "channel_id_changed",
    "channel_shared",
    "file_deleted",
    "member_joined_channel",
    "message.channels",
    "message.groups",
    "message.im",
    "message.mpim",
)

_KINDS = {"xoxb": "a bot token", "xapp": "an app-level token", "xoxp": "a user token"}


def manifest(commands: Sequence[Command], *, request_url: str | None = None) -> dict[str, Any]:
    """For Socket Mode, or with `request_url`, the public address of /slack/events, for HTTP."""
    address = {"request_url": request_url} if request_url else {}
    return {
        "display_information": {
            "name": "insightgap",
            "description": "Finds what your team does not know yet, and proves it.",
        },
        "features": _features(commands, request_url),
        "oauth_config": {"scopes": {"bot": list(SCOPES)}},
        "settings": {
            "event_subscriptions": {**address, "bot_events": list(EVENTS)},
            "interactivity": {**address, "is_enabled": True},
            "socket_mode_enabled": not request_url,
            "org_deploy_enabled": False,
            "token_rotation_enabled": False,
        },
    }


def _features(commands: Sequence[Command], request_url: str | None) -> dict[str, Any]:
    slash_command = {
        "command": "/insightgap",
        "description": "Digests, sources and answers from your documents",
        "usage_hint": "help",
        "should_escape": True,  # People and channels then arrive as ids.
        **({"url": request_url} if request_url else {}),
    }
    shortcuts = [_shortcut(command) for command in commands if command.shortcut]
    return {
        "bot_user": {"display_name": "insightgap", "always_online": True},
        "app_home": {
            "home_tab_enabled": True,
            "messages_tab_enabled": True,
            "messages_tab_read_only_enabled": False,
        },
        "slash_commands": [slash_command],
        **({"shortcuts": shortcuts} if shortcuts else {}),  # Slack refuses an empty list.
    }


def _shortcut(command: Command) -> dict[str, str | None]:
    return {
        "type": "message",
        "name": command.shortcut,
        "callback_id": command.name,
        "description": command.help,
    }


async def check(bot_token: str, app_token: str | None = None, api_url: str | None = None) -> str:
    """One line on what works, or a Problem that names the fix."""
    _check_kind("SLACK_BOT_TOKEN", bot_token, "xoxb", NEW_TOKEN)
    if app_token:
        _check_kind("SLACK_APP_TOKEN", app_token, "xapp", NEW_APP_TOKEN)
    api = Api(bot_token, api_url)
    try:
        bot = await api.identity()
        if app_token:
            await socket_url(api, app_token.strip())
    except Undeliverable as refused:
        raise Problem("slack_token", refused.cause, refused.remedy) from refused
    finally:
        await api.close()
    found = f"@{bot.user_name} in {bot.team_name} ({bot.team})"
    mode = "Socket Mode" if app_token else "HTTP"
    if bot.scopes is None:
        return f"{found}, over {mode}; Slack did not list the scopes"
    if missing := ", ".join(scope for scope in SCOPES if scope not in bot.scopes):
        raise Problem("slack_scopes", f"The Slack app lacks these scopes: {missing}.", REINSTALL)
    return f"{found}, over {mode}, with every scope it needs"


def _check_kind(setting: str, token: str, prefix: str, remedy: str) -> None:
    given = token.strip().partition("-")[0]
    if given != prefix:
        kind = _KINDS.get(given, "something else")
        raise Problem("slack_token", f"{setting} needs {_KINDS[prefix]}, but holds {kind}.", remedy)
