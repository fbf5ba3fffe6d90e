CREATE TABLE model_calls (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    author text,  -- NULL for scheduled work
    purpose text NOT NULL,
    model text NOT NULL,
    input_tokens integer NOT NULL,
    output_tokens integer NOT NULL,
    failure text,  -- the code of the problem, when the call gave no reply
    called_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON model_calls (channel_id, called_at);
CREATE INDEX ON model_calls (author, called_at);

-- Kept briefly, so that work which is run again after a crash pays nothing.
CREATE TABLE model_replies (
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    request_hash bytea NOT NULL,
    author text,
    reply text NOT NULL,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (channel_id, request_hash)
);
CREATE INDEX ON model_replies (expires_at);
