"""Copying every table out to a backup, and in from one. COPY's text form suits every Postgres."""

import asyncio
import hashlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from io import BufferedWriter
from typing import Any
from zipfile import ZipFile

import psycopg
from psycopg.sql import SQL, Composed, Identifier

from adapters.postgres.archive import Backup, Manifest, SavedTable, add_manifest, damaged, member_of
from core.base.errors import Problem
from core.base.store.database import APPLICATION, Connection, one, rows
from core.base.store.migrations import applied, create_as_of, migrate

_BLOCK_BYTES = 2**18
# Whatever the server's defaults are, values are written in one way, and a long copy is not cut off.
_SESSION = """
    SET client_encoding = 'UTF8'; SET DateStyle = 'ISO'; SET IntervalStyle = 'postgres';
    SET extra_float_digits = 3; SET bytea_output = 'hex';
    SELECT set_config(name, '0', false) FROM pg_settings WHERE name IN (
        'statement_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout')
"""


# What a look leaves behind, or a `serve` that nobody spoke to. Any other table counts as data.
_TRACES = {
    "channels",
    "senders",
    "first_workspaces",
    "service_turns",
    "tallies",
    "retention",
    "checkpoint_migrations",
    "procrastinate_workers",
}


async def copy_out(db: Connection, archive: ZipFile) -> Manifest:
    """All tables as they were at one moment. It holds up no reader or writer."""
    await db.execute(_SESSION)
    async with db.transaction():
        await db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        tables = (await _columns_by_table(db)).items()
        manifest = Manifest(
            version=version("insightgap"),
            made_at=(await one(db, "SELECT now()"))["now"],
            migrations=tuple(sorted(await applied(db))),
            tables=tuple([await _save(db, archive, *table) for table in tables]),
            # Sequences know no snapshot. Read after it began, they are past every id in it.
            sequences=await _sequences(db),
        )
    add_manifest(archive, manifest)
    return manifest


async def _save(
    db: Connection, archive: ZipFile, name: str, columns: tuple[str, ...]
) -> SavedTable:
    digest, saved = hashlib.sha256(), 0
    member: Any = archive.open(member_of(name), "w", force_zip64=True)
    with BufferedWriter(member, _BLOCK_BYTES) as file:
        async with db.cursor().copy(
            SQL("COPY {} TO STDOUT").format(_target(name, columns))
        ) as copy:
            async for row in copy:
                file.write(row)
                digest.update(row)
                saved += 1
    return SavedTable(name=name, columns=columns, rows=saved, sha256=digest.hexdigest())


async def copy_in(db: Connection, backup: Backup) -> list[SavedTable]:
    """In place of all that the schema holds, in the caller's transaction. Gives what was loaded.

    The schema comes from this program's own migrations, so nothing in the file is ever run.
    """
    manifest = backup.manifest
    await db.execute(_SESSION)
    await _empty_schema(db)
    await create_as_of(db, manifest.migrations)
    known = await _columns_by_table(db)
    tables = [table for table in manifest.tables if table.name in known]
    if missing := known.keys() - {table.name for table in tables}:
        raise damaged(f"the table {min(missing)} is missing")
    try:
        async with _loosened(db):
            for table in tables:
                await _load(db, backup, table)
        await _set_sequences(db, manifest.sequences)
    except (psycopg.DataError, psycopg.IntegrityError) as error:
        raise damaged(error.diag.message_primary or "it holds a value that does not fit") from None
    await migrate(db)
    await db.execute(
        SQL("ANALYZE {}").format(SQL(", ").join(map(_own, await _columns_by_table(db))))
    )
    return tables


async def _load(db: Connection, backup: Backup, table: SavedTable) -> None:
    await db.execute(SQL("DELETE FROM {}").format(_own(table.name)))  # A migration may add rows.
    cursor, target = db.cursor(), _target(table.name, table.columns)
    try:
        async with cursor.copy(SQL("COPY {} FROM STDIN").format(target)) as copy:
            with backup.open(table) as member:
                while block := member.read(_BLOCK_BYTES):
                    await copy.write(block)
    except psycopg.ProgrammingError:
        raise damaged(f"the table {table.name} has other columns than it should") from None
    if cursor.rowcount != table.rows:
        raise damaged(f"the table {table.name} has {cursor.rowcount} of its {table.rows} rows")


async def _set_sequences(db: Connection, last_values: dict[str, int]) -> None:
    await db.execute(
        """
        SELECT setval(oid, value) FROM unnest(%s::text[], %s::bigint[]) AS saved (name, value)
        JOIN pg_class ON relname = name AND relnamespace = 'insightgap'::regnamespace AND relkind = 'S'
        """,
        [list(last_values), list(last_values.values())],
    )


def _own(table: str) -> Identifier:
    return Identifier("insightgap", table)


def _target(table: str, columns: tuple[str, ...]) -> Composed:
    return SQL("{} ({})").format(_own(table), SQL(", ").join(map(Identifier, columns)))


# Whether a database is free for a restore: nobody uses it, and it holds nothing of anyone's.


