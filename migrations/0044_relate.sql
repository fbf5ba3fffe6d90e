-- The vectors of an item's changes, as little-endian float16, and a hash of the texts that they are of.
ALTER TABLE item_vectors ADD changes_mark bytea, ADD changes bytea;

-- Items that a digest had no budget to judge, or no place for. The next one weighs them again.
ALTER TABLE subscriptions ADD waiting bigint[] NOT NULL DEFAULT '{}';

-- A correction no longer finds its fact by their opening words.
ALTER TABLE memories DROP gist;
