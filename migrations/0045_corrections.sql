-- Documents that are new, or new versions, until the features have been told of them.
CREATE TABLE new_documents (
    document_id bigint PRIMARY KEY REFERENCES documents ON DELETE CASCADE,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE
);
CREATE INDEX ON new_documents (channel_id);

-- However a version arrives, it takes a name. A file that is only read again does not.
CREATE FUNCTION mark_new_document() RETURNS trigger LANGUAGE plpgsql
SET search_path FROM CURRENT AS $$
BEGIN
    INSERT INTO new_documents VALUES (NEW.document_id, NEW.channel_id) ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
CREATE TRIGGER mark_new AFTER INSERT OR UPDATE OF name, document_id ON document_names
    FOR EACH ROW EXECUTE FUNCTION mark_new_document();

-- What a thread was last told about a line that one of its messages quotes.
CREATE TABLE corrections (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    message_key text NOT NULL,
    source text NOT NULL,
    quoted text NOT NULL,
    text text NOT NULL,  -- what stands in its place, or empty if nothing does
    place text NOT NULL,
    passage text NOT NULL
);
CREATE UNIQUE INDEX ON corrections (channel_id, message_key, md5(source), md5(quoted));
