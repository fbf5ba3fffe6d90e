"""Which sections have been checked, and the pairs that were found. Quotes are read when shown."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from hashlib import sha256

from core.base.chat.channels import Channel
from core.base.store.database import Connection, one, rows
from core.base.text.sentences import Sentence
from core.knowledge.access import visible
from core.knowledge.documents.catalog import SHELF_KIND
from core.knowledge.documents.lines import document_lines
from core.knowledge.evidence.edits import substance
from core.knowledge.evidence.lines import Line
from core.knowledge.evidence.relate import Pair
from core.knowledge.provenance import Kind, Loss, draw_on

CONTRADICTION = Kind("contradiction")

_QUOTE_CHARS = 500

_SECTIONS = """
    SELECT id, document_id, mark, chars, EXISTS (
        SELECT FROM checked_sections done
        WHERE (channel_id, done.mark) = (%s, section.mark) AND by_model >= %s) AS checked
    FROM (
        SELECT passages.id, entry_id AS document_id, position, length(text) AS chars, md5(text || (
            SELECT name FROM document_names WHERE document_id = entry_id ORDER BY id LIMIT 1)) AS mark
        FROM passages JOIN entries ON entries.id = entry_id
        WHERE shelf_id = ANY (%s::bigint[]) AND NOT overview) section
    ORDER BY document_id, position
"""


@dataclass(frozen=True, slots=True, kw_only=True)
class Section:
    id: int  # of its passage
    document_id: int
    mark: str
    chars: int
    checked: bool  # By a model, if there is one.


@dataclass(frozen=True, slots=True, kw_only=True)
class Conflict:
    id: int
    sides: Sequence[Line]
    told: bool


async def sections_of(db: Connection, channel: Channel, *, by_model: bool) -> list[Section]:
    shelves = await visible(db, channel.audience, SHELF_KIND)
    return [Section(**row) for row in await rows(db, _SECTIONS, [channel.id, by_model, shelves])]


async def mark_checked(db: Connection, channel: Channel, marks: list[str], by_model: bool) -> None:
    query = "INSERT INTO checked_sections SELECT %s, unnest(%s::text[]), %s ON CONFLICT DO NOTHING"
    await db.execute(query, [channel.id, sorted(marks), by_model])


async def keep_marks_of(db: Connection, channel: Channel, sections: Sequence[Section]) -> None:
    """A section that comes back has missed what was added meanwhile."""
    await db.execute(
        "DELETE FROM checked_sections WHERE channel_id = %s"
        " AND NOT EXISTS (SELECT FROM unnest(%s::text[]) AS kept WHERE kept = mark)",
        [channel.id, [each.mark for each in sections]],
    )


async def record(
    db: Connection, channel: Channel, pair: Pair, marks: Mapping[Sentence, str], *, told: bool
) -> None:
    sides = pair.ours, pair.theirs
    fingerprint = sha256(ascii(sorted(substance(side.text) for side in sides)).encode()).hexdigest()
    places = [marks[side] for side in sides], [side.start for side in sides]
    row = await one(
        db,
        """
        INSERT INTO contradictions (channel_id, fingerprint, marks, starts, by_model, told)
        VALUES (%s, %s, %s, %s, %s, %s) ON CONFLICT (channel_id, fingerprint) DO UPDATE
        SET (marks, starts, by_model) = (
            excluded.marks, excluded.starts, excluded.by_model OR contradictions.by_model)
        RETURNING id
        """,
        [channel.id, fingerprint, *places, pair.by_model, told],
    )
    if await draw_on(db, channel, CONTRADICTION(row["id"]), documents_of(sides)):
        await db.execute("DELETE FROM contradictions WHERE id = %s", [row["id"]])


async def conflicts_in(
    db: Connection, channel: Channel, sections: Sequence[Section], *, by_model: bool
) -> list[Conflict]:
    """Those whose two sections still stand. Once there is a model, only those that it confirms."""
    ids = {each.mark: each.id for each in sections}
    query = "SELECT * FROM contradictions WHERE channel_id = %s AND by_model >= %s ORDER BY id"
    found = await rows(db, query, [channel.id, by_model])
    found = [row for row in found if ids.keys() >= set(row["marks"])]
    lines = await document_lines(db, {ids[mark] for row in found for mark in row["marks"]})
    conflicts, dismissed = dict[frozenset[Line], Conflict](), set[frozenset[Line]]()
    for row in found:
        sides = [
            _with_its_block(line, lines[ids[mark]])
            for mark, start in zip(row["marks"], row["starts"], strict=True)
            for line in lines.get(ids[mark], ())
            if line.start == start
        ]
        if row["dismissed"]:
            dismissed.add(frozenset(sides))
        elif len(sides) == 2:  # Two sentences of one paragraph make one pair.
            conflict = Conflict(id=row["id"], sides=sides, told=row["told"])
            conflicts.setdefault(frozenset(sides), conflict)
    return [each for sides, each in conflicts.items() if sides not in dismissed]


def _with_its_block(line: Line, section: Sequence[Line]) -> Line:
    """A sentence alone may say only "It takes a week". Of a long block, it gets the one before."""
    block = [each for each in section if each.block == line.block]
    if block[-1].end - block[0].start > _QUOTE_CHARS:
        block = block[: block.index(line) + 1][-2:]
    return replace(line, start=block[0].start, end=block[-1].end)


def documents_of(sides: Collection[Sentence]) -> set[int]:
    return {side.excerpt.origin for side in sides if side.excerpt.origin}


async def withdraw(db: Connection, loss: Loss) -> bool:
    """Its sections count as unchecked, so that it is found again if the document comes back."""
    await db.execute(
        "WITH gone AS (DELETE FROM contradictions WHERE id = %s RETURNING marks)"
        " DELETE FROM checked_sections USING gone WHERE channel_id = %s AND mark = ANY (marks)",
        [int(loss.key), loss.channel_id],
    )
    return True
