"""Rewrites of float arithmetic that may change its rounding."""
