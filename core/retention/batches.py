"""What goes, one batch at a time. docs/retention.md has the decision for every table.

A batch takes the oldest rows from an index, and passes by those that someone else has locked.
"""

from datetime import timedelta

from core.store.database import Connection, rows

BATCH_ROWS = 500
_USAGE_SHOWN_FOR = timedelta(days=367)  # by `usage --days 366`
_DIGEST_AWAITED_FOR = timedelta(days=366)  # Or one idle channel would keep its sources' items.

_UNNEEDED_ITEMS = """
    WITH batch AS (SELECT * FROM items WHERE id = ANY (%(ids)s) AND author IS NULL),
    followers AS (SELECT * FROM subscriptions WHERE source_id IN (SELECT source_id FROM batch)),
    awaited AS (
        SELECT id FROM batch WHERE EXISTS (
            SELECT FROM followers WHERE source_id = batch.source_id AND seen_through < batch.id)
        UNION ALL  -- for `more`
        SELECT unnest((
            SELECT item_ids FROM digests WHERE channel_id = reader.channel_id
            ORDER BY id DESC LIMIT 1))
        FROM (SELECT DISTINCT channel_id FROM followers) reader
        UNION ALL
        SELECT item_id FROM watch_chores WHERE kind = 'news')
    DELETE FROM items WHERE id IN (
        SELECT id FROM batch WHERE NOT EXISTS (SELECT FROM cards WHERE item_id = batch.id)
        EXCEPT
        SELECT id FROM batch JOIN awaited USING (id) WHERE first_seen_at > now() - %(awaited)s)
"""

# Rows that no edit, reply, click or erasure can lead to. Buttons are erased through their row.
_UNREACHABLE_POSTS = """
    DELETE FROM outbox WHERE id = ANY (%s)
        AND (message IS NULL AND refs = '{}'
            OR key = token AND coalesce(message -> 'subject', 'null') = 'null')
        AND NOT EXISTS (SELECT FROM buttons WHERE outbox_id = outbox.id)
"""
# Of a posted message only its subject is read again, and the text of a run's open question.
_WORDS_OF_POSTS = """
    UPDATE outbox SET pruned_version = version, message = CASE
        WHEN starts_with(key, 'run:') AND message -> 'buttons' <> '[]' THEN message
        ELSE message || '{"blocks": [], "buttons": []}' END
    WHERE id = ANY (%s)
"""


async def prune_items(db: Connection, kept_for: timedelta) -> None:
    # Locked first and judged in a later statement, which sees a vote that came in between.
    found = await rows(
        db,
        "SELECT id FROM items WHERE NOT held AND needed_at < now() - %s"
        " ORDER BY needed_at LIMIT %s FOR UPDATE SKIP LOCKED",
        [kept_for, BATCH_ROWS],
    )
    if ids := [row["id"] for row in found]:
        await db.execute(_UNNEEDED_ITEMS, {"ids": ids, "awaited": _DIGEST_AWAITED_FOR})
        await db.execute("UPDATE items SET needed_at = now() WHERE id = ANY (%s)", [ids])


async def prune_outbox(db: Connection, kept_for: timedelta) -> None:
    found = await rows(
        db,
        "SELECT id FROM outbox WHERE pruned_version < version AND state <> 'waiting'"
        " AND created_at < now() - %s ORDER BY created_at LIMIT %s FOR UPDATE SKIP LOCKED",
        [kept_for, BATCH_ROWS],
    )
    if ids := [row["id"] for row in found]:
        await db.execute(_UNREACHABLE_POSTS, [ids])
        await db.execute(_WORDS_OF_POSTS, [ids])


async def prune_inbox(db: Connection, kept_for: timedelta) -> None:
    """The last event of a DM stays: it is how Home knows whose DM that is."""
    await db.execute(
        """
        DELETE FROM inbox WHERE id = ANY (ARRAY(
            SELECT id FROM inbox old WHERE handled_at < now() - %s
                AND (NOT (SELECT direct FROM channels WHERE id = channel_id) OR EXISTS (
                    SELECT FROM inbox WHERE author = old.author AND channel_id = old.channel_id
                        AND received_at > old.received_at))
            ORDER BY handled_at LIMIT %s FOR UPDATE SKIP LOCKED))
        """,
        [kept_for, BATCH_ROWS],
    )


async def prune_model_calls(db: Connection, kept_for: timedelta) -> None:
    await db.execute(
        "DELETE FROM model_calls WHERE id = ANY (ARRAY(SELECT id FROM model_calls"
        " WHERE called_at < now() - %s ORDER BY called_at LIMIT %s FOR UPDATE SKIP LOCKED))",
        [max(kept_for, _USAGE_SHOWN_FOR), BATCH_ROWS],
    )
