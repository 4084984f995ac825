"""The entries of `TILING`, with one module for each dialect."""
