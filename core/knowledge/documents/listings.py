"""`docs list`, `docs search` and `docs get`."""

import mimetypes
import re
import secrets
from pathlib import PurePosixPath

from core.base.chat.message import (
    Block,
    Bullets,
    File,
    Message,
    Text,
    bold,
    footnote,
    link,
    paragraph,
    text,
)
from core.base.chat.request import Request, Result, answer
from core.base.errors import Problem
from core.base.services import Services
from core.base.store.database import Row
from core.base.text.plain import count, one_line, shorten
from core.knowledge.documents import catalog
from core.knowledge.documents.catalog import Found, Hit, find_readable, last_part
from core.knowledge.documents.links import link_notes, links_of, unread_note
from core.knowledge.provenance import quoting
from core.knowledge.search.quotes import shown

_MOST_LISTED = 30
_NAME_CHARS = 100
_NOT_IN_FILE_NAMES = re.compile(r'[\\/:*?"<>|]')
_HOW_TO_ADD = "Add one with docs add, or share a file with me."


async def list_documents(request: Request, containing: str = "") -> Result:
    listed = await catalog.listing(request.db, request.channel, containing)
    links = await links_of(request.db, request.channel.id)
    gone = await catalog.gone_from(request.db, request.channel)
    notes = [note for row in links for note in (unread_note(row), *link_notes(row)) if note]
    if gone:
        notes.append(f"Deleted or restricted, and not searched: {shorten(', '.join(gone), 500)}.")
    return Result(
        messages=(Message(blocks=_listing(listed, containing)),),
        fields={
            "documents": listed,
            "gone": gone,
            "links": [
                {"url": row["address"], "error": row["error"], "next_sync": row["due_at"]}
                | {name: row[name] for name in ("restricted", "unread", "waiting")}
                for row in links
            ],
        },
        notes=tuple(notes),
    )


async def search_documents(
    services: Services, request: Request, query: str, limit: int = 5
) -> Result:
    found = await catalog.search(services, request.db, request.channel, query, limit)
    quoted = {hit.document.id for hit in found.hits}
    return Result(
        messages=(await quoting(request, Message(blocks=_hits(found)), quoted),),
        fields={
            "hits": list(map(_hit_fields, found.hits)),
            "documents_searched": found.documents_searched,
        },
        notes=found.notes,
    )


async def get_original(services: Services, request: Request, name: str) -> Result:
    db = request.db
    named = await find_readable(db, services.connectors, request.channel, name)
    of_a_wiki = named["edited"] and named["given_name"] != named["url"]
    if named["gone_at"] and of_a_wiki:  # It may have been restricted.
        cause = f"{shorten(named['name'], _NAME_CHARS)} can no longer be read at its source."
        raise Problem("gone", cause, "It comes back by itself if it opens again.")
    key = f"original:{secrets.token_hex(6)}"
    await db.execute(
        "INSERT INTO document_copies VALUES (%s, %s, %s)",
        (named["document_id"], request.channel.id, key),
    )
    query = "SELECT original, media_type FROM documents WHERE id = %s"
    # As text, its bytes would take twice their size.
    (kept,) = await (await db.execute(query, [named["document_id"]], binary=True)).fetchall()
    file = File(_file_name(named["name"], kept["media_type"]), kept["original"])
    lead = paragraph("The original of ", bold(shorten(named["name"], _NAME_CHARS)), ".")
    return answer(
        Message(blocks=(lead,), files=(file,), key=key),
        name=named["name"],
        file=file.name,
        size_bytes=len(file.content),
    )


def _listing(listed: list[Row], containing: str) -> tuple[Block, ...]:
    if not listed and containing:
        return (paragraph(f"No document here has “{shorten(containing, 60)}” in its name."),)
    if not listed:
        return (paragraph(f"This channel has no documents yet. {_HOW_TO_ADD}"),)
    more = len(listed) - _MOST_LISTED
    return (
        paragraph(bold(count(len(listed), "document"))),
        Bullets(tuple(map(_listed_line, listed[:_MOST_LISTED]))),
        *([footnote(f"And {more:,} older. Narrow it down: docs list WORD.")] * (more > 0)),
    )


def _listed_line(listed: Row) -> Text:
    facts = (
        f"added {listed['added']}",
        "synced" if listed["linked"] else "",
        "" if listed["own"] else "shared by another channel",
        f"shared with {', '.join(listed['shared_with'])}" if listed["shared_with"] else "",
        "read with a note" if listed["notes"] else "",
    )
    name = link(shorten(listed["name"], _NAME_CHARS), listed["url"])
    return text(name, " · ", " · ".join(filter(None, facts)))


def _hits(found: Found) -> tuple[Block, ...]:
    if not found.documents_searched:
        return (paragraph(f"This channel has no documents to search yet. {_HOW_TO_ADD}"),)
    searched = count(found.documents_searched, "document")
    if not found.hits:
        return (paragraph(f"I found nothing about that in {searched}."),)
    quotes = (part for hit in found.hits for part in shown(hit.cited, _place(hit)))
    return (*quotes, footnote(f"Searched {searched}."))


def _place(hit: Hit) -> Text:
    edited = f" (edited {hit.document.edited})" if hit.document.edited else ""
    name = link(shorten(hit.document.name, _NAME_CHARS), hit.document.url)
    return text(name, hit.where and f", {hit.where}", edited)


def _hit_fields(hit: Hit) -> dict[str, object]:
    return {
        "source": hit.document.name,
        "where": hit.where,
        "quote": hit.quote,
        "score": round(hit.score, 5),
        "title": hit.document.title,
        "url": hit.document.url,
        "edited": hit.document.edited,
        "other_names": hit.document.other_names,
        "context": hit.text,
    }


def _file_name(name: str, media_type: str) -> str:
    """A page's address or pasted text has no extension, without which the file would not open."""
    bare = _NOT_IN_FILE_NAMES.sub("_", one_line(last_part(name)))[-_NAME_CHARS:].strip(". ")
    if PurePosixPath(bare).suffix[1:].isalnum() and not name.rstrip("/").endswith(f"//{bare}"):
        return bare
    extension = mimetypes.guess_extension(media_type.partition(";")[0].strip())
    return f"{bare or 'document'}{extension or '.txt'}"
