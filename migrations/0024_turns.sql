-- Whose job each is, so that workspaces, and the channels within each, take turns. Work that
-- belongs to nobody, such as reading a source, takes its turns as the workspace ''.
ALTER TABLE procrastinate_jobs
    ADD workspace text NOT NULL DEFAULT '',
    ADD channel_id bigint NOT NULL DEFAULT 0,
    ADD behind boolean NOT NULL DEFAULT false;  -- an older job with its lock, and so not worth a look

CREATE FUNCTION channel_of_job(args jsonb) RETURNS bigint LANGUAGE plpgsql STABLE AS $$
BEGIN
    CASE
    WHEN args ? 'channel_id' THEN
        RETURN (args->>'channel_id')::bigint;
    WHEN args ? 'event_id' THEN
        RETURN (SELECT channel_id FROM inbox WHERE id = (args->>'event_id')::bigint);
    WHEN args ? 'run_id' THEN
        RETURN (SELECT channel_id FROM runs WHERE id = (args->>'run_id')::bigint);
    WHEN args ? 'approval_id' THEN
        RETURN (SELECT channel_id FROM approvals WHERE id = (args->>'approval_id')::bigint);
    WHEN args ? 'exchange_id' THEN
        RETURN (SELECT channel_id FROM unnoted_exchanges WHERE id = (args->>'exchange_id')::bigint);
    WHEN args ? 'schedule_id' THEN
        RETURN (SELECT channel_id FROM skill_schedules WHERE id = (args->>'schedule_id')::bigint);
    ELSE
        RETURN NULL;
    END CASE;
END $$;

CREATE FUNCTION place_job() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.channel_id := coalesce(channel_of_job(NEW.args), 0);
    NEW.workspace := coalesce((SELECT workspace FROM channels WHERE id = NEW.channel_id), '');
    RETURN NEW;
END $$;

CREATE TRIGGER place_job BEFORE INSERT ON procrastinate_jobs
    FOR EACH ROW EXECUTE FUNCTION place_job();

UPDATE procrastinate_jobs job SET workspace = channels.workspace, channel_id = channels.id
FROM channels WHERE channels.id = channel_of_job(job.args);
UPDATE procrastinate_jobs SET behind = true WHERE id IN (
    SELECT unnest((array_agg(id ORDER BY id))[2:]) FROM procrastinate_jobs
    WHERE lock IS NOT NULL AND status IN ('todo', 'doing') GROUP BY lock);

CREATE INDEX jobs_by_turn ON procrastinate_jobs (queue_name, workspace, channel_id, id)
    WHERE status = 'todo' AND NOT behind;
CREATE INDEX jobs_by_lock ON procrastinate_jobs (lock, id) WHERE status IN ('todo', 'doing');

-- A queue is empty when it is analysed and full a moment later, so the functions below do not let
-- statistics choose their plans. They forbid scans and sorts, and they write BETWEEN for an equality,
-- which leaves only one index that gives the order.

-- It runs at the commit, and locks the older job so that this one is seen when that one ends.
CREATE FUNCTION line_up_job() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off SET enable_sort = off AS $$
BEGIN
    PERFORM FROM procrastinate_jobs
    WHERE lock >= NEW.lock AND (lock, id) < (NEW.lock, NEW.id) AND status IN ('todo', 'doing')
    ORDER BY lock DESC, id DESC LIMIT 1 FOR KEY SHARE SKIP LOCKED;
    IF FOUND THEN
        UPDATE procrastinate_jobs SET behind = true WHERE id = NEW.id;
    END IF;
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER line_up_job AFTER INSERT ON procrastinate_jobs INITIALLY DEFERRED
    FOR EACH ROW WHEN (NEW.lock IS NOT NULL) EXECUTE FUNCTION line_up_job();

-- A job is deleted when it ends, however it ends. The next one was announced when no worker could
-- take it, so it is announced again.
CREATE FUNCTION call_next_job() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off SET enable_sort = off AS $$
DECLARE
    waiting record;
