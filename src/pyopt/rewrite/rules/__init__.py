"""Declarative rewrite rules, which are to pyopt what DRR is to MLIR."""
