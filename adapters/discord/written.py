"""Discord's markup in what people write, undone."""

import re

_REWRITES = (
    (re.compile(r"<@!?(\d+)>"), r"@\1"),
    (re.compile(r"<(@&\d+|#\d+)>"), r"\1"),  # roles and channels
    (re.compile(r"<(https?://[^\s<>]+)>"), r"\1"),  # a link with its preview turned off
    (re.compile(r"<a?(:\w+:)\d+>"), r"\1"),  # a server's own emoji
    (re.compile(r"<(/[\w -]{1,100}):\d+>"), r"\1"),  # a slash command
)


def plain(text: str) -> str:
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    return text.strip()


def without_mentions(text: str, *ids: int) -> str:
    """Drop mentions of these users or roles, with the comma or colon that follows a name."""
    names = "|".join(map(str, ids))
    return re.sub(rf"<@[!&]?(?:{names})>[,:]? ?", "", text)