async def require_unused(db: Connection) -> None:
    """A process that starts from now on waits until the caller's transaction ends."""
    if not await applied(db):
        return
    await db.execute("LOCK TABLE insightgap.migrations")
    for _ in range(10):  # The connections of a command that just ended linger for a moment.
        if not await _in_use(db):
            return
        await asyncio.sleep(0.1)
    raise Problem(
        "database_in_use",
        "Another process of insightgap is using the database.",
        "Stop every serve, worker, chat and mcp, then run this again. Nothing was changed.",
    )


async def _in_use(db: Connection) -> bool:
    await db.execute("SELECT pg_stat_clear_snapshot()")
    row = await one(
        db,
        """
        SELECT EXISTS (
            SELECT FROM pg_stat_activity
            WHERE datname = current_database() AND pid <> pg_backend_pid()
              AND starts_with(application_name, %s))
        """,
        [APPLICATION],
    )
    return bool(row["exists"])


async def tables_with_data(db: Connection) -> list[str]:
    holding = []
    for table in sorted((await _columns_by_table(db)).keys() - _TRACES):
        query = SQL("SELECT FROM {} LIMIT 1").format(_own(table))
        if (await db.execute(query)).rowcount:
            holding.append(table)
    return holding


# What the schema holds, asked of Postgres, so that no list of tables can fall behind.


async def _columns_by_table(db: Connection) -> dict[str, tuple[str, ...]]:
    """`migrations` is left out, since it describes the schema."""
    found = await rows(
        db,
        """
        SELECT relname, array_agg(attname::text ORDER BY attnum) AS columns
        FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
        WHERE relnamespace = to_regnamespace('insightgap') AND relkind = 'r'
          AND relname <> 'migrations' AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
        GROUP BY relname ORDER BY relname
        """,
    )
    return {row["relname"]: tuple(row["columns"]) for row in found}


async def _sequences(db: Connection) -> dict[str, int]:
    found = await rows(
        db,
        "SELECT sequencename, last_value FROM pg_sequences"
        " WHERE schemaname = 'insightgap' AND last_value IS NOT NULL",
    )
    return {row["sequencename"]: row["last_value"] for row in found}


@asynccontextmanager
async def _loosened(db: Connection) -> AsyncIterator[None]:
    """For loading tables in any order: foreign keys, triggers and plain indexes come afterwards.

    An owner may do this, whereas session_replication_role needs a superuser.
    """
    steps = await rows(
        db,
        """
        WITH own AS (SELECT oid::regclass AS name FROM pg_class
                     WHERE relnamespace = 'insightgap'::regnamespace AND relkind = 'r')
        SELECT 1 AS turn, format('ALTER TABLE %s DROP CONSTRAINT %I', name, conname) AS before,
               format('ALTER TABLE %s ADD CONSTRAINT %I %s', name, conname,
                      pg_get_constraintdef(oid)) AS after
        FROM own JOIN pg_constraint ON conrelid = name WHERE contype = 'f'
        UNION ALL
        SELECT 2, format('ALTER TABLE %s DISABLE TRIGGER %I', name, tgname),
               format('ALTER TABLE %s ENABLE TRIGGER %I', name, tgname)
        FROM own JOIN pg_trigger ON tgrelid = name WHERE NOT tgisinternal
        UNION ALL
        SELECT 3, format('DROP INDEX %s', indexrelid::regclass), pg_get_indexdef(indexrelid)
        FROM own JOIN pg_index ON indrelid = name WHERE NOT indisunique AND NOT indisexclusion
        ORDER BY turn
        """,
    )
    await db.execute("; ".join(step["before"] for step in steps).encode())
    yield
    await db.execute("; ".join(step["after"] for step in reversed(steps)).encode())


async def _empty_schema(db: Connection) -> None:
    """The schema itself stays, and pgvector in it, since the user may be unable to make either.

    There is no CASCADE, which would reach whatever others have built on these tables elsewhere.
    """
    while drops := await _drops(db):
        refusals = [refusal for drop in drops if (refusal := await _try(db, drop))]
        if len(refusals) == len(drops):
            raise Problem(
                "database_shared",
                f"Something outside the schema insightgap rests on it: {refusals[0]}.",
                "Drop that first, or restore into another database. Nothing was changed.",
            )


async def _drops(db: Connection) -> list[str]:
    """Views and tables go in one statement each, so that they may refer to one another."""
    found = await rows(
        db,
        """
        SELECT format('DROP %s %s', type, string_agg(identity, ', ')) AS drop
        FROM pg_depend member, pg_identify_object(classid, objid, 0)
        WHERE refclassid = 'pg_namespace'::regclass AND refobjid = to_regnamespace('insightgap')
          AND type IN ('view', 'materialized view', 'table', 'function', 'type', 'sequence')
          AND NOT EXISTS (  -- part of an extension, or of a table
              SELECT FROM pg_depend WHERE (classid, objid) = (member.classid, member.objid)
              AND (deptype = 'e' OR type = 'sequence' AND deptype IN ('a', 'i')))
        GROUP BY type, CASE WHEN type IN ('function', 'type') THEN identity END
        ORDER BY type NOT LIKE '%view', type <> 'table'
        """,
    )
    return [row["drop"] for row in found]


async def _try(db: Connection, drop: str) -> str | None:
    """Why it cannot be dropped yet, if it cannot."""
    try:
        async with db.transaction():
            await db.execute(drop.encode())
    except psycopg.errors.DependentObjectsStillExist as error:
        return (error.diag.message_detail or str(error)).partition("\n")[0]
    return None
