"""Control flow, calls, tuples and tokens."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyopt import ir
from pyopt.dialects import func
from pyopt.dialects.common.control import bind_inits
from pyopt.dialects.common.inference import Branching, Looping
from pyopt.dialects.common.returns import Returning
from pyopt.dialects.stablehlo.attributes import IGNORED, TokenType
from pyopt.dialects.stablehlo.syntax import FUNCTIONAL, Types
from pyopt.ir import Bodies, Body, Op, Operand, Operands, OptionalProperty, Property, Result, Results, kinds
from pyopt.ir.constraints import instance_of
from pyopt.ir.traits import Pure
from pyopt.syntax import Directive, Draft, Printer

PREDICATE = ir.TensorType((), ir.I1)
_TOKEN = TokenType()


class Return(Returning, name="stablehlo.return"):
    format = "$values attr-dict (`:` type($values)^)?"


class _WhileHeader(Directive):
    """`(%x = %init) : tensor<f32>`."""

    rule = 'bindings [":" list{TYPE}]'

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.types["results"] = types = children[1] or []
        draft.arguments = draft.fields["arguments"] = bind_inits(draft, children[0], types)

    def print(self, printer: Printer, op: While) -> str:
        bindings = printer.bindings(op.condition.entry.arguments, op.inits)
        return f"{bindings} : {printer.types(op.operand_types)}" if op.inits else bindings


class _LoopBody(Directive):
    """`do`, after which the region has the header's arguments again. It is printed with its own."""

    rule = '"do"'

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.arguments = draft.fields.pop("arguments")

    def print(self, printer: Printer, op: While) -> str:
        return "do"


class While(Looping, name="stablehlo.while"):
    condition = Body("stablehlo.return")
    body = Body("stablehlo.return")
    _header, _do = _WhileHeader(), _LoopBody()
    format = "`` $_header attr-dict-with-keyword `cond` bare($condition) $_do bare($body)"

    def argument_names(self, region: ir.Region) -> Sequence[str]:
        """Both regions must give their arguments the same names, which the header states once."""
        return ["iterArg"] * len(self.inits)


class If(Branching, name="stablehlo.if"):
    pred = Operand(PREDICATE)
    true_branch = Body("stablehlo.return")
    false_branch = Body("stablehlo.return")


class Case(Branching, name="stablehlo.case"):
    """An index that is out of range runs the last branch."""

    index = Operand(ir.TensorType((), ir.I32))
    branches = Bodies("stablehlo.return")

    def verify(self) -> None:
        self.require(self.branches, "needs at least one branch")


class _PairwiseTypes(Directive):
    """`%a, %b : T, U`, or `()`."""

    rule = 'typed_values | "(" items{VALUE} ")"'

    def parse(self, draft: Draft, *children: Any) -> None:
        draft.fields["inputs"] = children[0]

    def print(self, printer: Printer, op: Op) -> str:
        return printer.typed_values(op.operands) if op.operands else "()"


class OptimizationBarrier(Op, name="stablehlo.optimization_barrier", traits=[Pure]):
    """Gives its operands. It guides XLA's scheduler, and has no effect on pyopt's."""

    inputs = Operands()
    outputs = Results(like="inputs")
    _inputs = _PairwiseTypes()
    format = "attr-dict $_inputs"


class Tuple(Op, name="stablehlo.tuple", traits=[Pure]):
    members = Operands()
    result = Result(like=lambda op: ir.TupleType(op.operand_types))
    format = "$members attr-dict `:` type($result)"


class GetTupleElement(Op, name="stablehlo.get_tuple_element", traits=[Pure]):
    operand = Operand(instance_of("a tuple", ir.TupleType))
    index = Property(kinds.Integer(ir.I32))
    result = Result()
    format = f"$operand `[` $index `]` {FUNCTIONAL}"

    def verify(self) -> None:
        if self.index < 0 or self.operand.type.types[self.index : self.index + 1] != self.result_types:
            raise self.error(f"finds no {self.result.type} at position {self.index} of {self.operand.type}")


class AfterAll(Op, name="stablehlo.after_all", traits=[Pure]):
    inputs = Operands(_TOKEN)
    result = Result(_TOKEN)
    _types = Types()
    format = "$inputs attr-dict `:` $_types"


class CreateToken(Op, name="stablehlo.create_token", traits=[Pure]):
    result = Result(_TOKEN)
    format = "attr-dict `:` type($result)"


class DeviceId(Op, traits=[Pure]):
    """0, since there is one device."""

    result = Result(ir.TensorType((), ir.IntegerType(32, "u")))
    format = "attr-dict `:` type($result)"


# fmt: off
class PartitionId(DeviceId, name="stablehlo.partition_id"): ...
class ReplicaId(DeviceId, name="stablehlo.replica_id"): ...
# fmt: on


class Composite(Op, name="stablehlo.composite"):
    """Calls its `decomposition`."""

    inputs = Operands()
    outputs = Results()
    composite_name = Property(kinds.String(), key="name")
    decomposition = Property(kinds.SymbolUse())
    composite_attributes = OptionalProperty(IGNORED)
    version = OptionalProperty(IGNORED)
    format = f"$composite_name $inputs {FUNCTIONAL}"

    def verify_symbols(self, symbols: ir.SymbolTables) -> None:
        signature = symbols.require(self, self.decomposition, func.Func).signature
        if (signature.inputs, signature.results) != (self.operand_types, self.result_types):
            raise self.error(f"does not fit @{self.decomposition}, which has the type {signature}")
