-- What the metrics count. It is apart from the counted rows, so that pruning those lowers nothing.
-- Writers only add rows, and so never wait for each other. The tick folds them into one for each label.
CREATE TABLE tallies (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    name text NOT NULL,
    label text NOT NULL,
    amount bigint NOT NULL
);

CREATE FUNCTION tally_source_failure() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO insightgap.tallies (name, label, amount) VALUES ('source_failures', '', 1);
    RETURN NULL;
END $$;

CREATE TRIGGER tally_failure AFTER UPDATE OF failures ON sources
    FOR EACH ROW WHEN (NEW.failures > OLD.failures) EXECUTE FUNCTION tally_source_failure();

CREATE INDEX sources_failing ON sources (id) WHERE failures > 0;
