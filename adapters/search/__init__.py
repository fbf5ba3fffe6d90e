"""Web search through SearXNG, Tavily, SerpAPI or DuckDuckGo."""
