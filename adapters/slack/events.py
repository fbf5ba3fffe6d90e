"""Slack's payloads, read as the core's events."""

import json
import re
from collections.abc import Sequence
from functools import partial

from adapters.slack.api import Identity, Json
from adapters.slack.directory import SLACKBOT, is_direct
from adapters.slack.files import attachment_of
from adapters.slack.render import read_form
from core.base.chat.commands import Command
from core.base.chat.events import (
    Attachment,
    Called,
    Event,
    HomeOpened,
    Invited,
    Pressed,
    RoomChanged,
    Said,
    Typed,
)

_TAG = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")
_CALLS_SOMEONE = re.compile(r"<(?:@|!(?!date))")
# Slack styles only whole words, which leaves snake_case and a cron line's stars alone.
_STYLED = re.compile(
    r"```(?P<block>.+?)```|`(?P<code>[^`\n]+)`"
    r"|(?<!\S)(?P<mark>[*_])(?P<words>[^\s*_](?:[^\n*_]*[^\s*_])?)(?P=mark)(?![^\s.,:;!?])",
    re.DOTALL,
)

_event = partial(Event, platform="slack")
WRITTEN_BY_PEOPLE = (None, "file_share", "thread_broadcast", "me_message")


def workspace_of(envelope: Json, bot: Identity) -> str:
    """In a Slack Connect channel `team_id` may be the other side's, so the installation decides."""
    teams = [grant.get("team_id") for grant in envelope.get("authorizations", ())]
    if bot.team in teams or envelope.get("is_ext_shared_channel"):
        return bot.team
    if bot.enterprise and envelope.get("enterprise_id") == bot.enterprise:
        return bot.team
    return str(envelope.get("team_id") or bot.team)


def said(envelope: Json, bot: Identity) -> Event | None:
    """Reads `message` and `app_mention` alike, so that it does not matter which comes first."""
    message = envelope["event"]
    if not _is_new_from_a_person(message, bot) or _lacks_its_files(message):
        return None
    text, channel = message.get("text") or "", message["channel"]
    addressed = is_direct(channel) or mentions(text, bot.user)
    to_others = not addressed and bool(_CALLS_SOMEONE.search(text))
    return _event(
        key=f"message:{channel}:{message['ts']}",
        workspace=workspace_of(envelope, bot),
        channel=channel,
        user=message["user"],
        body=Said(plain(unstyled(text), bot.user), addressed, to_others=to_others),
        thread=thread_of(message["ts"], message.get("thread_ts")),
        message=message["ts"],
        attachments=_attachments(message),
    )


def deleted_files(message: Json) -> list[str]:
    """A deleted message that has replies is reported as changed, into an empty placeholder."""
    kept = {file.ref for file in _attachments(message.get("message", {}))}
    before = _attachments(message.get("previous_message") or {})
    return [file.ref for file in before if file.ref not in kept]


def invited(envelope: Json, bot: Identity) -> Event:
    joined = envelope["event"]
    if joined["user"] != bot.user:
        return room_changed(envelope, bot)  # It may be a guest.
    return _event(
        key=f"invited:{joined['channel']}:{joined.get('event_ts') or envelope['event_id']}",
        workspace=workspace_of(envelope, bot),
        channel=joined["channel"],
        user=joined.get("inviter") or bot.user,
        body=Invited(),
    )


def room_changed(envelope: Json, bot: Identity) -> Event:
    change = envelope["event"]
    return _event(
        key=f"room:{envelope['event_id']}",
        workspace=workspace_of(envelope, bot),
        channel=change.get("old_channel_id") or change["channel"],
        user="",
        body=RoomChanged(change.get("new_channel_id")),
    )


def home_opened(envelope: Json, bot: Identity, direct_channel: str) -> Event:
    return _event(
        key=f"home:{envelope['event_id']}",
        workspace=workspace_of(envelope, bot),
        channel=direct_channel,
        user=envelope["event"]["user"],
        body=HomeOpened(),
    )


