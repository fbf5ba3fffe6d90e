"""What the schema holds, asked of Postgres, so that no list of tables can fall behind."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import psycopg

from core.errors import Problem
from core.store.database import Connection, rows


async def tables(db: Connection) -> dict[str, tuple[str, ...]]:
    """With their columns. `migrations` is left out, since it describes the schema."""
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


async def sequences(db: Connection) -> dict[str, int]:
    found = await rows(
        db,
        "SELECT sequencename, last_value FROM pg_sequences"
        " WHERE schemaname = 'insightgap' AND last_value IS NOT NULL",
    )
    return {row["sequencename"]: row["last_value"] for row in found}


@asynccontextmanager
async def loosened(db: Connection) -> AsyncIterator[None]:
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


async def empty_schema(db: Connection) -> None:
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
