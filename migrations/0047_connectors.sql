ALTER TABLE links
    ADD kind text NOT NULL DEFAULT 'web',  -- It keeps its connector, whatever is set up later.
    ADD confirmed boolean NOT NULL DEFAULT false,  -- An admin chose who sees it.
    -- A sync lists, and then reads. Both are null between two syncs.
    ADD cursor jsonb,
    ADD listed_at timestamptz,
    ADD report_in text;  -- the thread, or '' for the channel, that waits for the sync's end
UPDATE links SET kind = 'github' WHERE address ~ '^https://github\.com/[^/]+/[^/]+/(tree|blob)/';

CREATE TABLE link_pages (
    link_id bigint NOT NULL REFERENCES links ON DELETE CASCADE,
    id text NOT NULL,  -- Its documents have this as their given name, up to any '#'.
    state text NOT NULL CHECK (state IN ('unlisted', 'due', 'read', 'restricted', 'gone')),
    version text,  -- that was last read
    error text
);
CREATE UNIQUE INDEX ON link_pages (link_id, md5(id));
CREATE INDEX ON link_pages (link_id, state);
INSERT INTO link_pages (link_id, id, state, version)
SELECT link_id, split_part(given_name, '#', 1), 'read', min(version)
FROM document_names WHERE link_id IS NOT NULL GROUP BY 1, 2;

ALTER TABLE document_names ADD edited date;  -- as a wiki or a drive tells it
CREATE INDEX ON document_names (link_id, md5(split_part(given_name, '#', 1)));
DROP INDEX document_names_link_id_idx;
