"""Asking people before an action that writes outside, and then taking it at most once."""
