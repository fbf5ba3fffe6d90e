"""Folders, archives and .jsonl files that are added by hand, and their newer versions."""

import hashlib
import re
from collections.abc import AsyncIterator, Callable, Mapping

from core.base.errors import Problem
from core.base.outside.documents import Found, LeftOut, Original, Refused
from core.base.store.database import Row, rows
from core.base.text.plain import count, one_line, shorten
from core.knowledge.documents.intake import PATH, UNKNOWN, UPLOAD, Intake, Source

# Dates, counters and ids, by which the file names of one export differ.
_STAMP = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]+){4}|[\W\d_]")


async def take_all(
    intake: Intake, written: str, files: Callable[[], AsyncIterator[Found]], source: Source
) -> None:
    """`files` is gone through twice: which export this is shows only in the whole of it."""
    start = len(intake.outcomes)
    try:
        listed = await _listed(intake, source, files())
        intake.expected = start + len(listed)
        rivals = await _continue_earlier(intake, source, listed) if source.replaces else []
        async for found in files():
            if isinstance(found, Original):
                await intake.take(found, source)
            elif isinstance(found, Refused):
                intake.refuse(found.name, found.problem)
            elif isinstance(found, LeftOut):
                intake.left_out += 1
    except Problem as problem:
        intake.refuse(written, problem)
        return
    came = intake.outcomes[start:]
    # An empty folder is more often a disk that is not mounted than an export of nothing.
    if source.replaces and any(outcome.change for outcome in came):
        await intake.retire(intake.missing(await _names(intake, [source.origin]), came))
        intake.outdated += intake.missing(await _names(intake, rivals), came)


async def _listed(intake: Intake, source: Source, files: AsyncIterator[Found]) -> dict[str, bytes]:
    listed = {}
    async for found in files:
        if isinstance(found, Original):
            listed[one_line(found.name)] = hashlib.sha256(found.content).digest()
            if len(listed) % 1000 == 0:
                await intake.tell(
                    f"Looking through {shorten(source.name, 80)}: {len(listed):,} files"
                )
    return listed


async def _continue_earlier(
    intake: Intake, source: Source, listed: Mapping[str, bytes]
) -> list[str]:
    """Give this origin to earlier versions of the export. Returns origins that only may be such."""
    rivals = []
    for earlier in await _overlapping(intake, source, listed):
        if earlier["origin"].startswith(UNKNOWN) and _is_same_path(earlier, source):
            await _continue_unknown(intake, earlier, source, listed)
        elif earlier["single"] or listed.keys() == {source.name}:
            continue
        elif _is_same_export(earlier, source, len(listed), confirmed=intake.confirmed):
            await intake.db.execute(
                "UPDATE document_names SET origin = %s WHERE channel_id = %s AND md5(origin) = md5(%s)",
                (source.origin, intake.channel_id, earlier["origin"]),
            )
        elif _is_same_export(earlier, source, len(listed), confirmed=True):
            rivals.append(earlier["origin"])
    return rivals


def _is_same_export(earlier: Row, source: Source, pages: int, *, confirmed: bool) -> bool:
    """Two people's docs.zip may both hold a README, so a name alone proves nothing."""
    if earlier["common"] * 2 < min(earlier["pages"], pages):
        return False
    named_alike = _STAMP.sub("", earlier["source"].lower()) == _STAMP.sub("", source.name.lower())
    if earlier["identical"] > 1 and earlier["identical"] * 2 > earlier["pages"]:
        return earlier["theirs"] or named_alike or confirmed
    if confirmed:
        return named_alike
    if source.folder or not earlier["theirs"]:  # Every project has a folder called docs.
        return False
    return earlier["source"] == source.name or (named_alike and earlier["identical"] > 0)


def _is_same_path(earlier: Row, source: Source) -> bool:
    """Of a path, version 0.2.0 kept the last part. That alone is too little to pass sharing on."""
    alike = (
        source.origin.startswith(PATH) and earlier["theirs"] and earlier["source"] == source.name
    )
    archive = not (source.folder or earlier["single"])
    return alike and not archive and (earlier["identical"] > 0 or not earlier["shared"])


async def _continue_unknown(
    intake: Intake, earlier: Row, source: Source, listed: Mapping[str, bytes]
) -> None:
    """What this folder lacks may have come from another folder of its name, so it stays."""
    await intake.db.execute(
        "UPDATE document_names SET origin = %s"
        " WHERE channel_id = %s AND md5(origin) = md5(%s) AND given_name = ANY (%s)",
        (source.origin, intake.channel_id, earlier["origin"], list(listed)),
    )
    if others := [row["name"] for row in await _names(intake, [earlier["origin"]])]:
        intake.notes.append(
            f"I kept {count(len(others), 'document')} from an earlier folder called {source.name},"
            f" which may be another one: {shorten(', '.join(others), 500)}. Use docs remove on any"
            " that you deleted."
        )


async def _overlapping(intake: Intake, source: Source, listed: Mapping[str, bytes]) -> list[Row]:
    """For each other origin: how many names it has in `common` with this one, and `identical` files.

    It is `theirs` if the same person added it, and `single` if it was a file by itself.
    """
    return await rows(
        intake.db,
        """
        SELECT origin, mode() WITHIN GROUP (ORDER BY source) AS source,
            (SELECT count(*) FROM document_names WHERE channel_id = %(channel)s
                AND md5(origin) = md5(named.origin) AND gone_at IS NULL) AS pages,
            count(*) AS common, count(*) FILTER (WHERE documents.digest = new.digest) AS identical,
            bool_or(author = %(author)s) AS theirs, bool_and(source = given_name) AS single,
            bool_or(to_workspace OR to_channels <> '{}') AS shared
        FROM unnest(%(names)s::text[], %(digests)s::bytea[]) AS new (name, digest)
        JOIN document_names named
            ON md5(given_name) = md5(new.name) AND named.channel_id = %(channel)s
        JOIN documents ON documents.id = document_id
        JOIN entries ON entries.id = document_id JOIN shelves ON shelves.id = shelf_id
        WHERE origin <> %(origin)s AND origin ^@ ANY (%(by_hand)s) GROUP BY origin
        """,
        {"channel": intake.channel_id, "author": intake.author, "origin": source.origin}
        | {"names": list(listed), "digests": list(listed.values())}
        | {"by_hand": [PATH, UPLOAD, UNKNOWN]},
    )


async def _names(intake: Intake, origins: list[str]) -> list[Row]:
    return await rows(
        intake.db,
        "SELECT * FROM document_names WHERE channel_id = %s"
        " AND md5(origin) IN (SELECT md5(unnest(%s::text[]))) ORDER BY id",
        (intake.channel_id, origins),
    )
