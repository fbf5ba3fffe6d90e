-- Each memory is an entry of the index, whose shelf says who sees it.
CREATE TABLE memories (
    id bigint PRIMARY KEY REFERENCES entries ON DELETE CASCADE,
    passage_id bigint NOT NULL UNIQUE,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    kind text NOT NULL CHECK (kind IN ('fact', 'preference', 'conclusion', 'event', 'message')),
    author text NOT NULL,  -- for a message of the bot's, the person whom it answered
    name text NOT NULL,
    from_bot boolean NOT NULL,
    text text NOT NULL,
    said_at timestamptz NOT NULL,
    thread text,
    turn integer,  -- its place among the thread's memories of the same kind
    importance real NOT NULL,
    act text NOT NULL,  -- of an event or a conclusion: asked, researched, saved, ...
    topic text NOT NULL,  -- and what that was about
    answer_id uuid REFERENCES answers ON DELETE CASCADE,  -- It rests on this, and goes with it.
    fingerprint bytea,  -- equal for repeats
    gist text COLLATE "C",  -- a short statement's words, by which a correction finds it
    superseded_by bigint REFERENCES memories ON DELETE SET NULL
);
CREATE INDEX ON memories (channel_id, thread, kind, turn) WHERE thread IS NOT NULL;
CREATE INDEX ON memories (channel_id, kind, said_at) INCLUDE (passage_id);
CREATE INDEX ON memories (author, kind, said_at);
CREATE INDEX ON memories (channel_id, fingerprint) WHERE fingerprint IS NOT NULL;
CREATE INDEX ON memories (channel_id, gist) WHERE gist IS NOT NULL;
CREATE INDEX ON memories (answer_id) WHERE answer_id IS NOT NULL;
CREATE INDEX ON memories (superseded_by) WHERE superseded_by IS NOT NULL;

CREATE TABLE thread_summaries (
    channel_id bigint REFERENCES channels ON DELETE CASCADE,
    thread text,
    through integer NOT NULL,  -- the last turn that it covers
    text text NOT NULL,
    PRIMARY KEY (channel_id, thread)
);

CREATE TABLE preferences (
    workspace text,
    author text,
    name text CHECK (name IN ('language', 'length', 'level', 'zone')),
    value text NOT NULL,
    memory_id bigint REFERENCES memories ON DELETE CASCADE,  -- the words that stated it
    PRIMARY KEY (workspace, author, name)
);
CREATE INDEX ON preferences (memory_id);

-- What was just said and answered, until a job has made memories of it.
CREATE TABLE unnoted_exchanges (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    author text NOT NULL,
    note jsonb NOT NULL
);

-- However a memory goes, its entry goes too, and so does a summary that may repeat it.
CREATE FUNCTION unindex_memories() RETURNS trigger LANGUAGE plpgsql
SET search_path FROM CURRENT AS $$
BEGIN
    IF EXISTS (SELECT FROM deleted) THEN
        DELETE FROM entries WHERE id = ANY (ARRAY(SELECT id FROM deleted));
        DELETE FROM derivations
        WHERE kind = 'memory' AND key = ANY (ARRAY(SELECT id::text FROM deleted));
        DELETE FROM thread_summaries
        WHERE (channel_id, thread) IN (SELECT channel_id, thread FROM deleted WHERE kind = 'message');
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER unindex AFTER DELETE ON memories REFERENCING OLD TABLE AS deleted
    FOR EACH STATEMENT EXECUTE FUNCTION unindex_memories();
