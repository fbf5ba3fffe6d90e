-- Messages that bear the bot's reaction while it works on them.
CREATE TABLE work_marks (
    inbox_id bigint PRIMARY KEY REFERENCES inbox ON DELETE CASCADE,
    thread text,
    message text NOT NULL,
    held_until timestamptz NOT NULL  -- while a process adds or removes the reaction
);

-- An unmentioned message in a thread asks whether the bot has answered its author there.
CREATE INDEX outbox_threads ON outbox (channel_id, coalesce(thread, under))
    WHERE asker IS NOT NULL AND coalesce(thread, under) IS NOT NULL;

-- A job that is to hear what people say to each other, in a channel or in one of its threads.
CREATE TABLE overhearing (
    channel_id bigint REFERENCES channels ON DELETE CASCADE,
    thread text,  -- empty for the messages outside threads
    job text,
    PRIMARY KEY (channel_id, thread, job)
);
