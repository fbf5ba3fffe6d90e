"""What `doctor` checks about Slack."""

from adapters.slack.api import Api
from adapters.slack.manifest import SCOPES
from adapters.slack.refusals import NEW_TOKEN, REINSTALL, Refused
from adapters.slack.socket_mode import NEW_APP_TOKEN, socket_url
from core.errors import Problem

_KINDS = {"xoxb": "a bot token", "xapp": "an app-level token", "xoxp": "a user token"}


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
    except Refused as refused:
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
