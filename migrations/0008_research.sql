-- What research found. Later runs in the same channel reuse it.
CREATE TABLE findings (
    run_id bigint REFERENCES runs ON DELETE CASCADE,
    batch text,  -- the step that found it
    position integer,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    document_id bigint REFERENCES documents ON DELETE CASCADE,  -- null for a page of the web
    finding jsonb NOT NULL,
    terms text[] NOT NULL,  -- empty for one that was itself reused
    found_on date NOT NULL DEFAULT current_date,
    PRIMARY KEY (run_id, batch, position)
);
CREATE INDEX ON findings (channel_id);
CREATE INDEX ON findings (document_id);
CREATE INDEX ON findings USING gin (terms);
