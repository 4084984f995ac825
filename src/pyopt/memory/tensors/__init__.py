"""Rewrites of tensor IR that lead One-Shot Bufferize to fewer copies and a lower peak."""
