"""A slack-bolt app that only acknowledges, for comparison. Takes the bot's environment."""

import asyncio
import os

from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_sdk.web.async_client import AsyncWebClient


async def authorize(team_id):
    return AuthorizeResult(enterprise_id=None, team_id=team_id)


async def acknowledge(ack):
    await ack()


async def main():
    client = AsyncWebClient(os.environ.pop("SLACK_BOT_TOKEN"), os.environ["SLACK_API_URL"])
    app = AsyncApp(client=client, authorize=authorize)
    app.command("/insightgap")(acknowledge)
    await AsyncSocketModeHandler(app, os.environ["SLACK_APP_TOKEN"]).start_async()


if __name__ == "__main__":
    asyncio.run(main())
