"""Run-time values other than memrefs: poison, vectors and tensors."""
