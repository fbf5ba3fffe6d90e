"""The private Postgres cluster that runs when no DATABASE_URL is set."""
