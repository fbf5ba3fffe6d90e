"""Linked sources: web pages, GitHub, Notion, Confluence and Google Drive."""
