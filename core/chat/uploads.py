"""Files that come with an event. Their links expire, so they are fetched before any slow work."""

from collections.abc import Sequence

from core.chat.events import Attachment
from core.chat.platform import Platform
from core.chat.request import Upload
from core.errors import Problem
from core.store.database import Connection, Database, Row, rows
from core.text.plain import one_line

MAX_FILES = 10
MAX_FILE_BYTES = 50_000_000


async def fetch_uploads(
    database: Database, platform: Platform, event_id: int, attachments: Sequence[Attachment]
) -> None:
    for position, attachment in enumerate(attachments):
        content, problem = b"", None
        try:
            _check_limits(position, attachment)
            content = await platform.download(attachment, MAX_FILE_BYTES)
        except Problem as error:
            problem = [error.code, error.cause, error.remedy]
        async with database.connection() as db:
            await db.execute(
                "INSERT INTO uploads VALUES (%s, %s, %s, %s, %b, %s) ON CONFLICT DO NOTHING",
                [event_id, position, one_line(attachment.name), attachment.ref, content, problem],
            )


def _check_limits(position: int, attachment: Attachment) -> None:
    if position >= MAX_FILES:
        cause = f"One message may bring at most {MAX_FILES} files."
        raise Problem("too_many", cause, "Send the rest in another message, or as a ZIP file.")
    if attachment.size_bytes > MAX_FILE_BYTES:
        cause = f"The file is over the limit of {MAX_FILE_BYTES // 1_000_000} MB."
        raise Problem("too_large", cause, "Split it, or export it without its pictures.")


async def uploads_of(db: Connection, event_id: int) -> tuple[Upload, ...]:
    query = "SELECT position, name, ref, problem FROM uploads WHERE inbox_id = %s ORDER BY position"
    return tuple([await _upload(db, event_id, row) for row in await rows(db, query, [event_id])])


async def _upload(db: Connection, event_id: int, row: Row) -> Upload:
    # One at a time and in binary: as text, all at once, they would take three times their size.
    query = "SELECT content FROM uploads WHERE inbox_id = %s AND position = %s"
    stored = await (await db.execute(query, [event_id, row["position"]], binary=True)).fetchone()
    return Upload(
        name=row["name"],
        ref=row["ref"],
        content=stored["content"] if stored else b"",
        problem=Problem(*row["problem"]) if row["problem"] else None,
    )
