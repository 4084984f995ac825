"""Lowerings: from structured ops to loops, from loops to branches, and from there to the LLVM dialect."""
