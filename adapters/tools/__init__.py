"""The built-in tools' way out: mail, the sandbox, webhooks, GitHub and MCP servers."""
