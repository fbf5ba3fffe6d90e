"""What each feature shows on Home. A new section is a module here, and a line in contents.py."""
