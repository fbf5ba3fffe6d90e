"""Serving the bot to other assistants over MCP. Calling other servers is in adapters/tools."""
