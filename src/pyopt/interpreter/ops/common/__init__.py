"""What the evaluators of several dialects share."""
