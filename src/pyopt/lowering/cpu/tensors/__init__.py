"""The rewrites of a whole model that come before bufferization."""
