"""Turns regions into Python functions, and runs them."""
