-- One row for each challenge of a report, from its start, with the version that it proposes.
CREATE TABLE proposals (
    id bigint PRIMARY KEY,  -- that of the run which makes it
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    artifact_id bigint NOT NULL REFERENCES artifacts ON DELETE CASCADE,
    version integer NOT NULL,  -- the one that it would replace
    author text NOT NULL,
    document_ids bigint[] NOT NULL,  -- it is deleted with any of them
    status text NOT NULL DEFAULT 'none',  -- then open, and accepted, dismissed or outdated
    revision jsonb
);
CREATE INDEX ON proposals (channel_id);
CREATE INDEX ON proposals (artifact_id);
