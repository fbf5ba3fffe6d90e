"""What the bot can do, who may have it done, and the record of every call."""
