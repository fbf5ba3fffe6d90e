"""OpenAI-compatible chat and embedding servers, and the embedder that runs on this machine."""
