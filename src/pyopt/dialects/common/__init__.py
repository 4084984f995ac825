"""What several dialects share. No dialect has this name."""
