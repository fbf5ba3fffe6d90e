-- Neither table holds a document's words. A section's mark is a hash of its document's name and its
-- text, so it outlives a new version that leaves the section as it was.
CREATE TABLE checked_sections (
    channel_id bigint REFERENCES channels ON DELETE CASCADE,
    mark text,
    by_model boolean,
    PRIMARY KEY (channel_id, mark, by_model)
);

CREATE TABLE contradictions (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    fingerprint text NOT NULL,  -- of the two lines, in any order, form or place
    marks text[] NOT NULL,  -- the two sections
    starts integer[] NOT NULL,  -- where each line starts in its section
    by_model boolean NOT NULL,
    told boolean NOT NULL,
    UNIQUE (channel_id, fingerprint)
);
