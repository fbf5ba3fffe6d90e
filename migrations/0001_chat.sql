-- People are named by key, "PLATFORM:USER". Every row that holds a person's words has an `author`.

CREATE TABLE service_turns (
    service text PRIMARY KEY,
    next_at timestamptz NOT NULL
);

-- With no INSIGHTGAP_WORKSPACES, each platform serves the first workspace that it meets.
CREATE TABLE first_workspaces (
    platform text PRIMARY KEY,
    ref text NOT NULL
);

CREATE TABLE channels (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    key text NOT NULL UNIQUE,
    platform text NOT NULL,
    workspace text NOT NULL,
    ref text NOT NULL,
    name text NOT NULL DEFAULT '',
    direct boolean NOT NULL DEFAULT false,
    outsiders boolean NOT NULL,
    open_to_all boolean NOT NULL DEFAULT false,
    checked_at timestamptz,
    closed text  -- why nothing can be posted there
);
CREATE INDEX ON channels (workspace);

CREATE TABLE members (
    workspace text,
    person text,
    name text NOT NULL DEFAULT '',
    zone text,
    guest boolean NOT NULL DEFAULT false,
    platform_role smallint NOT NULL DEFAULT 1,
    granted_role smallint,
    checked_at timestamptz,
    PRIMARY KEY (workspace, person)
);

CREATE TABLE inbox (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    platform text NOT NULL,
    key text NOT NULL,
    channel_id bigint NOT NULL REFERENCES channels,
    author text NOT NULL,
    event jsonb,  -- Erased once handled. The key stays, to recognise a replay.
    attempts integer NOT NULL DEFAULT 0,
    received_at timestamptz NOT NULL DEFAULT now(),
    handled_at timestamptz,
    UNIQUE (platform, key)
);
CREATE INDEX ON inbox (author, received_at);

-- Files that came with an event, kept until it is handled.
CREATE TABLE uploads (
    inbox_id bigint REFERENCES inbox ON DELETE CASCADE,
    position integer,
    name text NOT NULL,
    ref text NOT NULL,
    content bytea NOT NULL,
    problem text[],  -- code, cause, remedy
    PRIMARY KEY (inbox_id, position)
);

-- Which files the bot was given, since platforms report every deletion.
CREATE TABLE given_files (
    ref text,
    channel_id bigint REFERENCES channels,
    PRIMARY KEY (ref, channel_id)
);

-- One row for each Message. An edit raises `version`, and the sender catches up with it.
CREATE TABLE outbox (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    channel_id bigint NOT NULL REFERENCES channels,
    key text NOT NULL,
    token text NOT NULL,  -- random; the platform's idempotency keys and button ids derive from it
    message jsonb,  -- null when it is withdrawn
    asker text,
    thread text,
    under text,
    private boolean NOT NULL,
    ticket text,
    version integer NOT NULL DEFAULT 1,
    state text NOT NULL DEFAULT 'waiting' CHECK (state IN ('waiting', 'sent', 'failed', 'unknown')),
    refs text[] NOT NULL DEFAULT '{}',  -- the platform's id of each part that is posted
    hashes text[] NOT NULL DEFAULT '{}',  -- what each of those shows, then the part being sent
    sending_since timestamptz,  -- set while it is unknown whether the next part arrived
    squeeze integer NOT NULL DEFAULT 0,
    failures integer NOT NULL DEFAULT 0,
    error text,
    due_at timestamptz NOT NULL DEFAULT now(),
    created_at timestamptz NOT NULL DEFAULT now(),
    posted_at timestamptz,
    UNIQUE (channel_id, key)
);
CREATE INDEX outbox_waiting ON outbox (channel_id, id) WHERE state = 'waiting';
CREATE INDEX ON outbox USING gin (refs) WITH (fastupdate = off);

CREATE TABLE buttons (
    id text PRIMARY KEY,
    channel_id bigint NOT NULL REFERENCES channels,
    outbox_id bigint REFERENCES outbox ON DELETE SET NULL,
    action text NOT NULL,
    arguments jsonb NOT NULL,
    form jsonb
);
CREATE INDEX ON buttons (outbox_id);

-- At most one process sends to a channel at a time: the holder of its lease.
CREATE TABLE senders (
    channel_id bigint PRIMARY KEY REFERENCES channels,
    holder uuid,
    leased_until timestamptz NOT NULL DEFAULT '-infinity',
    next_post_at timestamptz NOT NULL DEFAULT '-infinity',
    paused_until timestamptz NOT NULL DEFAULT '-infinity'
);

-- New public messages keep their order and the platform's pace. Edits and private answers do not
-- wait for them.
CREATE VIEW outbox_due AS
SELECT post.id, post.channel_id
FROM outbox post JOIN senders sender USING (channel_id)
WHERE post.state = 'waiting' AND post.due_at <= now() AND sender.paused_until <= now()
  AND (post.private OR post.posted_at IS NOT NULL OR post.message IS NULL OR (
      sender.next_post_at <= now() AND NOT EXISTS (
          SELECT FROM outbox older
          WHERE older.channel_id = post.channel_id AND older.id < post.id
            AND older.state = 'waiting' AND older.posted_at IS NULL AND NOT older.private)));
