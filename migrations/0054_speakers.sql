-- An entry with no words. It stands, among a thing's sources, for a person's messages that were read live.
CREATE TABLE speakers (
    id bigint PRIMARY KEY REFERENCES entries ON DELETE CASCADE,
    channel_id bigint NOT NULL REFERENCES channels ON DELETE CASCADE,
    author text NOT NULL
);
CREATE INDEX ON speakers (channel_id, author);
