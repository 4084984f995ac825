"""Transforms of structured ops."""
