CREATE TABLE tool_grants (
    channel_id bigint REFERENCES channels ON DELETE CASCADE,
    server text,
    author text NOT NULL,
    PRIMARY KEY (channel_id, server)
);

CREATE TABLE tool_rules (
    channel_id bigint REFERENCES channels ON DELETE CASCADE,
    tool text,
    enabled boolean NOT NULL DEFAULT true,
    level smallint CHECK (level BETWEEN 0 AND 4),  -- null: the tool's own
    definition text NOT NULL DEFAULT '',  -- of the MCP tool whose level was set
    author text NOT NULL,
    PRIMARY KEY (channel_id, tool)
);

-- What the file tools read and write. A path is only a name here: no disk is behind it.
CREATE TABLE channel_files (
    channel_id bigint REFERENCES channels ON DELETE CASCADE,
    path text,
    content text NOT NULL,
    author text NOT NULL,
    run text,
    written_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (channel_id, path)
);

-- It holds nobody's words, so nothing in it ever has to be erased.
CREATE TABLE audit (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    channel_id bigint NOT NULL REFERENCES channels,
    time timestamptz NOT NULL DEFAULT clock_timestamp(),
    person text NOT NULL,
    tool text NOT NULL,
    level smallint,
    outcome text NOT NULL,
    reason text NOT NULL,
    hash text NOT NULL,
    run text,
    approval text,
    approvers text[] NOT NULL,
    ends bigint  -- the `started` line of which this is the outcome
);
CREATE INDEX ON audit (channel_id, id);
CREATE INDEX ON audit (ends) WHERE ends IS NOT NULL;

CREATE FUNCTION refuse_audit_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'the audit is append-only';
END $$;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit
    FOR EACH STATEMENT EXECUTE FUNCTION refuse_audit_change();

CREATE TABLE audit_arguments (
    audit_id bigint PRIMARY KEY REFERENCES audit,
    author text NOT NULL,
    arguments text NOT NULL  -- JSON, with secrets masked
);
CREATE INDEX ON audit_arguments (author);
