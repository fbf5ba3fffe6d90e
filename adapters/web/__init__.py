"""Requests to the web: the guarded fetcher, calls to trusted services, and articles."""
