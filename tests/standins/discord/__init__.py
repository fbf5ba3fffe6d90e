"""A loopback Discord. Begin with service.Discord."""
