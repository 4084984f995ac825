"""Patterns that stay within the `vector` dialect."""
