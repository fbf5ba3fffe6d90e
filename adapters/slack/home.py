"""The Home tab: a message laid out as a view."""

from collections import defaultdict
from itertools import pairwise

from adapters.slack.api import Api, Json
from adapters.slack.render import render
from core.chat.message import Button, Message, footnote
from core.chat.platform import Part

HOME = "home"

_MOST_BLOCKS = 100
_CUT = Message(blocks=(footnote("There is more than fits here."),))


def render_home(message: Message, squeeze: int = 0) -> Part:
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
    if len(blocks) > (most := _MOST_BLOCKS >> squeeze):
        blocks[most - 1 :] = _blocks(_CUT)
    return Part(payload={"type": HOME, "blocks": blocks})


def is_home(part: Part) -> bool:
    return part.payload.get("type") == HOME


async def publish(api: Api, user: str, direct_channel: str, part: Part) -> str:
    """Safe to repeat. A press in a view names no channel, so the view carries the person's DM."""
    view = {**part.payload, "private_metadata": direct_channel}
    await api.call(api.web.views_publish(user_id=user, view=view))
    return HOME


def _blocks(message: Message) -> list[Json]:
    return [block for part in render(message) for block in part.payload.get("blocks", ())]
