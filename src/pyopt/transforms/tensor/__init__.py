"""Transforms of the ops of `tensor`."""
