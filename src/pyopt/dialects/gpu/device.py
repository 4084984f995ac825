"""The ops that a thread runs within a kernel."""

from __future__ import annotations

from collections.abc import Mapping

from pyopt import ir
from pyopt.dialects.gpu.attributes import DIMENSION, SHUFFLE_MODE, WORKGROUP_SPACE
from pyopt.ir import Op, Operand, Operands, OptionalProperty, Property, Result, kinds
from pyopt.ir.constraints import AnyFloat, AnyInteger, AnyVector, Index, RankedMemRef
from pyopt.ir.traits import NoEffects, Pure

_Number = AnyInteger | AnyFloat


class IndexOp(Op, traits=[Pure]):
    """An id or a size along `dimension`. An id is less than `upper_bound`, and a size is at most that."""

    dimension = Property(DIMENSION)
    upper_bound = OptionalProperty(kinds.Integer(ir.INDEX))
    result = Result(ir.INDEX)
    format = "` ` $dimension (`upper_bound` $upper_bound^)? attr-dict"

    def result_names(self) -> Mapping[int, str]:
        return {0: f"{self.name.removeprefix('gpu.')}_{self.dimension}"}


# fmt: off
class ThreadId(IndexOp, name="gpu.thread_id"): ...
class BlockId(IndexOp, name="gpu.block_id"): ...
class GlobalId(IndexOp, name="gpu.global_id"): ...
class BlockDim(IndexOp, name="gpu.block_dim"): ...
class GridDim(IndexOp, name="gpu.grid_dim"): ...
# fmt: on


class LaneId(Op, name="gpu.lane_id", traits=[Pure]):
    """The thread's place in its subgroup."""

    upper_bound = OptionalProperty(kinds.Integer(ir.INDEX))
    result = Result(ir.INDEX)
    format = "(`upper_bound` $upper_bound^)? attr-dict"


class Barrier(Op, name="gpu.barrier"):
    """Waits for all threads of the block, and makes their writes visible."""

    format = "attr-dict"


class Shuffle(Op, name="gpu.shuffle", traits=[NoEffects]):
    """The `value` of the lane that `mode` and `offset` pick, and whether that lane is among the first `width`.

    It is not pure, since all of those lanes must run it together.
    """

    value = Operand(_Number | AnyVector.where("of rank 1", lambda type: type.rank == 1).of(_Number))
    offset = Operand(ir.I32)
    width = Operand(ir.I32)
    mode = Property(SHUFFLE_MODE)
    shuffle_result = Result(like="value", hint="shuffleResult")
    valid = Result(ir.I1, hint="valid")
    format = "` ` $mode $value `,` $offset `,` $width attr-dict `:` type($value)"


class Printf(Op, name="gpu.printf"):
    format_string = Property(kinds.String(), key="format")
    args = Operands(_Number | Index)
    format = "$format_string attr-dict (`,` $args^ `:` type($args))?"


class DynamicSharedMemory(Op, name="gpu.dynamic_shared_memory", traits=[Pure]):
    """The bytes that the launch's `dynamic_shared_memory_size` set aside for the block."""

    result = Result(RankedMemRef)
    format = "attr-dict `:` type($result)"

    def verify(self) -> None:
        wanted = ir.MemRefType((None,), ir.I8, None, WORKGROUP_SPACE)
        if self.result.type.replace(layout=None) is not wanted:
            raise self.error(f"must give {wanted}, not {self.result.type}")
