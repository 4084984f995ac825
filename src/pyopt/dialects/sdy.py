"""The `sdy` dialect, in which JAX says how to share tensors among devices. On one device it means nothing."""

from __future__ import annotations

from pyopt import ir
from pyopt.ir import Op, Operand, Property, Result, kinds
from pyopt.ir.traits import Pure

_MESH = kinds.Verbatim("#sdy.mesh")
_SHARDING = kinds.Verbatim("#sdy.sharding")
kinds.Verbatim("#sdy.sharding_per_value")
kinds.Verbatim("#sdy.op_sharding_rule")


class Mesh(ir.Symbol, name="sdy.mesh"):
    sym_name = Property(kinds.SymbolName())
    mesh = Property(_MESH)
    format = "$sym_name `=` $mesh attr-dict"


class Placement(Op, traits=[Pure]):
    """Gives its operand."""

    input = Operand()
    result = Result(like="input")
    sharding = Property(_SHARDING)
    format = "$input $sharding attr-dict `:` type($result)"


# fmt: off
class Reshard(Placement, name="sdy.reshard"): ...
class ShardingConstraint(Placement, name="sdy.sharding_constraint"): ...
# fmt: on
