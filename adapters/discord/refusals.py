"""What Discord's error codes mean, and what a person can do about them."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

from core.chat.platform import TooLong, Undeliverable
from core.errors import Problem


class Code(IntEnum):
    UNKNOWN_CHANNEL = 10003
    UNKNOWN_SERVER = 10004
    UNKNOWN_MEMBER = 10007
    UNKNOWN_MESSAGE = 10008
    UNKNOWN_USER = 10013
    UNKNOWN_WEBHOOK = 10015
    UNKNOWN_INTERACTION = 10062
    FILE_TOO_LARGE = 40005
    ALREADY_ACKNOWLEDGED = 40060
    TAG_REQUIRED = 40067
    NO_ACCESS = 50001
    BOT_BLOCKED = 50007
    NO_PERMISSION = 50013
    EXPIRED_TOKEN = 50027
    INVALID_BODY = 50035
    THREAD_ARCHIVED = 50083
    DMS_OFF = 50278  # Discord words it as "no mutual guilds".
    NO_HISTORY = 160002
    THREAD_EXISTS = 160004
    THREAD_LOCKED = 160005


class Refused(Exception):
    """Discord answered with a status from 400 to 499, so the call had no effect."""

    def __init__(self, status: int, body: Mapping[str, Any]) -> None:
        self.status = status
        self.code: int = body.get("code", 0)
        self.details = json.dumps(body.get("errors", {}))
        super().__init__(f"{status}, code {self.code}: {body.get('message', '')} {self.details}")


def bad_token() -> Problem:
    return Problem(
        "bad_token",
        "Discord does not accept the bot's token.",
        "In the Developer Portal open Bot, press Reset Token, and put the result in DISCORD_TOKEN.",
    )


def no_content_intent() -> Problem:
    return Problem(
        "missing_intent",
        "Discord does not let this bot read messages that do not mention it.",
        "Turn on Message Content Intent under Bot in the Developer Portal,"
        " or unset INSIGHTGAP_DISCORD_MESSAGE_CONTENT.",
    )


_DMS_CLOSED = ("The person takes no direct messages from the bot.", "Use a slash command instead.")
_LOCKED = ("The thread is locked.", "Ask a moderator to unlock it, or ask in the channel.")
_NO_PERMISSION = (
    "The bot lacks a permission in the channel.",
    "Ask an admin to give its role Send Messages, Send Messages in Threads, Embed Links,"
    " Attach Files and Read Message History there.",
)
_WORDING: Mapping[int, tuple[str, str]] = {
    Code.UNKNOWN_CHANNEL: ("The channel or thread was deleted.", "Ask again in another one."),
    Code.UNKNOWN_SERVER: ("The bot is no longer in that server.", "Ask an admin to invite it."),
    Code.UNKNOWN_MESSAGE: ("The message was deleted.", "Ask again in the channel."),
    Code.FILE_TOO_LARGE: ("The file is larger than this server allows.", "Ask for a smaller one."),
    Code.TAG_REQUIRED: (
        "This forum requires a tag on every post.",
        "Ask an admin to make tags optional, or use a text channel.",
    ),
    Code.NO_ACCESS: (
        "The bot cannot see the channel.",
        "Ask an admin to give its role View Channel there.",
    ),
    Code.NO_PERMISSION: _NO_PERMISSION,
    Code.NO_HISTORY: _NO_PERMISSION,
    Code.BOT_BLOCKED: _DMS_CLOSED,
    Code.DMS_OFF: _DMS_CLOSED,
    Code.THREAD_ARCHIVED: _LOCKED,
    Code.THREAD_LOCKED: _LOCKED,
}
_OUT_OF_REACH = (Code.UNKNOWN_CHANNEL, Code.UNKNOWN_SERVER, Code.NO_ACCESS)
_OVERSIZED = re.compile("MAX_LENGTH|SIZE_EXCEEDED")


@contextmanager
def explained(*, about_channel: bool) -> Iterator[None]:
    """Turn a refusal into the core's terms. One about a thread or a DM closes no channel."""
    try:
        yield
    except Refused as refusal:
        if refusal.code == Code.INVALID_BODY and _OVERSIZED.search(refusal.details):
            raise TooLong(str(refusal)) from refusal
        closed = about_channel and refusal.code in _OUT_OF_REACH
        raise Undeliverable(*_wording(refusal), channel_closed=closed) from refusal


@contextmanager
def ignoring(*codes: Code) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        if refusal.code not in codes:
            raise


def _wording(refusal: Refused) -> tuple[str, str]:
    if refusal.status == 401:
        return bad_token().cause, bad_token().remedy
    unforeseen = (
        f"Discord refused the request (status {refusal.status}, code {refusal.code}).",
        "Tell whoever runs the bot.",
    )
    return _WORDING.get(Code.FILE_TOO_LARGE if refusal.status == 413 else refusal.code, unforeseen)
