"""Messages wait here, written in the transaction that caused them, until a sender posts them."""

import hashlib
import json
import secrets
from dataclasses import dataclass, replace
from typing import Final

from psycopg.types.json import Jsonb

from core.base.chat.events import Event, Pressed, Said
from core.base.chat.message import Button, Form, Message, Subject
from core.base.store.database import Connection, Stored, first, storable

_FORM = Stored(Form)

MESSAGE = Stored(Message)
WAKE_SENDERS: Final = "insightgap_outbox"
QUOTING: Final = "quoting:"  # How the key begins of a message that is only ever withdrawn.
PROGRESS: Final = "progress:"  # And of one that is edited often, and quotes nothing.
# What a row keeps of its message once that is sent or given up. A message with no key of its own
# cannot be found again, so words of a document in it would outlive the document.
REMAINS: Final = f"""CASE WHEN key = token OR starts_with(key, '{QUOTING}')
    THEN jsonb_build_object('blocks', '[]'::jsonb, 'subject', message -> 'subject')
    ELSE message - 'files' END"""
_SUBJECT = Stored(Subject)
_WAKE: Final = f"pg_notify('{WAKE_SENDERS}', '')"
_REGISTER: Final = """
    INSERT INTO buttons (id, channel_id, outbox_id, action, arguments, form)
    SELECT button.id, post.channel_id, post.id, action, arguments, form
    FROM post, jsonb_populate_recordset(NULL::buttons, %s) button ON CONFLICT DO NOTHING"""


@dataclass(frozen=True, slots=True, kw_only=True)
class Origin:
    """What a message answers."""

    asker: str | None = None  # A person's key. They hear of it if the message cannot be delivered.
    thread: str | None = None
    message: str | None = None
    ticket: str | None = None
    reply_to: str | None = None  # The message that the request points at.


async def post(
    db: Connection, channel_id: int, message: Message, origin: Origin | None = None
) -> None:
    """If the channel has a message with the same key already, that one is edited instead."""
    origin = origin or Origin()
    token = secrets.token_hex(7)
    new = await first(
        db,
        f"""
        WITH post AS (
            INSERT INTO outbox (channel_id, key, token, message, asker, thread, under, private, ticket)
            VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s)
            ON CONFLICT (channel_id, key) DO NOTHING RETURNING id, channel_id),
        registered AS ({_REGISTER})
        SELECT {_WAKE} FROM post
        """,
        [
            *(channel_id, message.key or token, token, MESSAGE.dump(message), origin.asker),
            None if message.place == "channel" else origin.thread,
            origin.message if message.place == "thread" and not origin.thread else None,
            *(message.place in ("private", "home"), origin.ticket, _buttons(message, token)),
        ],
    )
    if not new:
        await revise(db, channel_id, message.key or token, message)


async def message_to_edit(db: Connection, channel_id: int, key: str) -> Message | None:
    """It stays locked, so that no other edit is lost. None if it was withdrawn or never posted."""
    query = "SELECT message FROM outbox WHERE channel_id = %s AND key = %s FOR NO KEY UPDATE"
    row = await first(db, query, [channel_id, key])
    return MESSAGE.load(row["message"]) if row and row["message"] else None


async def revise(db: Connection, channel_id: int, key: str, message: Message | None) -> None:
    """Edit the message with this key, if there is one. None withdraws it."""
    row = await first(
        db,
        f"""
        UPDATE outbox SET message = %(message)s, version = version + 1, written_at = now(),
            state = CASE WHEN state = 'sent' OR refs <> '{{}}' THEN 'waiting' ELSE state END
        WHERE channel_id = %(channel)s AND key = %(key)s AND message IS DISTINCT FROM %(message)s
        RETURNING id, token, {_WAKE}
        """,
        {"channel": channel_id, "key": key, "message": message and MESSAGE.dump(message)},
    )
    if row and message and message.buttons:
        await db.execute(
            f"WITH post AS (SELECT id, channel_id FROM outbox WHERE id = %s) {_REGISTER}",
            [row["id"], _buttons(message, row["token"])],
        )


async def subject_of(db: Connection, channel_id: int, event: Event) -> Subject | None:
    """What the pressed message is about, or else the one replied to, or else the thread's root."""
    button = event.body.button if isinstance(event.body, Pressed) else None
    reply_to = event.body.reply_to if isinstance(event.body, Said) else None
    if not (button or reply_to or event.thread):
        return None
    row = await first(
        db,
        """
        SELECT message -> 'subject' AS subject FROM (
            SELECT 1 AS nearness, * FROM outbox
            WHERE id = (SELECT outbox_id FROM buttons WHERE id = %(button)s)
            UNION ALL SELECT 2, * FROM outbox WHERE refs @> ARRAY[%(reply_to)s::text]
            UNION ALL SELECT 3, * FROM outbox WHERE refs @> ARRAY[%(thread)s::text]) AS near
        WHERE channel_id = %(channel)s AND message -> 'subject' <> 'null'
        ORDER BY nearness LIMIT 1
        """,
        {"channel": channel_id, "button": button, "reply_to": reply_to, "thread": event.thread},
    )
    return _SUBJECT.load(row["subject"]) if row else None


# A posted button holds only an id. What it means is a row, so it works for as long as that does.


def with_ids(message: Message, token: str) -> Message:
    """A button keeps its id when its message is edited, even if its label changes."""
    by_id = {_id(button, token): button for button in message.buttons}  # Platforms refuse twins.
    return replace(message, buttons=tuple(replace(each, id=key) for key, each in by_id.items()))


def _id(button: Button, token: str) -> str:
    meaning = json.dumps([token, button.action, dict(button.arguments)], sort_keys=True)
    return hashlib.sha256(meaning.encode()).hexdigest()[:24]


def _buttons(message: Message, token: str) -> Jsonb:
    return Jsonb(
        [
            {
                "id": _id(button, token),
                "action": button.action,
                "arguments": storable(dict(button.arguments)),
                "form": button.form and _FORM.dump(button.form).obj,
            }
            for button in reversed(message.buttons)  # Of twins, the last is shown.
        ]
    )


async def find_button(db: Connection, channel_key: str, button_id: str) -> Button | None:
    row = await first(
        db,
        "SELECT action, arguments, form FROM buttons JOIN channels ON channels.id = channel_id"
        " WHERE buttons.id = %s AND channels.key = %s",
        [storable(button_id), channel_key],
    )
    if not row:
        return None
    form = _FORM.load(row["form"]) if row["form"] else None
    return Button(label="", action=row["action"], arguments=row["arguments"], form=form)


async def form_of(db: Connection, channel_key: str, button_id: str) -> Form | None:
    button = await find_button(db, channel_key, button_id)
    return button.form if button else None
