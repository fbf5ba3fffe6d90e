"""Slack's markup, turned back into what the person typed."""

import re

_TAG = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
# Slack styles only whole words, which leaves snake_case and a cron line's stars alone.
_STYLED = re.compile(
    r"```(?P<block>.+?)```|`(?P<code>[^`\n]+)`"
    r"|(?<!\S)(?P<mark>[*_])(?P<words>[^\s*_](?:[^\n*_]*[^\s*_])?)(?P=mark)(?![^\s.,:;!?])",
    re.DOTALL,
)


def mentions(text: str, user: str) -> bool:
    return f"<@{user}>" in text or f"<@{user}|" in text


def unstyled(text: str) -> str:
    """Without bold, italics and code marks, as when a command was pasted from the help."""
    return _STYLED.sub(lambda found: found["block"] or found["code"] or found["words"], text)


def plain(text: str, bot: str, *, prose: bool = False) -> str:
    """A link becomes its address, which a command needs, or in `prose` the words that it shows."""
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    text = re.sub(rf"<@{re.escape(bot)}(?:\|[^<>]*)?>[:,]? *", "", text)
    text = _TAG.sub(lambda tag: _untagged(tag[1], tag[2], prose), text)
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()


def _untagged(target: str, label: str | None, prose: bool) -> str:
    if target.startswith(("@", "#")):
        return target
    if target.startswith("!"):
        return label or "@" + target[1:].rpartition("^")[2]
    # Slack links whatever looks like a host, such as notes.md, by putting http:// before it.
    if label and (prose or target == f"http://{label}" or not target.startswith("http")):
        return label
    return target.removeprefix("mailto:")
