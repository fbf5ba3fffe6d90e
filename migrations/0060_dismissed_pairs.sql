ALTER TABLE contradictions ADD dismissed boolean NOT NULL DEFAULT false;

-- A thread's older messages are recalled as they are, so nothing reads a summary of them.
CREATE OR REPLACE FUNCTION unindex_memories() RETURNS trigger LANGUAGE plpgsql
SET search_path FROM CURRENT AS $$
BEGIN
    IF EXISTS (SELECT FROM deleted) THEN
        DELETE FROM entries WHERE id = ANY (ARRAY(SELECT id FROM deleted));
    END IF;
    RETURN NULL;
END $$;
DROP TABLE thread_summaries;
DELETE FROM procrastinate_jobs WHERE task_name = 'memory.summarize';
