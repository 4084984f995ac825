"""Turns ops on tensors and memrefs into transfers and vector arithmetic."""