def typed(command: Json, bot: Identity) -> Event:
    return _event(
        key=f"command:{command['trigger_id']}",
        workspace=workspace_of(command, bot),
        channel=command["channel_id"],
        user=command["user_id"],
        body=Typed(line_of(command, bot)),
        ticket=command.get("response_url"),
    )


def line_of(command: Json, bot: Identity) -> str:
    return plain(command.get("text", ""), bot.user)


def button_of(click: Json) -> str:
    """A menu's entries are buttons too."""
    action = click["actions"][0]
    return str(
        action["selected_option"]["value"] if "selected_option" in action else action["action_id"]
    )


def pressed(click: Json, bot: Identity) -> Event:
    action, container, user = click["actions"][0], click["container"], click["user"]["id"]
    ts = container.get("message_ts", "")  # A press on the Home tab has no message and no channel.
    root = container.get("thread_ts") or click.get("message", {}).get("thread_ts")
    return _event(
        key=f"press:{user}:{button_of(click)}:{action['action_ts']}",
        workspace=bot.team,
        channel=container.get("channel_id") or click["view"]["private_metadata"],
        user=user,
        body=Pressed(button_of(click)),
        thread=thread_of(ts, root),
        # No thread can start under a message that only one person sees.
        message=None if container.get("is_ephemeral") else ts or None,
        ticket=click.get("response_url"),
    )


def origin_of(press: Event, button: str) -> str:
    """A submission does not say where its form was opened, so the form carries that along."""
    where = {name: getattr(press, name) for name in ("channel", "thread", "message", "ticket")}
    return json.dumps({"button": button, **where})


def submitted(submission: Json, bot: Identity) -> Event:
    view = submission["view"]
    origin = json.loads(view["private_metadata"])
    return _event(
        key=f"form:{view['id']}",
        workspace=bot.team,
        user=submission["user"]["id"],
        body=Pressed(origin.pop("button"), read_form(view)),
        **origin,
    )


def picked(shortcut: Json, bot: Identity, commands: Sequence[Command]) -> Event:
    name, message = shortcut["callback_id"], shortcut["message"]
    text = plain(unstyled(words_of(message)), bot.user, prose=True)
    # A shortcut left over from an older manifest goes in too, and the core says it is unknown.
    first = [p.name for command in commands if command.name == name for p in command.parameters[:1]]
    return _event(
        key=f"shortcut:{shortcut['trigger_id']}",
        workspace=bot.team,
        channel=shortcut["channel"]["id"],
        user=shortcut["user"]["id"],
        body=Called(name, dict.fromkeys(first, text) if text else {}),
        thread=thread_of(message["ts"], message.get("thread_ts")),
        message=message["ts"],
        attachments=_attachments(message),
        ticket=shortcut.get("response_url"),
    )


def _is_new_from_a_person(message: Json, bot: Identity) -> bool:
    return (
        message.get("subtype") in WRITTEN_BY_PEOPLE
        and message.get("user") not in (None, bot.user, SLACKBOT)
        and not message.get("bot_id")
        and not message.get("edited")  # Editing a mention sends app_mention again.
    )


def _lacks_its_files(message: Json) -> bool:
    """An app_mention may only hint at its files. Its twin, the `message` event, has them."""
    if message["type"] != "app_mention" or message.get("files"):
        return False
    hinted = "upload" in message or message.get("subtype") == "file_share"
    return hinted or _names_a_file(message.get("blocks") or ())


def _names_a_file(elements: Sequence[Json]) -> bool:
    return any("file_id" in one or _names_a_file(one.get("elements", ())) for one in elements)


def thread_of(ts: str, root: str | None) -> str | None:
    """Once it has replies, a top-level message names itself as its root."""
    return root if root and root != ts else None


def _attachments(message: Json) -> tuple[Attachment, ...]:
    files = message.get("files") or ()
    return tuple(attachment_of(file) for file in files if file.get("mode") != "tombstone")


def words_of(message: Json) -> str:
    """A forwarded message has no text of its own."""
    forwarded = (quoted.get("text", "") for quoted in message.get("attachments") or ())
    return message.get("text") or "\n".join(forwarded)


# Slack's markup, turned back into what the person typed.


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
