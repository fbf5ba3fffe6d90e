-- The addresses of the repositories, packages and sites that it names. NULL until it is scanned.
ALTER TABLE documents ADD mentions text[];

-- Hashes of the addresses that were weighed for an unasked suggestion, and when one was last made.
ALTER TABLE channels
    ADD weighed_sources text[] NOT NULL DEFAULT '{}',
    ADD suggested_at timestamptz NOT NULL DEFAULT 'epoch';
