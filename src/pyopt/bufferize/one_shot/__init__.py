"""One-Shot Bufferize."""
