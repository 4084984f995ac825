"""Turns structured ops on memrefs into tiled, vectorized and parallel loops. An op that does not fit is left alone."""

DIVISIBLE = "pyopt.divisible"
"""Marks a function whose first two arguments are `part` and `parts`. Calls for all the parts, in any order or at once,
do what one call for part 0 of 1 does."""
