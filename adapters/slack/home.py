"""The Home tab: a message laid out as a view, and which channels a person is in."""

from collections import defaultdict
from itertools import pairwise

from adapters.slack.api import Api, Json
from adapters.slack.render import render
from core.chat.message import Button, Message, footnote
from core.chat.platform import Part

HOME = "home"

_MOST_BLOCKS = 100
_CUT = Message(blocks=(footnote("There is more than fits here."),))


def render_home(message: Message) -> Part:
    end = len(message.blocks)
    under = defaultdict[int, list[Button]](list)
    for button in message.buttons:
        under[button.after or end].append(button)
    blocks = [
        block
        for start, stop in pairwise(sorted({0, *under, end}))
        for block in _blocks(
            Message(blocks=message.blocks[start:stop], buttons=tuple(under[stop]), place="private")
        )
    ]
    if len(blocks) > _MOST_BLOCKS:
        blocks[_MOST_BLOCKS - 1 :] = _blocks(_CUT)
    return Part(payload={"type": HOME, "blocks": blocks})


def is_home(part: Part) -> bool:
    return part.payload.get("type") == HOME


async def publish(api: Api, user: str, direct_channel: str, part: Part) -> str:
    """Safe to repeat. A press in a view names no channel, so the view carries the person's DM."""
    view = {**part.payload, "private_metadata": direct_channel}
    await api.call(api.web.views_publish(user_id=user, view=view))
    return HOME


async def direct_channel(api: Api, user: str) -> str:
    return str((await api.call(api.web.conversations_open(users=user)))["channel"]["id"])


async def channels_of(api: Api, user: str) -> set[str]:
    """Of the private ones, Slack names those that the bot is in too."""
    found: set[str] = set()
    cursor = None
    while cursor != "":
        page = await api.call(
            api.web.users_conversations(
                user=user,
                types="public_channel,private_channel,mpim,im",
                exclude_archived=True,
                limit=999,
                cursor=cursor,
            )
        )
        found.update(channel["id"] for channel in page["channels"])
        cursor = (page.get("response_metadata") or {}).get("next_cursor") or ""
    return found


def _blocks(message: Message) -> list[Json]:
    return [block for part in render(message) for block in part.payload.get("blocks", ())]
