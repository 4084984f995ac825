"""Moves the allocations and frees of memrefs, and reuses buffers across loops and calls."""
