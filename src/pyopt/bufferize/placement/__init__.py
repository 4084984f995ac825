"""Where and when buffers live: the analyses of memrefs, and the passes that move their allocations and frees."""
