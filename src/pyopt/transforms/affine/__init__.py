"""Transforms of affine loops, which rest on the dependence analysis."""
