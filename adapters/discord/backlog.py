"""What was written while the bot was away. Discord keeps no events, but channels keep history."""

from datetime import datetime, timedelta

import discord
from discord.utils import snowflake_time, utcnow

LOOK_BACK = timedelta(hours=1)  # An answer to anything older would surprise more than help.
MOST_MESSAGES = 100  # in each channel, which takes one request

Place = discord.TextChannel | discord.VoiceChannel | discord.StageChannel | discord.Thread


def places_with_news(server: discord.Guild) -> list[Place]:
    """Known from the gateway alone, so a quiet server costs no request."""
    since = _since(server)
    threads = (thread for thread in server.threads if thread.parent)
    return [
        place
        for place in (*server.channels, *threads)
        if isinstance(place, Place)
        and snowflake_time(place.last_message_id or 0) > since
        and place.permissions_for(server.me).read_message_history
    ]


async def news_in(place: Place) -> list[discord.Message]:
    """Oldest first. The inbox drops those that it has seen, and an edit is never a request."""
    since = _since(place.guild)
    latest = [message async for message in place.history(limit=MOST_MESSAGES)]
    return [one for one in reversed(latest) if one.created_at > since and not one.edited_at]


def _since(server: discord.Guild) -> datetime:
    earliest = utcnow() - LOOK_BACK
    return max(earliest, server.me.joined_at or earliest)
