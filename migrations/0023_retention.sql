-- One row: when the next pruning is due, for all processes together.
CREATE TABLE retention (due_at timestamptz PRIMARY KEY);
INSERT INTO retention VALUES (now() + interval '1 hour');

-- When an item left its source, or retention last found a reason to keep it. Counting from its
-- arrival would let one empty reply of a feed turn all of that feed's old items into news.
ALTER TABLE items ADD needed_at timestamptz NOT NULL DEFAULT now();
CREATE INDEX items_unlisted ON items (needed_at) WHERE NOT held;

CREATE FUNCTION note_item_unlisted() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.needed_at := now();
    RETURN NEW;
END $$;
CREATE TRIGGER note_unlisted BEFORE UPDATE OF held ON items
    FOR EACH ROW WHEN (OLD.held AND NOT NEW.held) EXECUTE FUNCTION note_item_unlisted();

-- The version that retention has dealt with, so that it reads no row twice.
ALTER TABLE outbox ADD pruned_version integer NOT NULL DEFAULT 0;
CREATE INDEX outbox_unpruned ON outbox (created_at)
    WHERE pruned_version < version AND state <> 'waiting';

CREATE INDEX ON inbox (handled_at) WHERE handled_at IS NOT NULL;
CREATE INDEX ON model_calls (called_at);
