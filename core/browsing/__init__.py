"""The web as a channel may use it: its rules, search, and whole pages."""
