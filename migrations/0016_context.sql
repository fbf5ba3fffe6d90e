ALTER TABLE answers
    -- The memories that it took words from, named as citations name them. It goes with any of them.
    ADD COLUMN memories text[] NOT NULL DEFAULT '{}',
    -- Its writer was shown memories, so no call that writes web queries may read it.
    ADD COLUMN private boolean NOT NULL DEFAULT false;

CREATE INDEX ON run_events (run_id) WHERE kind = 'drew on';
