"""From a request to calls of tools, and from their outcomes to a report."""
