ALTER TABLE answers
    -- For a verdict, the parts that were checked.
    ADD COLUMN claims text[] NOT NULL DEFAULT '{}',
    -- What its messages say once it is withdrawn, where the usual sentence would not do.
    ADD COLUMN if_withdrawn text NOT NULL DEFAULT '';

-- Watches, alerts and briefs each rest on a row of `answers`, and so go with their documents and
-- memories as an answer does. The documents that a watch only quotes are in `derivations`.
CREATE TABLE watches (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    key text NOT NULL,  -- equal for the same claim or report
    author text NOT NULL,
    asker text NOT NULL,  -- whose claim or question it is
    answer_id uuid NOT NULL REFERENCES answers ON DELETE CASCADE,
    message_key text NOT NULL,  -- the message in whose thread it speaks
    conclusion jsonb NOT NULL,
    searchable boolean NOT NULL,  -- Its title repeats no document and no memory.
    paused boolean NOT NULL DEFAULT false,
    weighed bigint[] NOT NULL DEFAULT '{}',  -- hashes of the latest sentences that a model read for it
    pages_read_at timestamptz NOT NULL DEFAULT '-infinity',
    searched_at timestamptz NOT NULL DEFAULT '-infinity',
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (channel_id, key)
);
CREATE INDEX ON watches (answer_id);
CREATE INDEX ON watches (channel_id) WHERE NOT paused;

CREATE FUNCTION untrack_watch() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    DELETE FROM derivations WHERE kind = 'watch' AND key = OLD.answer_id::text;
    RETURN NULL;
END $$;
CREATE TRIGGER untrack AFTER DELETE OR UPDATE OF answer_id ON watches
    FOR EACH ROW EXECUTE FUNCTION untrack_watch();

CREATE TABLE alerts (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    watch_id bigint NOT NULL REFERENCES watches ON DELETE CASCADE,
    answer_id uuid NOT NULL REFERENCES answers ON DELETE CASCADE,
    changes jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON alerts (watch_id);
CREATE INDEX ON alerts (answer_id);

CREATE TABLE brief_schedules (
    channel_id bigint PRIMARY KEY REFERENCES channels ON DELETE CASCADE,
    written text NOT NULL,
    cron text NOT NULL,
    zone text NOT NULL,
    author text NOT NULL
);

CREATE TABLE briefs (
    answer_id uuid PRIMARY KEY REFERENCES answers ON DELETE CASCADE,
    people text[] NOT NULL  -- whose words or votes it repeats
);

-- All that the watches and briefs have to do, in one table, so that a tick is one query.
CREATE TABLE watch_chores (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    local boolean NOT NULL,  -- Only the channel's terminal chat takes it up.
    kind text NOT NULL CHECK (kind IN ('news', 'web', 'brief')),
    item_id bigint,  -- News is an item or a document, which may be gone by its turn.
    document_id bigint,
    before_watch bigint,  -- It is no news to this watch, nor to later ones.
    due_at timestamptz NOT NULL DEFAULT '-infinity',
    offer_at timestamptz NOT NULL DEFAULT '-infinity'  -- when a tick next makes a job for it
);
CREATE INDEX watch_chores_offered ON watch_chores (offer_at) WHERE NOT local;
CREATE INDEX ON watch_chores (channel_id, kind, id);
CREATE UNIQUE INDEX ON watch_chores (channel_id, kind) WHERE kind <> 'news';

-- News is marked in the transaction that stores it. A cursor over ids would pass by a row that
-- commits late, and would not see an item that was edited or a document that was shared.
CREATE FUNCTION mark_item_for_watches() RETURNS trigger LANGUAGE plpgsql
SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO watch_chores (channel_id, local, kind, item_id)
    SELECT channel_id, platform = 'local', 'news', NEW.id
    FROM subscriptions JOIN channels ON channels.id = channel_id
    WHERE source_id = NEW.source_id
        AND EXISTS (SELECT FROM watches WHERE channel_id = channels.id AND NOT paused);
    RETURN NULL;
END $$;
CREATE TRIGGER mark_new AFTER INSERT ON items
    FOR EACH ROW EXECUTE FUNCTION mark_item_for_watches();
CREATE TRIGGER mark_edited AFTER UPDATE OF title, text ON items
    FOR EACH ROW WHEN ((OLD.title, OLD.text) <> (NEW.title, NEW.text))
    EXECUTE FUNCTION mark_item_for_watches();

-- A source's items are stored before the channel follows it.
CREATE FUNCTION mark_source_for_watches() RETURNS trigger LANGUAGE plpgsql
SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO watch_chores (channel_id, local, kind, item_id)
    SELECT channels.id, platform = 'local', 'news', items.id FROM channels, items
    WHERE channels.id = NEW.channel_id AND source_id = NEW.source_id AND published_at >= (
        SELECT date_trunc('day', min(created_at)) FROM watches
        WHERE channel_id = NEW.channel_id AND NOT paused);
    RETURN NULL;
END $$;
CREATE TRIGGER mark_followed AFTER INSERT ON subscriptions
    FOR EACH ROW EXECUTE FUNCTION mark_source_for_watches();

CREATE FUNCTION mark_document_for_watches() RETURNS trigger LANGUAGE plpgsql
SET search_path FROM CURRENT AS $$
DECLARE
    earlier_shelf bigint;
BEGIN
    IF TG_OP = 'UPDATE' THEN
        earlier_shelf := OLD.shelf_id;
    END IF;
    INSERT INTO watch_chores (channel_id, local, kind, document_id)
    SELECT reader.id, reader.platform = 'local', 'news', NEW.id
    FROM documents JOIN entries USING (id)
    JOIN channels owner ON owner.id = documents.channel_id
    JOIN channels reader ON reader.workspace = owner.workspace
    JOIN shelves shelf ON shelf.id = entries.shelf_id
    WHERE documents.id = NEW.id
        AND (shelf.to_workspace OR reader.id = ANY (shelf.to_channels || owner.id))
        AND NOT EXISTS (
            SELECT FROM shelves WHERE id = earlier_shelf
                AND (to_workspace OR reader.id = ANY (to_channels || owner.id)))
        AND EXISTS (SELECT FROM watches WHERE channel_id = reader.id AND NOT paused);
    RETURN NULL;
END $$;
CREATE TRIGGER mark_new AFTER INSERT ON documents
    FOR EACH ROW EXECUTE FUNCTION mark_document_for_watches();
CREATE TRIGGER mark_shared AFTER UPDATE OF shelf_id ON entries
    FOR EACH ROW WHEN (OLD.shelf_id <> NEW.shelf_id)
    EXECUTE FUNCTION mark_document_for_watches();
