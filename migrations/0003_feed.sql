-- Sources and their items are shared by all channels that follow them.
CREATE TABLE sources (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    address text NOT NULL,
    read_from text,  -- where the address led; null for a channel's seeds, which are never read
    name text NOT NULL,
    cursor jsonb NOT NULL DEFAULT '{}',
    notes text[] NOT NULL DEFAULT '{}',
    error text,
    failures integer NOT NULL DEFAULT 0,
    polled_at timestamptz NOT NULL DEFAULT '-infinity',
    polling_until timestamptz NOT NULL DEFAULT '-infinity',  -- a lease, held while one process reads
    rest_until timestamptz NOT NULL DEFAULT '-infinity',  -- the service's rule, which binds everyone
    next_poll_at timestamptz NOT NULL DEFAULT now()  -- when it is read without anyone asking
);
CREATE UNIQUE INDEX ON sources (md5(address));
CREATE INDEX ON sources (next_poll_at);

CREATE TABLE items (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    source_id bigint NOT NULL REFERENCES sources ON DELETE CASCADE,
    title text NOT NULL,
    text text NOT NULL,
    url text,
    guid text,
    marks text[] NOT NULL,  -- hashes of guid, link and text, to find it again when it changes
    story_keys text[] NOT NULL,  -- items that share one tell the same story
    published_at timestamptz NOT NULL,
    first_seen_at timestamptz NOT NULL DEFAULT now(),
    held boolean NOT NULL DEFAULT true,  -- the source still lists it
    author text  -- of a seed
);
CREATE INDEX ON items (source_id, id);
CREATE INDEX ON items USING gin (marks);

CREATE TABLE item_vectors (
    item_id bigint REFERENCES items ON DELETE CASCADE,
    model text,
    vector bytea NOT NULL,  -- little-endian float32
    PRIMARY KEY (item_id, model)
);

CREATE TABLE subscriptions (
    channel_id bigint REFERENCES channels,
    source_id bigint REFERENCES sources ON DELETE CASCADE,
    asked_as text NOT NULL,  -- the address given, which may be the site's and not the feed's
    name text,  -- from an OPML file, until the source has told its own
    always boolean NOT NULL DEFAULT false,
    seen_through bigint,  -- the last item that a digest weighed; null before the first digest
    author text NOT NULL,
    PRIMARY KEY (channel_id, source_id)
);
CREATE INDEX ON subscriptions (source_id);

CREATE TABLE focuses (
    channel_id bigint PRIMARY KEY REFERENCES channels,
    text text NOT NULL,
    author text NOT NULL
);

CREATE TABLE mutes (
    channel_id bigint REFERENCES channels,
    word text,
    author text NOT NULL,
    PRIMARY KEY (channel_id, word)
);

CREATE TABLE digests (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    channel_id bigint NOT NULL REFERENCES channels,
    focus text NOT NULL,
    author text,
    item_ids bigint[] NOT NULL,  -- what was ranked
    places integer[] NOT NULL,  -- where each came, from 1; the items of one story share a place
    pages integer NOT NULL DEFAULT 1,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON digests (channel_id, id);

CREATE TABLE cards (
    channel_id bigint REFERENCES channels,
    id text,
    item_id bigint NOT NULL REFERENCES items ON DELETE CASCADE,
    content jsonb,  -- null for an item that got a vote and was never shown
    posted_at timestamptz,
    removed_by text,
    PRIMARY KEY (channel_id, id),
    UNIQUE (item_id, channel_id)
);

-- The stories that a channel has had. These rows outlive their items and cards.
CREATE TABLE told_stories (
    channel_id bigint REFERENCES channels,
    story_key text,
    card_id text NOT NULL,
    PRIMARY KEY (channel_id, story_key)
);

CREATE TABLE votes (
    channel_id bigint,
    card_id text,
    author text,
    name text NOT NULL,
    saved boolean NOT NULL,
    trains boolean NOT NULL,
    voted_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (channel_id, card_id, author),
    FOREIGN KEY (channel_id, card_id) REFERENCES cards ON DELETE CASCADE
);

CREATE TABLE schedules (
    channel_id bigint PRIMARY KEY REFERENCES channels,
    written text NOT NULL,
    cron text NOT NULL,
    zone text NOT NULL,
    author text NOT NULL,
    next_at timestamptz NOT NULL,
    owed_since timestamptz,  -- a slot has come, and its digest is not made yet
    deferred_at timestamptz
);
CREATE INDEX ON schedules (next_at);
