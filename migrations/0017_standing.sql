-- What a card repeats, updates or contradicts. It is kept apart from the card, so that deleting
-- the row takes the team's words off it.
CREATE TABLE comparisons (
    channel_id bigint,
    card_id text,
    content jsonb NOT NULL,
    -- No foreign keys: these rows are looked for after the memory or the report is deleted.
    memory_id bigint,
    report_id bigint,
    PRIMARY KEY (channel_id, card_id),
    FOREIGN KEY (channel_id, card_id) REFERENCES cards ON DELETE CASCADE
);
CREATE INDEX ON comparisons (memory_id) WHERE memory_id IS NOT NULL;
CREATE INDEX ON comparisons (report_id) WHERE report_id IS NOT NULL;

-- Pairs of statements that are no conflict. Hashes only, so that no words outlive their source.
CREATE TABLE dismissed_conflicts (
    channel_id bigint REFERENCES channels ON DELETE CASCADE,
    ours bigint,
    their_figures bigint,
    their_terms bigint[],
    PRIMARY KEY (channel_id, ours, their_figures, their_terms)
);

CREATE TABLE drafted_updates (
    artifact_id bigint PRIMARY KEY REFERENCES artifacts ON DELETE CASCADE,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    card_id text NOT NULL,
    ours bigint NOT NULL,  -- a hash of the sentence that it changes
    memory_id bigint,
    report_id bigint
);
CREATE INDEX ON drafted_updates (channel_id, card_id);
CREATE INDEX ON drafted_updates (memory_id) WHERE memory_id IS NOT NULL;
