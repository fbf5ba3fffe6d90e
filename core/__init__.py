"""What the bot decides, one folder for each feature."""
