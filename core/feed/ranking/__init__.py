"""Ordering items by a channel's focus and votes. Pure functions, slow enough to want a thread."""
