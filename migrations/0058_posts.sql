-- Which parts were posted with files, counted from 0. Their hashes used to say so.
ALTER TABLE outbox ADD with_files integer[] NOT NULL DEFAULT '{}';
UPDATE outbox SET
    with_files = ARRAY(SELECT n - 1 FROM unnest(hashes) WITH ORDINALITY AS part (hash, n)
                       WHERE starts_with(hash, 'file:')),
    hashes = ARRAY(SELECT replace(hash, 'file:', '')
                   FROM unnest(hashes) WITH ORDINALITY AS part (hash, n) ORDER BY n)
WHERE array_to_string(hashes, ' ') LIKE '%file:%';

-- Each post asks whether its channel sees what others share, or has drawn on anyone's messages.
CREATE INDEX ON shelves (channel_id) WHERE to_workspace;
CREATE INDEX ON skills (channel_id) WHERE to_workspace;
CREATE INDEX ON provenance (channel_id, entry_id) WHERE source_kind = 'memory';

-- Leases channels, and gives the post that is next in each. Workspaces get equal shares, and each
-- one's goes to the channels that waited longest. Like a queue, the outbox is empty when it is
-- analysed and full a moment later, so it is planned once, with no scans.
CREATE FUNCTION lease_posts(
    taker uuid, length interval, platforms text[], only_channel bigint, most integer)
RETURNS SETOF outbox LANGUAGE plpgsql ROWS 1
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    channel bigint;
BEGIN
    FOR channel IN
        SELECT channel_id FROM (
            SELECT channel_id, leased_until, row_number() OVER (  -- Those being served count first.
                PARTITION BY workspace ORDER BY leased_until < now(), leased_until) AS place
            FROM senders JOIN channels ON channels.id = channel_id
            WHERE channel_id = ANY (ARRAY(SELECT channel_id FROM outbox_due))
              AND platform = ANY (platforms) AND channel_id = coalesce(only_channel, channel_id)) line
        WHERE leased_until < now() ORDER BY place, leased_until LIMIT most
    LOOP
        PERFORM FROM senders WHERE channel_id = channel AND leased_until < now()
        FOR NO KEY UPDATE SKIP LOCKED;
        CONTINUE WHEN NOT FOUND;
        -- Read after the lock, so that it shows all that the last holder did.
        RETURN QUERY SELECT * FROM outbox WHERE id = (
            SELECT min(id) FROM (SELECT id FROM outbox_due WHERE channel_id = channel OFFSET 0) due);
        IF FOUND THEN
            UPDATE senders SET holder = taker, leased_until = now() + length
            WHERE channel_id = channel;
        END IF;
    END LOOP;
END $$;
