"""Rewrites an op in terms of other ops, with no new loop around it: named or generic, fused or spelled out."""
