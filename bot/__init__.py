"""The program: settings, wiring, the command line and the long-running processes."""
