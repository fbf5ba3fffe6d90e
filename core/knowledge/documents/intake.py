"""Taking files in: one document for each content, and one version for each name and origin.

Every change to a channel's documents needs `take_turn` first.
"""

import hashlib
import itertools
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from core.base.chat.outbox import revise
from core.base.chat.request import Progress
from core.base.errors import Problem
from core.base.models.chat import forget_replies
from core.base.outside.documents import DocumentReader, Original, Parsed
from core.base.store.database import Connection, Row, first, one, rows
from core.base.text.plain import count, one_line, shorten
from core.knowledge.access import Sharing, sharing_names, sharing_of, shelf_for
from core.knowledge.documents.catalog import GONE_SHELF_KIND, SHELF_KIND, key_of
from core.knowledge.documents.indexing import index, labels_of, require_room_for
from core.knowledge.provenance import rename_document
from core.knowledge.search.entries import move_entries, new_entry


async def erase(db: Connection, document_ids: Collection[int]) -> None:
    await _take_back(db, document_ids, but_in=None)
    await db.execute("DELETE FROM entries WHERE id = ANY (%s::bigint[])", [list(document_ids)])


async def drop_names(db: Connection, name_ids: Collection[int]) -> list[int]:
    """A document stays for as long as it has another name. Returns those that were erased."""
    dropped = await rows(
        db,
        "DELETE FROM document_names WHERE id = ANY (%s::bigint[]) RETURNING document_id",
        [list(name_ids)],
    )
    document_ids = [row["document_id"] for row in dropped]
    nameless = await rows(
        db,
        "SELECT id FROM documents WHERE id = ANY (%s::bigint[])"
        " AND NOT EXISTS (SELECT FROM document_names WHERE document_id = documents.id)",
        [document_ids],
    )
    if erased := [row["id"] for row in nameless]:
        await erase(db, erased)
    await _reshelve(db, document_ids)
    return erased


async def supersede(db: Connection, newer_id: int, older_id: int) -> None:
    """One row of `document_names` takes the name and the sharing of another, which goes."""
    query = (
        "SELECT named.*, shelf_id FROM document_names named"
        " JOIN entries ON entries.id = document_id WHERE named.id = %s"
    )
    newer, older = await one(db, query, [newer_id]), await one(db, query, [older_id])
    sharing = await sharing_of(db, older["shelf_id"])
    await widen(db, newer["channel_id"], [newer["document_id"]], sharing)
    await drop_names(db, [older_id])
    await db.execute(
        "UPDATE document_names SET name = %s, key = %s WHERE id = %s",
        (older["name"], key_of(older["name"]), newer_id),
    )


async def mark_gone(db: Connection, name_ids: Collection[int], *, gone: bool = True) -> list[Row]:
    """Their source no longer has them, or has them again. Returns those to which that is new."""
    marked = await rows(
        db,
        "UPDATE document_names SET gone_at = CASE WHEN %(gone)s THEN now() END"
        " WHERE id = ANY (%(ids)s::bigint[]) AND (gone_at IS NULL) = %(gone)s RETURNING *",
        {"gone": gone, "ids": list(name_ids)},
    )
    await _reshelve(db, [row["document_id"] for row in marked])
    return marked


async def _reshelve(db: Connection, document_ids: Collection[int]) -> None:
    """A document is searched for as long as one of its names is not gone."""
    misplaced = await rows(
        db,
        """
        SELECT shelf_id, channel_id, wanted, array_agg(entries.id) AS ids
        FROM entries JOIN shelves ON shelves.id = shelf_id, LATERAL (
            SELECT CASE WHEN bool_or(gone_at IS NULL) THEN %s ELSE %s END AS wanted
            FROM document_names WHERE document_id = entries.id) named
        WHERE entries.id = ANY (%s::bigint[]) AND kind <> wanted GROUP BY 1, 2, 3
        """,
        (SHELF_KIND, GONE_SHELF_KIND, list(document_ids)),
    )
    for row in misplaced:
        sharing = await sharing_of(db, row["shelf_id"])
        shelf_id = await shelf_for(db, row["channel_id"], row["wanted"], sharing)
        await move_entries(db, row["ids"], shelf_id)


