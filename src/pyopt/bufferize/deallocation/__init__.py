"""Frees every buffer that a function allocates, exactly once, by tracking which value owns it."""
