"""Checked memory: every access is tested for bounds, lifetime, initialization and races."""
