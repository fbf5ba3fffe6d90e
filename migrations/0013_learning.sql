-- A roadmap is its channel's. What is ticked off is each person's own.
CREATE TABLE roadmaps (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    author text NOT NULL,
    topic text NOT NULL,
    runs bigint[] NOT NULL DEFAULT '{}',  -- those that planned it. A roadmap outlives them.
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON roadmaps (channel_id);

CREATE TABLE roadmap_steps (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,  -- also their order
    roadmap_id bigint NOT NULL REFERENCES roadmaps ON DELETE CASCADE,
    lesson jsonb NOT NULL,
    document_ids bigint[] NOT NULL
);
CREATE INDEX ON roadmap_steps (roadmap_id);

CREATE TABLE roadmap_ticks (
    step_id bigint REFERENCES roadmap_steps ON DELETE CASCADE,
    author text,
    ticked_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (step_id, author)
);
CREATE INDEX ON roadmap_ticks (author);
