"""The passes that save memory: before bufferization, after it, and by a static plan."""