BEGIN
    FOR waiting IN
        SELECT id, queue_name, behind FROM procrastinate_jobs
        WHERE lock BETWEEN OLD.lock AND OLD.lock AND status IN ('todo', 'doing')
        ORDER BY lock, id LIMIT 2  -- The first may be ending at this same moment.
    LOOP
        UPDATE procrastinate_jobs SET behind = false WHERE id = waiting.id AND behind;
        PERFORM pg_notify('procrastinate_queue_v1#' || waiting.queue_name,
                          json_build_object('type', 'job_inserted', 'job_id', waiting.id)::text);
    END LOOP;
    RETURN NULL;
END $$;

CREATE TRIGGER call_next_job AFTER DELETE ON procrastinate_jobs
    FOR EACH ROW WHEN (OLD.lock IS NOT NULL) EXECUTE FUNCTION call_next_job();

-- Jobs with the same lock run one at a time, in order, whoever's turn it is.
CREATE VIEW startable_jobs AS
SELECT id, queue_name, workspace, channel_id FROM procrastinate_jobs job
WHERE status = 'todo' AND NOT behind AND coalesce(scheduled_at <= now(), true)
  AND (lock IS NULL OR id = (
      SELECT id FROM procrastinate_jobs WHERE lock >= job.lock AND status IN ('todo', 'doing')
      ORDER BY lock, id LIMIT 1
  ) AND (
      SELECT id FROM procrastinate_jobs
      WHERE lock BETWEEN job.lock AND job.lock AND status = 'doing' ORDER BY lock LIMIT 1
  ) IS NULL);

-- The channel after this one that has a job to start, going round in the order of their ids.
CREATE FUNCTION channel_after(queue text, space text, channel bigint) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce(
        (SELECT channel_id FROM startable_jobs
         WHERE queue_name = queue AND workspace = space AND channel_id > channel
         ORDER BY channel_id LIMIT 1),
        (SELECT channel_id FROM startable_jobs
         WHERE queue_name = queue AND workspace = space ORDER BY channel_id LIMIT 1));
END $$;

-- Starts one job. It goes to the workspace with the fewest running, and among equals to the one that
-- was served longest ago. There, it goes to whichever of the next few channels has the fewest
-- running. `served` lists workspaces, the latest last, and `served_in` the last channel of each.
CREATE FUNCTION start_job(queue text, worker bigint, served text[], served_in bigint[])
RETURNS SETOF procrastinate_jobs LANGUAGE plpgsql
SET enable_seqscan = off SET enable_sort = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    busy_spaces text[];
    busy_channels bigint[];
    space text;
    channel bigint;
BEGIN
    SELECT coalesce(array_agg(workspace), '{}'), coalesce(array_agg(channel_id), '{}')
    INTO busy_spaces, busy_channels
    FROM (SELECT * FROM procrastinate_jobs WHERE status = 'doing' ORDER BY lock OFFSET 0) AS running
    WHERE queue_name = queue;

    FOR space IN
        WITH RECURSIVE waiting (name) AS (
            (SELECT workspace FROM startable_jobs WHERE queue_name = queue ORDER BY workspace LIMIT 1)
            UNION ALL
            SELECT (SELECT workspace FROM startable_jobs
                    WHERE queue_name = queue AND workspace > name ORDER BY workspace LIMIT 1)
            FROM waiting WHERE name IS NOT NULL)
        SELECT name FROM waiting WHERE name IS NOT NULL
        ORDER BY cardinality(array_positions(busy_spaces, name)),
                 array_position(served, name) NULLS FIRST
    LOOP
        FOR channel IN
            WITH RECURSIVE round (id, place) AS (
                SELECT channel_after(queue, space, served_in[array_position(served, space)]), 1
                UNION ALL
                SELECT channel_after(queue, space, id), place + 1 FROM round WHERE place < 6)
            SELECT id FROM round ORDER BY cardinality(array_positions(busy_channels, id)), place
        LOOP
            RETURN QUERY
                UPDATE procrastinate_jobs SET status = 'doing', worker_id = worker WHERE id = (
                    SELECT id FROM startable_jobs
                    WHERE queue_name = queue AND workspace = space
                      AND channel_id BETWEEN channel AND channel
                    ORDER BY channel_id, id LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)
                RETURNING *;
            IF FOUND THEN
                RETURN;
            END IF;
        END LOOP;
    END LOOP;
END $$;

-- The name that the connections of the worker's process go by.
ALTER TABLE procrastinate_workers ADD signature text DEFAULT current_setting('application_name');
