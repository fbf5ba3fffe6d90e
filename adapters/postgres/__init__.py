"""Postgres itself: the private cluster that runs when no DATABASE_URL is set, and backups."""
