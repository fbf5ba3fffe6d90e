"""A document's page at its source, where the bot can write: finding it, and placing new words."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from core.base.errors import Problem
from core.base.outside.connectors import Writable
from core.base.outside.documents import Block, Original
from core.base.services import Services
from core.base.store.database import Row, rows
from core.base.store.jobs import Jobs
from core.base.text.plain import one_line
from core.knowledge.documents.indexing import start_filling
from core.knowledge.documents.intake import Intake
from core.knowledge.documents.markup import removals, rewordings
from core.knowledge.documents.sync import Sync, connector_of
from core.knowledge.search.passages import spans_of

DELETED = "(deleted)"  # In place of a line's new words.


@dataclass(frozen=True, slots=True)
class WritablePage:
    connector: Writable
    link: Row
    id: str


async def writable_page(services: Services, channel_id: int, url: str) -> WritablePage | None:
    """Only an admin's link may use the operator's credential, and only in its own channel."""
    async with services.database.connection() as db:
        links = await rows(
            db,
            "SELECT links.*, given_name FROM document_names JOIN links ON links.id = link_id"
            " WHERE links.channel_id = %s AND url = %s AND by_admin AND gone_at IS NULL"
            " AND strpos(given_name, '#') = 0 ORDER BY links.id",
            [channel_id, url],
        )
    for link in links:
        if isinstance(connector := connector_of(services, link), Writable):
            return WritablePage(connector, link, link["given_name"])
    return None


async def sync_page(services: Services, jobs: Jobs, page: WritablePage) -> None:
    """By itself, since a listing is slow, and may take minutes to show a new version."""
    channel_id = page.link["channel_id"]
    async with services.database.connection() as db:
        intake = Intake(services.documents, db, channel_id, page.link["author"])
        await Sync(services, intake, page.link, takes_over=False).read_alone(page.id)
        async with db.transaction():
            await start_filling(services, db, jobs, channel_id)


def fingerprint(read: Original) -> str:
    """Of its text, since Notion's versions do not tell two edits in one minute apart."""
    return hashlib.sha256(read.content + read.markup.encode(errors="replace")).hexdigest()[:12]


async def placed(
    services: Services, page: WritablePage, read: Original, markup: str, line: tuple[str, str, str]
) -> str | None:
    """The markup with one `line` reworded, given as its place, its words and the new ones.

    None unless the page then reads exactly as before but for that line.
    """
    where, before, after = line

    async def blocks_of(markup: str) -> Sequence[Block]:
        content, name = page.connector.content_of(read, markup), read.title or read.name
        return (await services.documents.parse(name, content, read.media_type)).blocks

    blocks, words = await blocks_of(markup), "" if after == DELETED else after
    places = [
        (at, f"{each.text[:start]}{each.text[start:end].replace(before, words)}{each.text[end:]}")
        for at, each in enumerate(blocks)
        for start, end in spans_of(each.text, each.kind)
        if (each.where, each.text[start:end].strip()) == (where, before)
    ]
    if len(places) != 1:
        return None
    wanted = [one_line(dict(places).get(at, each.text)) for at, each in enumerate(blocks)]
    block, rest, is_xml = blocks[places[0][0]], wanted[places[0][0]], page.connector.is_xml
    if words:
        guesses = rewordings(markup, before, words, is_xml=is_xml)
    elif rest and block.kind != "code":  # One sentence of several.
        guesses = rewordings(markup, block.text, rest, is_xml=is_xml)
    elif rest or not (block.kind == "code" or any(block.text in e.parents for e in blocks)):
        guesses = removals(markup, before)
    else:  # It would leave an empty frame, or what stands under it would pass to its neighbour.
        return None
    for guess in await asyncio.to_thread(list, guesses):
        if [one_line(each.text) for each in await blocks_of(guess)] == list(filter(None, wanted)):
            return guess
    return None


def not_writable() -> Problem:
    cause = "That is no page of GitHub, Notion or Confluence that an admin added to this channel."
    return Problem("not_writable", cause, "Change it at its source.")
