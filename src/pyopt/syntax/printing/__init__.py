"""From IR to text, as `mlir-opt` writes it."""
