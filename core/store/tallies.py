"""Counts that all processes add to, and that never go down."""

from core.store.database import Connection, rows


async def tally(db: Connection, name: str, **amounts: int) -> None:
    """Each keyword is a label, from a short and closed list."""
    await db.execute(
        "INSERT INTO tallies (name, label, amount)"
        " SELECT %s, * FROM unnest(%s::text[], %s::bigint[])",
        [name, list(amounts), list(amounts.values())],
    )


async def totals(db: Connection, name: str) -> dict[str, int]:
    query = "SELECT label, sum(amount) AS total FROM tallies WHERE name = %s GROUP BY label"
    return {row["label"]: int(row["total"]) for row in await rows(db, query, [name])}


async def fold_tallies(db: Connection) -> None:
    """One statement, so that a reader sees either the parts or their sum."""
    await db.execute(
        """
        WITH parts AS (
            DELETE FROM tallies WHERE id IN (
                SELECT id FROM tallies WHERE (name, label) IN (
                    SELECT name, label FROM tallies GROUP BY name, label HAVING count(*) > 1)
                FOR UPDATE SKIP LOCKED)
            RETURNING *)
        INSERT INTO tallies (name, label, amount)
        SELECT name, label, sum(amount) FROM parts GROUP BY name, label
        """
    )
