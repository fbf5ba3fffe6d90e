-- Whether a question found its answer, and the part of it that nothing covered. Verdicts, alerts
-- and answers of earlier releases have no `found`.
ALTER TABLE answers ADD COLUMN found boolean, ADD COLUMN missing text NOT NULL DEFAULT '';

-- Presses of Wrong. A reason may repeat the answer, and so goes with it.
CREATE TABLE objections (
    answer_id uuid NOT NULL REFERENCES answers ON DELETE CASCADE,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    author text NOT NULL,
    reason text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (answer_id, author)
);
CREATE INDEX ON objections (channel_id);

-- The channels that a DM's answers have drawn on. It grants nothing: each question asks the platform.
CREATE TABLE read_across (
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    read_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    PRIMARY KEY (channel_id, read_id)
);
