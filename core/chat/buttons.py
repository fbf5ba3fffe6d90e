"""A posted button holds only an id. What it means is a row, so it works for as long as that does."""

import hashlib
import json
from dataclasses import replace

from psycopg.types.json import Jsonb

from core.chat.message import Button, Form, Message
from core.store.database import Connection, Row, first
from core.store.stored import Stored, storable

_FORM = Stored(Form)


def with_ids(message: Message, token: str) -> Message:
    """A button keeps its id when its message is edited, even if its label changes."""
    by_id = {_id(button, token): button for button in message.buttons}  # Platforms refuse twins.
    return replace(message, buttons=tuple(replace(each, id=key) for key, each in by_id.items()))


def _id(button: Button, token: str) -> str:
    meaning = json.dumps([token, button.action, dict(button.arguments)], sort_keys=True)
    return hashlib.sha256(meaning.encode()).hexdigest()[:24]


async def register(db: Connection, post: Row, message: Message) -> None:
    await db.cursor().executemany(
        "INSERT INTO buttons (id, channel_id, outbox_id, action, arguments, form)"
        " VALUES (%s, %s, %s, %s, %s, %s) ON CONFLICT DO NOTHING",
        [
            (
                *(button.id, post["channel_id"], post["id"], button.action),
                Jsonb(storable(dict(button.arguments))),
                button.form and _FORM.dump(button.form),
            )
            for button in with_ids(message, post["token"]).buttons
        ],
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
