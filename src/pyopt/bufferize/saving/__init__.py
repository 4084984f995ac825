"""The passes that save memory: rewrites of tensor IR that steer One-Shot Bufferize, and the planner of arenas.

Each rewrite keeps the meaning of the tensors, and One-Shot Bufferize still checks every write. So a poor guess here
costs a buffer or a copy, never a wrong result.
"""