async def widen(
    db: Connection, channel_id: int, document_ids: Collection[int], sharing: Sharing
) -> None:
    query = "SELECT shelf_id, array_agg(id) AS ids FROM entries WHERE id = ANY (%s::bigint[]) GROUP BY 1"
    for shelf in await rows(db, query, [list(document_ids)]):
        await move_entries(
            db, shelf["ids"], await wider(db, channel_id, shelf["shelf_id"], sharing)
        )
    await _reshelve(db, document_ids)


async def wider(db: Connection, channel_id: int, shelf_id: int, sharing: Sharing) -> int:
    return await shelf_for(db, channel_id, SHELF_KIND, await sharing_of(db, shelf_id) | sharing)


async def withdraw(db: Connection, channel_id: int, document_ids: Collection[int]) -> None:
    await _take_back(db, document_ids, but_in=channel_id)
    own_shelf = await shelf_for(db, channel_id, SHELF_KIND, Sharing())
    await move_entries(db, list(document_ids), own_shelf)
    await _reshelve(db, document_ids)


async def _take_back(db: Connection, document_ids: Collection[int], but_in: int | None) -> None:
    """The files that `docs get` posted, and the model's stored replies wherever it was seen."""
    copies = await rows(
        db,
        "DELETE FROM document_copies WHERE document_id = ANY (%s::bigint[])"
        " AND channel_id IS DISTINCT FROM %s RETURNING *",
        (list(document_ids), but_in),
    )
    for copy in copies:
        await revise(db, copy["channel_id"], copy["message_key"], None)
    readers = await rows(
        db,
        """
        SELECT DISTINCT reader.id FROM shelves
        JOIN channels owner ON owner.id = shelves.channel_id
        JOIN channels reader ON reader.workspace = owner.workspace
        WHERE shelves.id IN (SELECT shelf_id FROM entries WHERE id = ANY (%s::bigint[]))
            AND (to_workspace OR reader.id = ANY (to_channels || owner.id))
        ORDER BY reader.id
        """,
        [list(document_ids)],
    )
    for reader in readers:
        await forget_replies(db, reader["id"])


# A linked archive is not among these: its files are known by its address.
_HOLDS_OTHERS = re.compile(r"(?!https?://[^#]*$).*\.(zip|jsonl|ndjson)(, line \d+)?", re.I)

# An origin is LINK, since a linked file's name is its address, or begins with one of the others.
LINK, PATH, UPLOAD, PASTED_BY, UNKNOWN = "link", "path:", "upload:", "pasted:", "unknown:"

_TITLE_CHARS = 200

