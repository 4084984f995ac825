"""Transforms of `scf` loops."""
