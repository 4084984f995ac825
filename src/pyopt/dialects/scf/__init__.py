"""The `scf` dialect: loops and conditionals as ops with regions.

Each `build` makes the op's blocks, with their arguments and nothing in them: the caller adds the terminators.
"""

from pyopt.dialects.scf.parallel import Forall, InParallel, Parallel, Reduce, ReduceReturn
from pyopt.dialects.scf.sequential import Condition, ExecuteRegion, For, If, IndexSwitch, While, Yield

__all__ = [
    "Condition", "ExecuteRegion", "For", "Forall", "If", "InParallel", "IndexSwitch", "Parallel", "Reduce",
    "ReduceReturn", "While", "Yield",
]  # fmt: skip
