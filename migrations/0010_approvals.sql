-- One row for each version of a request. Its call never changes: an edit is a new row.
CREATE TABLE approvals (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    channel_id bigint NOT NULL REFERENCES channels,  -- where it was asked for
    decided_in bigint NOT NULL REFERENCES channels,  -- another one for a request from a DM
    run_id bigint NOT NULL REFERENCES runs ON DELETE CASCADE,
    key text NOT NULL,  -- what the run waits for; all versions share it
    replaces bigint UNIQUE REFERENCES approvals,
    author text NOT NULL,
    requester jsonb NOT NULL,  -- the author as they were then
    why text NOT NULL,
    call jsonb NOT NULL,
    rule jsonb NOT NULL,  -- for the card; a click is held to the rule of its own time
    action_key text NOT NULL DEFAULT gen_random_uuid(),  -- names the action for the other side
    status text NOT NULL CHECK (status IN (
        'unconfirmed', 'waiting', 'approved', 'running', 'unknown',
        'done', 'failed', 'blocked', 'rejected', 'withdrawn', 'expired', 'replaced')),
    confirmed boolean NOT NULL,  -- false until a request may leave its DM
    attempts integer NOT NULL DEFAULT 0,
    outcome jsonb,
    asked_at timestamptz NOT NULL DEFAULT now(),
    changed_at timestamptz NOT NULL DEFAULT now(),
    remind_at timestamptz,
    expires_at timestamptz NOT NULL,
    closed_at timestamptz  -- An unknown outcome stays open until someone chooses.
);
CREATE UNIQUE INDEX ON approvals (run_id, key) WHERE status <> 'replaced';
CREATE INDEX ON approvals (channel_id, id) WHERE closed_at IS NULL;
CREATE INDEX ON approvals (decided_in, id) WHERE closed_at IS NULL;
CREATE INDEX ON approvals (expires_at) WHERE closed_at IS NULL;
CREATE INDEX ON approvals (remind_at) WHERE status = 'waiting';
CREATE INDEX approvals_under_way ON approvals (changed_at) WHERE status IN ('approved', 'running');

CREATE TABLE approval_decisions (
    approval_id bigint REFERENCES approvals ON DELETE CASCADE,
    attempt integer,  -- how many had been made by then
    author text,
    choice text CHECK (choice IN ('approve', 'reject', 'withdraw', 'edit', 'again', 'leave')),
    name text NOT NULL,
    hash text NOT NULL,  -- of the call that they saw
    reason text NOT NULL,
    time timestamptz NOT NULL DEFAULT clock_timestamp(),
    PRIMARY KEY (approval_id, attempt, author, choice)
);

-- What admins set. A null in a tool's row means the channel's value, and there the default.
CREATE TABLE approval_rules (
    channel_id bigint REFERENCES channels,
    tool text,  -- empty for all tools
    approvers jsonb,
    quorum integer,
    self_approval text CHECK (self_approval IN ('yes', 'no', 'sole')),
    expiry interval,
    author text NOT NULL,
    PRIMARY KEY (channel_id, tool)
);

-- Where requests from DMs are decided.
CREATE TABLE approval_channels (
    workspace text PRIMARY KEY,
    channel_id bigint NOT NULL REFERENCES channels,
    author text NOT NULL
);
