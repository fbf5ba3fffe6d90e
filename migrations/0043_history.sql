-- Channels whose messages are searchable. Each is read whole, again and again, in passes.
CREATE TABLE histories (
    channel_id bigint PRIMARY KEY REFERENCES channels ON DELETE CASCADE,
    since timestamptz NOT NULL,
    due_at timestamptz NOT NULL DEFAULT now(),  -- the next pass
    began_at timestamptz,  -- the pass that is under way
    held_until timestamptz NOT NULL DEFAULT now(),  -- a job's lease, or a pause that was asked for
    read_at timestamptz,  -- when a pass was last complete
    problem text[]  -- code, cause, remedy
);

-- What a pass has yet to read.
CREATE TABLE history_pages (
    channel_id bigint REFERENCES histories ON DELETE CASCADE,
    thread text,  -- empty for the channel itself
    cursor text NOT NULL DEFAULT '',
    PRIMARY KEY (channel_id, thread)
);

-- Each is an entry of the index, whose one passage has its words.
CREATE TABLE history_messages (
    id bigint PRIMARY KEY REFERENCES entries ON DELETE CASCADE,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    ref text NOT NULL,
    thread text,  -- also for the message that it began with
    conversation text NOT NULL,  -- the thread, or else the day
    author text NOT NULL,
    name text NOT NULL,
    url text NOT NULL,
    said_at timestamptz NOT NULL,
    changed_at timestamptz NOT NULL,  -- by the platform's clock
    seen_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (channel_id, ref)
);
CREATE INDEX ON history_messages (channel_id, conversation, said_at);
CREATE INDEX ON history_messages (channel_id, said_at);

-- A page that was fetched just before a deletion must not bring the message back.
CREATE TABLE history_deletions (
    channel_id bigint REFERENCES histories ON DELETE CASCADE,
    ref text,
    deleted_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (channel_id, ref)
);

-- What they said up to then is never read again. Until now, only a blank name told of `forget me`.
ALTER TABLE members ADD forgotten_at timestamptz;
UPDATE members SET forgotten_at = now() WHERE name = '' AND checked_at IS NULL;
