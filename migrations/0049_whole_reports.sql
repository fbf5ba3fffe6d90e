-- A report was written section by section, and now it is written whole. A run that stopped
-- after its outline goes back to just before it, and keeps all that it had found.
CREATE TEMPORARY TABLE writing ON COMMIT DROP AS
SELECT id::text AS thread_id FROM runs WHERE graph = 'research';

DELETE FROM checkpoint_writes WHERE (thread_id, checkpoint_id) IN (
    SELECT thread_id, checkpoint_id FROM checkpoints JOIN writing USING (thread_id)
    WHERE checkpoint -> 'channel_values' ? 'branch:to:outline'
       OR checkpoint -> 'versions_seen' ? 'outline');
DELETE FROM checkpoints
WHERE thread_id IN (TABLE writing) AND checkpoint -> 'versions_seen' ? 'outline';
