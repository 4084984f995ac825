"""What the folders and patterns of several dialects share."""