Change = Literal["added", "replaced", "unchanged", "duplicate", "removed", "restored"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Outcome:
    name: str
    given_name: str | None = None  # The name that it came with, if that was taken.
    clash: tuple[int, int] | None = (
        None  # Its row of `document_names`, and that of the name's holder.
    )
    holder_shared_with: tuple[str, ...] = ()
    change: Change | None = None
    problem: Problem | None = None
    same_as: str | None = None  # The name under which the content was here already.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Source:
    """What a file came in."""

    name: str
    origin: str
    sharing: Sharing
    replaces: bool = True  # whether it may replace anything at all
    folder: bool = False
    link_id: int | None = None
    upload_ref: str | None = None


@dataclass
class Intake:
    """One batch. Each file commits by itself, so that an interruption keeps the finished ones."""

    reader: DocumentReader
    db: Connection
    channel_id: int
    author: str
    progress: Progress | None = None
    confirmed: bool = False  # A person said that files replace the documents of their names.
    expected: int = 0  # How many outcomes there will be, as far as that is known.
    left_out: int = 0
    outcomes: list[Outcome] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    outdated: list[Row] = field(default_factory=list)  # Names that would go too, if confirmed.
    _taken: dict[str, bytes] = field(default_factory=dict)

    def refuse(self, name: str, problem: Problem) -> None:
        self.outcomes.append(Outcome(name=one_line(name), problem=problem))

    async def tell(self, line: str) -> None:
        if self.progress:
            await self.progress(line)

    async def take(self, original: Original, source: Source, parsed: Parsed | None = None) -> None:
        title = shorten(one_line(original.title), _TITLE_CHARS)
        original = replace(original, name=one_line(original.name), title=title)
        number = len(self.outcomes) + 1
        of_all = f" of {self.expected:,}" if self.expected >= max(number, 2) else ""
        await self.tell(f"Reading file {number:,}{of_all}: {shorten(title or original.name, 80)}")
        try:
            async with self.db.transaction():
                await self.db.execute("SET LOCAL enable_seqscan = off")  # as in `take_turn`
                self.outcomes.append(await self._stored(original, source, parsed))
        except Problem as problem:
            self.refuse(title or original.name, problem)

    def missing(self, held: Iterable[Row], came: Sequence[Outcome]) -> list[Row]:
        """Those of a source's names that surely did not come with it this time."""
        refused = [outcome.name for outcome in came if outcome.problem]
        seen = {outcome.given_name or outcome.name for outcome in came}
        inside = tuple(name.rstrip("/") + mark for name in refused for mark in "#/")
        unseen = [
            row
            for row in held
            if row["given_name"] not in seen and not row["given_name"].startswith(inside)
        ]
        if unseen and (unread := next(filter(_HOLDS_OTHERS.fullmatch, refused), None)):
            kept = count(len(unseen), "earlier document")
            self.notes.append(f"I kept {kept}, which {shorten(unread, 120)} may hold.")
            return []
        return unseen

    async def retire(self, names: Sequence[Row]) -> None:
        async with self.db.transaction():
            gone = await mark_gone(self.db, [row["id"] for row in names]) if names else []
        self.outcomes += [Outcome(name=row["name"], change="removed") for row in gone]

    async def namesakes(self, name: str) -> list[Row]:
        """Those that have this name, first, or came with it."""
        return await rows(
            self.db,
            """
            SELECT named.*, digest, shelf_id FROM document_names named
            JOIN documents ON documents.id = document_id JOIN entries ON entries.id = document_id
            WHERE named.channel_id = %(channel)s
                AND (md5(name) = md5(%(name)s) OR md5(given_name) = md5(%(name)s))
            ORDER BY name <> %(name)s, named.id
            """,
            {"name": name, "channel": self.channel_id},
        )

    async def _stored(self, original: Original, source: Source, parsed: Parsed | None) -> Outcome:
        given, digest = original.name, hashlib.sha256(original.content).digest()
        if self._taken.get(given, digest) != digest:
            raise Problem(
                "same_name",
                f"Two different files here are both called {given}, and only the first was added.",
                "Rename one, or add the folder that holds both.",
            )
        namesakes = await self.namesakes(given)
        holder = next((row for row in namesakes if row["name"] == given), None)
        earlier = _earlier_among(namesakes, digest, given, source)
        sharing = source.sharing
        if earlier:
            sharing |= await sharing_of(self.db, earlier["shelf_id"])
        document_id, outcome = await self._document(original, digest, sharing, parsed)
        if await self._renew_other_names(document_id, original, source, namesakes):
            outcome = replace(outcome, change="replaced")
        if earlier and earlier["document_id"] == document_id:
            named = await self._name_again(earlier, original, source)
            change: Change = "restored" if earlier["gone_at"] else "unchanged"
            outcome = replace(outcome, change=change, same_as=None)
        elif earlier:
            await drop_names(self.db, [earlier["id"]])
            source = _widest(source, earlier)
            named = await self._name(document_id, earlier["name"], original, source)
            outcome = await self._replaced(outcome, earlier)
        else:
            name = await self._free_name(given) if holder else given
            name = await self._free_title(original) if original.title else name
            named = await self._name(document_id, name, original, source)
        if source.upload_ref:
            await self.db.execute(
                "INSERT INTO document_uploads VALUES (%s, %s, %s) ON CONFLICT DO NOTHING",
                (source.upload_ref, document_id, named["id"]),
            )
        if outcome.change != "added":
            await _reshelve(self.db, [document_id])
        self._taken[given] = digest
        if original.title:
            return replace(outcome, name=await self._retitled(named, original))
        if named["name"] == given:
            return outcome
        return await self._beside(outcome, named, holder if source.replaces else None)

    async def _renew_other_names(
        self, document_id: int, original: Original, source: Source, namesakes: Sequence[Row]
    ) -> bool:
        """One local file has a name for each folder that it was added with, and one version."""
        if not (source.replaces and source.origin.startswith(PATH)):
            return False
        path = source.origin + f"/{original.name}" * (source.name != original.name or source.folder)
        around = [path[:at] for at, sign in enumerate(f"{path}/") if sign == "/"]
        stale = await rows(
            self.db,
            """
            SELECT named.*, shelf_id FROM document_names named JOIN entries ON entries.id = document_id
            WHERE named.channel_id = %s AND md5(origin) = ANY (ARRAY(SELECT md5(unnest(%s::text[]))))
                AND %s IN (origin, origin || '/' || given_name)
                AND document_id <> %s AND named.id <> ALL (%s::bigint[])
            """,
            (self.channel_id, around, path, document_id, [row["id"] for row in namesakes]),
        )
        for row in stale:
            sharing = await sharing_of(self.db, row["shelf_id"])
            await drop_names(self.db, [row["id"]])
            await self._name(
                document_id,
                row["name"],
                replace(original, name=row["given_name"]),
                replace(source, name=row["source"], origin=row["origin"]),
            )
            await widen(self.db, self.channel_id, [document_id], sharing)
        return bool(stale)

    async def _beside(self, outcome: Outcome, named: Row, holder: Row | None) -> Outcome:
        if holder and self.confirmed:
            await supersede(self.db, named["id"], holder["id"])
            return await self._replaced(outcome, holder)
        outcome = replace(outcome, name=named["name"], given_name=outcome.name)
        if not holder:
            return outcome
        shared_with = await sharing_names(self.db, await sharing_of(self.db, holder["shelf_id"]))
        return replace(outcome, clash=(named["id"], holder["id"]), holder_shared_with=shared_with)

    async def _free_name(self, given: str) -> str:
        for number in itertools.count(2):
            name = re.sub(r"(\.\w+)?$", rf" ({number})\1", given, count=1)
            if not await self.namesakes(name):
                break
        return name

    async def _free_title(self, page: Original) -> str:
        """Not counted up, since a wiki may have a thousand pages of one title."""
        others = [row for row in await self.namesakes(page.title) if row["given_name"] != page.name]
        mark = hashlib.sha256(page.name.encode()).hexdigest()[:8]
        return f"{page.title} ({mark})" if others else page.title

    async def _retitled(self, named: Row, page: Original) -> str:
        """What quoted an earlier version finds the new one by its name, so that follows."""
        old: str = named["name"]
        if re.fullmatch(rf"{re.escape(page.title)}( \([0-9a-f]{{8}}\))?", old):
            return old
        new = await self._free_title(page)
        query = "UPDATE document_names SET name = %s, key = %s WHERE id = %s"
        await self.db.execute(query, (new, key_of(new), named["id"]))
        await rename_document(self.db, self.channel_id, old, new)
        return new

    async def _document(
        self, original: Original, digest: bytes, sharing: Sharing, parsed: Parsed | None
    ) -> tuple[int, Outcome]:
        same = await first(
            self.db,
            "SELECT documents.id, notes, (SELECT name FROM document_names"
            "  WHERE document_id = documents.id ORDER BY gone_at IS NOT NULL, id LIMIT 1)"
            " FROM documents WHERE channel_id = %s AND digest = %s",
            (self.channel_id, digest),
        )
        if same:
            if sharing:
                await widen(self.db, self.channel_id, [same["id"]], sharing)
            twin = Outcome(name=original.name, change="duplicate", same_as=same["name"])
            return same["id"], replace(twin, notes=tuple(same["notes"]))
        name = original.title or original.name
        parsed = parsed or await self.reader.parse(name, original.content, original.media_type)
        await require_room_for(self.db, name, parsed, file_bytes=len(original.content))
        shelf_id = await shelf_for(self.db, self.channel_id, SHELF_KIND, sharing)
        entry = await new_entry(self.db, shelf_id, **labels_of(name, parsed))
        notes = await index(self.db, entry, parsed, self.progress)
        await self.db.execute(
            "INSERT INTO documents (id, channel_id, author, digest, original, media_type, dated, notes)"
            " VALUES (%s, %s, %s, %s, %b, %s, %s, %s)",
            (
                *(entry.id, self.channel_id, self.author, digest, original.content),
                *(one_line(original.media_type), parsed.dated, list(parsed.notes)),
            ),
        )
        return entry.id, Outcome(name=original.name, change="added", notes=notes)

    async def _name(self, document_id: int, name: str, original: Original, source: Source) -> Row:
        return await one(
            self.db,
            "INSERT INTO document_names (channel_id, document_id, name, key, given_name, url,"
            " version, source, origin, link_id, uploaded, edited)"
            " VALUES (%s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s, %s) RETURNING *",
            (
                *(self.channel_id, document_id, name, key_of(name), original.name),
                *(original.url, original.version, source.name, source.origin, source.link_id),
                *(source.upload_ref is not None, original.edited),
            ),
        )

    async def _name_again(self, named: Row, original: Original, source: Source) -> Row:
        """A mere copy in chat does not cut a document off from where its next version comes."""
        a_copy = source.origin != named["origin"] and (source.upload_ref or named["link_id"])
        if named["gone_at"] or not a_copy:
            source = _widest(source, named)
            await self.db.execute(
                "UPDATE document_names SET gone_at = NULL, given_name = %s, url = %s, version = %s,"
                " source = %s, origin = %s, link_id = %s, uploaded = uploaded AND %s, edited = %s"
                " WHERE id = %s",
                (
                    *(original.name, original.url, original.version, source.name, source.origin),
                    *(source.link_id, source.upload_ref is not None, original.edited, named["id"]),
                ),
            )
        return named

    async def _replaced(self, outcome: Outcome, earlier: Row) -> Outcome:
        query = (
            "SELECT name FROM document_names WHERE document_id = %s AND gone_at IS NULL ORDER BY id"
        )
        other = await first(self.db, query, [earlier["document_id"]])
        left = (f"Its earlier text is still here as {other['name']}.",) if other else ()
        return replace(outcome, change="replaced", notes=outcome.notes + left)


def _earlier_among(
    namesakes: Sequence[Row], digest: bytes, name: str, source: Source
) -> Row | None:
    """The version that this file replaces, or else the same file under the same name."""
    own = [
        row
        for row in namesakes
        # A file may be added by itself at one time, and with its folder at another.
        if source.origin in (row["origin"], f"{row['origin']}/{name}")
        or row["origin"] == f"{source.origin}/{name}"
        if source.replaces and row["given_name"] == name
    ]
    same = [row for row in own or namesakes if row["digest"] == digest]
    return next(iter(same or own), None)


def _widest(source: Source, earlier: Row) -> Source:
    """A file that is added by itself stays a part of its folder."""
    if source.origin == f"{earlier['origin']}/{earlier['given_name']}":
        return replace(source, name=earlier["source"], origin=earlier["origin"])
    return source
