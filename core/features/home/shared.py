"""`shared`: admins see whose a shared thing is, and erase it when its owner no longer can.

It reaches only what the channel in which it is asked can read anyway.
"""

from dataclasses import replace

from core.base.chat.channels import channel_by_id
from core.base.chat.message import Bullets, Message, bold, code, footnote, text, whisper
from core.base.chat.request import Request, Result, answer
from core.base.errors import Problem
from core.base.services import Services
from core.base.store.database import Row, rows
from core.base.text.plain import count, shorten
from core.base.tools.audit import record_change
from core.features.home.commands import SHARED_REMOVE
from core.features.skills.feature import delete_skill
from core.features.skills.records import seen_in
from core.knowledge.access import visible
from core.knowledge.documents.catalog import MEMORY_SHELF_KIND, SHELF_KIND
from core.knowledge.documents.sharing import erase_shared
from core.knowledge.memory.erasure import erase_memory

_MOST_LISTED = 30
_WHOSE = " · from {owner}, by {added_by}"

_SHARED = """
WITH things AS (
    SELECT 'document' AS kind, documents.id, documents.channel_id, author, named.name, source
    FROM documents JOIN entries USING (id), LATERAL (
        SELECT name, source FROM document_names WHERE document_id = documents.id
        ORDER BY gone_at IS NOT NULL, id LIMIT 1) named
    WHERE shelf_id = ANY (%(shelves)s::bigint[])
    UNION ALL SELECT 'link', id, channel_id, author, address, address FROM links
    WHERE shelf_id = ANY (%(shelves)s::bigint[])
    UNION ALL SELECT 'memory', id, channel_id, author, text, NULL
    FROM memories JOIN entries USING (id) WHERE shelf_id = ANY (%(shelves)s::bigint[])
    UNION ALL SELECT 'skill', id, channel_id, author, name, NULL
    FROM unnest(%(skills)s::bigint[], %(authors)s::text[]) AS seen (id, author) JOIN skills USING (id))
SELECT kind || ':' || things.id AS id, kind, things.id AS number, things.name, source, channel_id,
    CASE WHEN direct THEN 'a DM' ELSE '#' || coalesce(nullif(channels.name, ''), ref) END AS owner,
    coalesce(nullif(members.name, ''), author) AS added_by
FROM things JOIN channels ON channels.id = channel_id
LEFT JOIN members ON (members.workspace, person) = (channels.workspace, author)
WHERE channel_id <> %(here)s ORDER BY channel_id, kind DESC, things.id
"""


async def list_shared(request: Request, *, containing: str = "") -> Result:
    things = [
        thing
        for thing in await _shared_here(request)
        if containing.casefold() in "{name} {owner} {added_by}".format(**thing).casefold()
    ]
    if not things:
        return answer(whisper("Others share nothing of the kind with this channel."), shared=[])
    lines = tuple(
        text(code(t["id"]), " ", bold(shorten(t["name"], 100)), _WHOSE.format(**t))
        for t in things[:_MOST_LISTED]
    )
    more = len(things) - len(lines)
    rest = f"And {more:,} more. Narrow it down: shared WORD. " if more else ""
    blocks = (Bullets(lines), footnote(f"{rest}To erase one: shared remove ID."))
    return answer(Message(blocks=blocks, place="private"), shared=_described(things))


async def remove_shared(services: Services, request: Request, *, name: str) -> Result:
    things = _named(await _shared_here(request), name)
    db, thing, owner_id = request.db, things[0], things[0]["channel_id"]
    if thing["kind"] == "memory":
        there = replace(request, channel=await channel_by_id(db, owner_id))
        await erase_memory(services, there, str(thing["number"]))
    elif thing["kind"] == "skill":
        await delete_skill(db, owner_id, thing["number"])
    else:
        documents = [each["number"] for each in things if each["kind"] == "document"]
        links = [each["number"] for each in things if each["kind"] == "link"]
        await erase_shared(services, db, owner_id, documents, links)
    await record_change(request, SHARED_REMOVE.name, id=thing["id"], more=len(things) - 1)
    what = bold(shorten(name if len(things) > 1 else thing["name"], 100))
    return answer(whisper("Erased ", what, f" from {thing['owner']}."), removed=_described(things))


def _described(things: list[Row]) -> list[Row]:
    return [{key: each[key] for key in ("id", "name", "owner", "added_by")} for each in things]


def _named(shared: list[Row], written: str) -> list[Row]:
    """One thing, or all that is shared of one link, folder or archive."""

    def origin(thing: Row) -> tuple[int, str]:
        return thing["channel_id"], thing["source"] or thing["id"]

    if one := next((thing for thing in shared if thing["id"] == written), None):
        return [t for t in shared if origin(t) == origin(one)] if one["kind"] == "link" else [one]
    things = [thing for thing in shared if written in (thing["name"], thing["source"])]
    if not things:
        cause = f"Nothing that others share with this channel is called {shorten(written, 100)}."
        raise Problem("not_found", cause, "The command shared lists all of it.")
    if len(set(map(origin, things))) > 1:
        cause = f"{count(len(things), 'thing')} here are called {shorten(written, 100)}."
        raise Problem("ambiguous", cause, "Give its id, as the command shared shows it.")
    return things


async def _shared_here(request: Request) -> list[Row]:
    db, channel = request.db, request.channel
    shelves = await visible(db, channel.audience, SHELF_KIND)
    shelves += await visible(db, channel.audience, MEMORY_SHELF_KIND)
    skills = await seen_in(db, channel)
    values = {
        "here": channel.id,
        "shelves": shelves,
        "skills": [skill.id for skill in skills],
        "authors": [next(iter(skill.authors), "the bot") for skill in skills],
    }
    return await rows(db, _SHARED, values)
