"""Lowerings: from structured ops to loops, from loops to branches, and from there to the LLVM dialect."""

from pyopt.lowering.expansions import EXPANSIONS
from pyopt.rewrite.emit.emitter import Emitter
from pyopt.rewrite.emit.nests import Range, for_nest

__all__ = ["EXPANSIONS", "Emitter", "Range", "for_nest"]
