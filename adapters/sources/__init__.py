"""What a channel can follow: feeds, sites, OPML, arXiv, GitHub, Hacker News and searches."""
