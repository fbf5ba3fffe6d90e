"""Copying every table out to a backup, and in from one. COPY's text form suits every Postgres."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from importlib.metadata import version

import psycopg
from psycopg.sql import SQL, Composed, Identifier

from adapters.postgres import catalogue
from adapters.postgres.archive import Backup, Manifest, Table, Writer, damaged
from core.store.database import Connection, one
from core.store.migrations import applied, create_as_of, migrate

_BLOCK_BYTES = 2**18
# Whatever the server's defaults are, values are written in one way, and a long copy is not cut off.
_SESSION = """
    SET client_encoding = 'UTF8'; SET DateStyle = 'ISO'; SET IntervalStyle = 'postgres';
    SET extra_float_digits = 3; SET bytea_output = 'hex';
    SELECT set_config(name, '0', false) FROM pg_settings WHERE name IN (
        'statement_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout')
"""


async def copy_out(db: Connection, writer: Writer) -> Manifest:
    """All tables as they were at one moment. It holds up no reader or writer."""
    await db.execute(_SESSION)
    async with db.transaction():
        await db.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        manifest = Manifest(
            version=version("insightgap"),
            made_at=(await one(db, "SELECT now()"))["now"],
            migrations=tuple(sorted(await applied(db))),
            tables=tuple(await _save_tables(db, writer)),
            # Sequences know no snapshot. Read after it began, they are past every id in it.
            sequences=await catalogue.sequences(db),
        )
    writer.finish(manifest)
    return manifest


async def _save_tables(db: Connection, writer: Writer) -> list[Table]:
    saved = []
    for name, columns in (await catalogue.tables(db)).items():
        # If the disk fills up, the copy must end before the transaction can.
        async with aclosing(_blocks(db, name, columns)) as blocks:
            saved.append(await writer.add(name, columns, blocks))
    return saved


async def _blocks(db: Connection, name: str, columns: tuple[str, ...]) -> AsyncGenerator[bytes]:
    block = bytearray()
    async with db.cursor().copy(SQL("COPY {} TO STDOUT").format(_target(name, columns))) as copy:
        async for row in copy:
            block += row
            if len(block) >= _BLOCK_BYTES:
                yield bytes(block)
                block.clear()
    yield bytes(block)


async def copy_in(db: Connection, backup: Backup) -> list[Table]:
    """In place of all that the schema holds, in the caller's transaction. Gives what was loaded.

    The schema comes from this program's own migrations, so nothing in the file is ever run.
    """
    manifest = backup.manifest
    await db.execute(_SESSION)
    await catalogue.empty_schema(db)
    await create_as_of(db, manifest.migrations)
    known = await catalogue.tables(db)
    tables = [table for table in manifest.tables if table.name in known]
    if missing := known.keys() - {table.name for table in tables}:
        raise damaged(f"the table {min(missing)} is missing")
    try:
        async with catalogue.loosened(db):
            for table in tables:
                await _load(db, backup, table)
        await _set_sequences(db, manifest.sequences)
    except (psycopg.DataError, psycopg.IntegrityError) as error:
        raise damaged(error.diag.message_primary or "it holds a value that does not fit") from None
    await migrate(db)
    await db.execute(
        SQL("ANALYZE {}").format(SQL(", ").join(map(_own, await catalogue.tables(db))))
    )
    return tables


async def _load(db: Connection, backup: Backup, table: Table) -> None:
    await db.execute(SQL("DELETE FROM {}").format(_own(table.name)))  # A migration may add rows.
    cursor, target = db.cursor(), _target(table.name, table.columns)
    try:
        async with cursor.copy(SQL("COPY {} FROM STDIN").format(target)) as copy:
            for block in backup.blocks(table):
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
