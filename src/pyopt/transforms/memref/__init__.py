"""Transforms of the ops of `memref`."""
