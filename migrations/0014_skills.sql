CREATE TABLE skills (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    name text NOT NULL,
    to_workspace boolean NOT NULL DEFAULT false,
    to_channels bigint[] NOT NULL DEFAULT '{}',
    UNIQUE (channel_id, name)
);

-- A row never changes its recipe, so a button that holds its id accepts exactly what was shown.
CREATE TABLE skill_versions (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    skill_id bigint NOT NULL REFERENCES skills ON DELETE CASCADE,
    version integer NOT NULL,
    recipe jsonb NOT NULL,
    authors text[] NOT NULL,  -- everyone whose words it may hold
    accepted_at timestamptz,  -- null for a draft
    UNIQUE (skill_id, version)
);

-- A run of a skill, from its start, and any other run once it has ended and been looked at.
CREATE TABLE skill_runs (
    run_id bigint PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    skill_id bigint REFERENCES skills ON DELETE SET NULL,
    by_skill boolean NOT NULL DEFAULT false,  -- It stays, so that a deleted skill is not drafted anew.
    succeeded boolean  -- null until then
);
CREATE INDEX ON skill_runs (skill_id) WHERE skill_id IS NOT NULL;

-- Kinds of run that have had their draft. They outlive it, so they hold hashes and no words.
CREATE TABLE skill_kinds (
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    shape text NOT NULL,
    terms bigint[] NOT NULL
);
CREATE INDEX ON skill_kinds (channel_id, shape);

CREATE TABLE skill_schedules (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    skill_id bigint NOT NULL REFERENCES skills ON DELETE CASCADE,
    -- For another channel's skill, whose edits must not run with this author's rights.
    version_id bigint REFERENCES skill_versions ON DELETE CASCADE,
    arguments jsonb NOT NULL,
    written text NOT NULL,
    cron text NOT NULL,
    zone text NOT NULL,
    author text NOT NULL,
    next_at timestamptz NOT NULL,
    deferred_at timestamptz  -- set while a slot is owed
);
CREATE INDEX ON skill_schedules (next_at);
