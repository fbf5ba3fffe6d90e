CREATE TABLE runs (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    channel_id bigint NOT NULL REFERENCES channels,
    graph text NOT NULL,
    version integer NOT NULL,
    steerable boolean NOT NULL,
    title text NOT NULL,
    input jsonb NOT NULL,
    subject jsonb,
    author text NOT NULL,
    person jsonb NOT NULL,  -- the author as they were at the start
    origin jsonb,  -- where it answers; null at the command line
    thread text,
    parent_id bigint REFERENCES runs ON DELETE CASCADE,
    parent_key text,  -- what the parent waits for
    root_id bigint REFERENCES runs ON DELETE CASCADE,  -- null for a run that a person started
    dedupe text,  -- cleared at the end
    status text NOT NULL DEFAULT 'queued'
        CHECK (status IN ('queued', 'running', 'waiting', 'done', 'failed', 'cancelled')),
    cancelled_by text,  -- set first; the status follows when the run has wound up
    turn integer NOT NULL DEFAULT 0,  -- rises whenever a process takes the run
    crashes integer NOT NULL DEFAULT 0,
    retries integer NOT NULL DEFAULT 0,
    worked_seconds double precision NOT NULL DEFAULT 0,
    progress_line text NOT NULL DEFAULT '',
    progress_blocks jsonb NOT NULL DEFAULT '[]',
    result jsonb,
    failure text[],  -- code, cause, remedy
    started_at timestamptz NOT NULL DEFAULT now(),
    changed_at timestamptz NOT NULL DEFAULT now(),
    ended_at timestamptz,
    erased boolean NOT NULL DEFAULT false,  -- only the row is left
    UNIQUE (channel_id, dedupe),
    UNIQUE (parent_id, parent_key)
);
CREATE INDEX ON runs (channel_id, id);
CREATE INDEX ON runs (root_id) WHERE root_id IS NOT NULL;
CREATE INDEX runs_open ON runs (channel_id, thread) WHERE ended_at IS NULL;
CREATE INDEX runs_active ON runs (changed_at) WHERE status IN ('queued', 'running');
CREATE INDEX runs_kept ON runs (ended_at) WHERE NOT erased;

-- Working data, so that checkpoints hold keys and not text. Deleted when the run is over.
CREATE TABLE run_data (
    run_id bigint REFERENCES runs ON DELETE CASCADE,
    key text COLLATE "C",
    value jsonb NOT NULL,
    PRIMARY KEY (run_id, key)
);

-- The answer may come before the run has paused, so either side may make the row.
CREATE TABLE run_waits (
    run_id bigint REFERENCES runs ON DELETE CASCADE,
    key text,
    takes_reply boolean NOT NULL DEFAULT false,
    answer jsonb,
    author text,
    PRIMARY KEY (run_id, key)
);

CREATE TABLE run_steering (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    author text NOT NULL,
    text text NOT NULL
);
CREATE INDEX ON run_steering (run_id);

-- What a run says when it has no thread to say it in. The command line prints it.
CREATE TABLE run_messages (
    id bigint GENERATED ALWAYS AS IDENTITY,
    run_id bigint REFERENCES runs ON DELETE CASCADE,
    key text,
    message jsonb NOT NULL,
    PRIMARY KEY (run_id, key)
);

CREATE TABLE run_steps (
    run_id bigint REFERENCES runs ON DELETE CASCADE,
    key text,
    node text NOT NULL,
    input jsonb NOT NULL,
    output jsonb,
    status text NOT NULL DEFAULT 'running',
    verdict text,
    started_at timestamptz NOT NULL DEFAULT now(),
    seconds double precision NOT NULL DEFAULT 0,
    PRIMARY KEY (run_id, key)
);

CREATE TABLE run_events (
    id bigint GENERATED ALWAYS AS IDENTITY,
    run_id bigint REFERENCES runs ON DELETE CASCADE,
    step text,
    fingerprint text,  -- A step that is run again records nothing twice.
    kind text NOT NULL,
    details json NOT NULL,  -- not jsonb, which would reorder the keys
    PRIMARY KEY (run_id, step, fingerprint)
);

-- What admins set. A null means the operator's setting.
CREATE TABLE budgets (
    workspace text PRIMARY KEY,
    run_tokens bigint,
    run_minutes integer,
    person_tokens bigint,
    workspace_tokens bigint,
    digest_percent integer
);

ALTER TABLE model_calls
    ADD run_id bigint,
    ADD root_run_id bigint,
    ADD step text,
    ADD cost double precision;  -- null when the model has no price
CREATE INDEX ON model_calls (run_id) WHERE run_id IS NOT NULL;
CREATE INDEX ON model_calls (root_run_id) WHERE root_run_id IS NOT NULL;

ALTER TABLE model_replies ADD run_id bigint REFERENCES runs ON DELETE CASCADE;
CREATE INDEX ON model_replies (run_id) WHERE run_id IS NOT NULL;

-- LangGraph's tables, as its own first ten migrations leave them. Its setup() is never called: a
-- test fails when a new release has more, and those then become a file in this folder.
CREATE TABLE checkpoint_migrations (v integer PRIMARY KEY);
INSERT INTO checkpoint_migrations SELECT generate_series(0, 9);

CREATE TABLE checkpoints (
    thread_id text,
    checkpoint_ns text DEFAULT '',
    checkpoint_id text,
    parent_checkpoint_id text,
    type text,
    checkpoint jsonb NOT NULL,
    metadata jsonb NOT NULL DEFAULT '{}',
    PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id)
);

CREATE TABLE checkpoint_blobs (
    thread_id text,
    checkpoint_ns text DEFAULT '',
    channel text,
    version text,
    type text NOT NULL,
    blob bytea,
    PRIMARY KEY (thread_id, checkpoint_ns, channel, version)
);

CREATE TABLE checkpoint_writes (
    thread_id text,
    checkpoint_ns text DEFAULT '',
    checkpoint_id text,
    task_id text,
    idx integer,
    channel text NOT NULL,
    type text,
    blob bytea NOT NULL,
    task_path text NOT NULL DEFAULT '',
    PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id, task_id, idx)
);
