-- Pages of Home whose words are still stored. They are erased once they are shown.
CREATE INDEX outbox_home ON outbox (id) WHERE starts_with(key, 'home:') AND message IS NOT NULL;
