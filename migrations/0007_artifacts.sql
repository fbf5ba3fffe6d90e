CREATE TABLE artifacts (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    kind text NOT NULL,
    author text NOT NULL,
    run text,  -- that made the first version. An artifact outlives its run.
    latest integer NOT NULL DEFAULT 0,
    UNIQUE (channel_id, run, kind)
);

CREATE TABLE artifact_versions (
    artifact_id bigint REFERENCES artifacts ON DELETE CASCADE,
    version integer,
    author text NOT NULL,
    run text,
    document jsonb NOT NULL,
    searchable text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (artifact_id, version)
);

-- The outbox's messages that quote or attach a version.
CREATE TABLE artifact_copies (
    artifact_id bigint REFERENCES artifacts ON DELETE CASCADE,
    version integer,
    message_key text,
    PRIMARY KEY (artifact_id, version, message_key)
);

-- What other features made from documents. No foreign key to `documents`: a thing outlives the
-- version that it quoted for as long as the owner has a document of that name.
CREATE TABLE derivations (
    kind text,
    key text,
    document_id bigint,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,  -- the thing's
    owner_id bigint NOT NULL,  -- the document's channel
    names text[] NOT NULL,
    upload_refs text[] NOT NULL,
    PRIMARY KEY (kind, key, document_id)
);
CREATE INDEX ON derivations (owner_id);

CREATE TABLE web_off (
    channel_id bigint PRIMARY KEY REFERENCES channels ON DELETE CASCADE,
    author text NOT NULL
);

-- The search: sources of channels that turned the web off. They are not read for those channels.
CREATE VIEW resting_subscriptions AS
SELECT channel_id, source_id
FROM web_off JOIN subscriptions USING (channel_id) JOIN sources ON sources.id = source_id
WHERE starts_with(address, 'search:');

CREATE TABLE web_domains (
    channel_id bigint REFERENCES channels ON DELETE CASCADE,
    domain text,
    allowed boolean NOT NULL,
    author text NOT NULL,
    PRIMARY KEY (channel_id, domain)
);

-- Public pages only, since all channels share them.
CREATE TABLE pages (
    key bytea PRIMARY KEY,  -- a hash of the address that was asked for
    download jsonb NOT NULL,
    hosts text[] NOT NULL,
    fetched_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON pages (fetched_at);
