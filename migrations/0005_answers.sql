-- One row for each answer or verdict. It is deleted when a document that it drew on is removed.
CREATE TABLE answers (
    id uuid PRIMARY KEY,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    author text NOT NULL,
    thread text,  -- null when no follow-up may see it
    question text NOT NULL,
    answer text NOT NULL,
    message_keys text[] NOT NULL,  -- the outbox's messages that quote its sources
    created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX ON answers (channel_id, thread, created_at);

-- No foreign key to `documents`: an answer outlives the version that it quoted for as long as the
-- owner has a document of that name.
CREATE TABLE answer_origins (
    answer_id uuid REFERENCES answers ON DELETE CASCADE,
    document_id bigint,
    owner_id bigint NOT NULL,  -- the document's channel
    name text NOT NULL,
    upload_refs text[] NOT NULL,
    PRIMARY KEY (answer_id, document_id)
);
CREATE INDEX ON answer_origins (owner_id);

CREATE TABLE citations (
    answer_id uuid REFERENCES answers ON DELETE CASCADE,
    n integer,
    document_id bigint,  -- null for a card
    source text NOT NULL,
    place text NOT NULL,
    url text,
    dated text NOT NULL,
    snapshot text NOT NULL,  -- the passage as it was
    start integer NOT NULL,  -- the quote's offsets in it
    stop integer NOT NULL,
    PRIMARY KEY (answer_id, n)
);
