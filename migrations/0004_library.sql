-- The index. A shelf holds entries of one kind that the same channels see, so that scope and
-- keyword statistics are both a matter of a few shelf ids.
CREATE TABLE shelves (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    kind text NOT NULL,
    to_workspace boolean NOT NULL,
    to_channels bigint[] NOT NULL,  -- sorted
    UNIQUE (channel_id, kind, to_workspace, to_channels)
);

CREATE TABLE entries (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    shelf_id bigint NOT NULL REFERENCES shelves ON DELETE CASCADE,
    title text NOT NULL,
    passages integer NOT NULL,
    terms integer NOT NULL
);
CREATE INDEX ON entries (shelf_id) INCLUDE (passages, terms);

CREATE TABLE passages (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    entry_id bigint NOT NULL REFERENCES entries ON DELETE CASCADE,
    position integer NOT NULL,
    overview boolean NOT NULL,
    headings text[] NOT NULL,
    text text NOT NULL,
    sentences jsonb NOT NULL,  -- [[start, end, where], ...]
    UNIQUE (entry_id, position)
);

-- A chunk has one vector at a time, and `model` names its space. The column takes any dimension.
CREATE TABLE chunks (
    passage_id bigint REFERENCES passages ON DELETE CASCADE,
    start integer,
    stop integer NOT NULL,
    shelf_id bigint NOT NULL,
    model text COLLATE "C" NOT NULL DEFAULT '',
    signs varbit,  -- One bit for each dimension: small enough to scan them all.
    vector halfvec,
    PRIMARY KEY (passage_id, start)
);
CREATE INDEX ON chunks (shelf_id, model) INCLUDE (passage_id, start, signs);

CREATE TABLE postings (
    shelf_id bigint NOT NULL,
    passage_id bigint NOT NULL,
    occurrences smallint NOT NULL,
    passage_terms smallint NOT NULL,
    term text COLLATE "C" NOT NULL
);
CREATE INDEX ON postings (shelf_id, term) INCLUDE (passage_id, occurrences, passage_terms);
CREATE INDEX ON postings (passage_id);

-- The graph: which passages name an entity, and which are about it.
CREATE TABLE mentions (
    shelf_id bigint NOT NULL,
    passage_id bigint NOT NULL,
    about boolean NOT NULL,
    entity text COLLATE "C" NOT NULL
);
CREATE INDEX ON mentions (entity, about, shelf_id) INCLUDE (passage_id);
CREATE INDEX ON mentions (passage_id);

-- In place of foreign keys, which would be checked for each of a document's many thousand rows.
CREATE FUNCTION unindex_passages() RETURNS trigger LANGUAGE plpgsql
SET search_path FROM CURRENT SET enable_seqscan = off AS $$
BEGIN
    DELETE FROM postings WHERE passage_id = ANY (ARRAY(SELECT id FROM deleted));
    DELETE FROM mentions WHERE passage_id = ANY (ARRAY(SELECT id FROM deleted));
    RETURN NULL;
END $$;
CREATE TRIGGER unindex AFTER DELETE ON passages REFERENCING OLD TABLE AS deleted
    FOR EACH STATEMENT EXECUTE FUNCTION unindex_passages();

-- A channel whose vectors are being filled in. Once `retry_at` passes, the work is started again.
CREATE TABLE vector_work (
    channel_id bigint PRIMARY KEY REFERENCES channels ON DELETE CASCADE,
    retry_at timestamptz NOT NULL
);

-- The library.
CREATE TABLE links (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    address text NOT NULL,
    shelf_id bigint NOT NULL REFERENCES shelves ON DELETE CASCADE,  -- for the files that it gains
    author text NOT NULL,
    removed text[] NOT NULL DEFAULT '{}',  -- names that a sync must not bring back
    due_at timestamptz NOT NULL DEFAULT now() + interval '1 day',
    error text
);
CREATE UNIQUE INDEX ON links (channel_id, md5(address));
CREATE INDEX ON links (due_at);

CREATE TABLE documents (
    id bigint PRIMARY KEY REFERENCES entries ON DELETE CASCADE,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    author text NOT NULL,
    digest bytea NOT NULL,
    original bytea NOT NULL,
    media_type text NOT NULL,
    dated date,
    notes text[] NOT NULL,
    added_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (channel_id, digest)
);

-- The same content may have come under several names. The first is the one that is shown.
CREATE TABLE document_names (
    id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    channel_id bigint NOT NULL,
    document_id bigint NOT NULL REFERENCES documents ON DELETE CASCADE,
    name text NOT NULL,
    key text NOT NULL,  -- the last part of the name, as a query may mention it
    url text,
    source text NOT NULL,  -- the address, folder, archive or file that it came in
    link_id bigint REFERENCES links ON DELETE SET NULL,
    version text
);
CREATE UNIQUE INDEX ON document_names (md5(name), channel_id);
CREATE INDEX ON document_names (document_id);
CREATE INDEX ON document_names (key);
CREATE INDEX ON document_names (link_id);

CREATE TABLE document_uploads (
    ref text,
    document_id bigint REFERENCES documents ON DELETE CASCADE,
    PRIMARY KEY (ref, document_id)
);
CREATE INDEX ON document_uploads (document_id);

-- A file may be deleted in chat before its turn to be read has come.
CREATE TABLE deleted_uploads (
    channel_id bigint REFERENCES channels ON DELETE CASCADE,
    ref text,
    PRIMARY KEY (channel_id, ref)
);

-- Messages in which the bot handed out an original. They are withdrawn with the document.
CREATE TABLE document_copies (
    document_id bigint REFERENCES documents ON DELETE CASCADE,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    message_key text,
    PRIMARY KEY (document_id, message_key)
);

-- Whichever of the two rows is deleted, the other goes with it.
CREATE FUNCTION unindex_documents() RETURNS trigger LANGUAGE plpgsql
SET search_path FROM CURRENT AS $$
BEGIN
    IF EXISTS (SELECT FROM deleted) THEN
        DELETE FROM entries WHERE id = ANY (ARRAY(SELECT id FROM deleted));
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER unindex AFTER DELETE ON documents REFERENCING OLD TABLE AS deleted
    FOR EACH STATEMENT EXECUTE FUNCTION unindex_documents();
