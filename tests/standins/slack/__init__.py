"""A Slack on loopback. Start from `server.Slack`."""
