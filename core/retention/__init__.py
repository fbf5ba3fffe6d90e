"""Deleting what nobody will miss, so that the database stays bounded."""
