"""A dialect of one destination-style op, which parses, runs, bufferizes in place and lowers.

pyopt examples/custom_dialect.mlir --load examples/custom_dialect.py --cpu-pipeline
"""

import numpy as np

from pyopt import ir
from pyopt.bufferize import MODELS, DestinationModel
from pyopt.dialects import arith, memref
from pyopt.interpreter import MemRef, defined, evaluates
from pyopt.lowering import EXPANSIONS, Range, for_nest


class RunningSum(ir.DestinationStyle, name="toy.running_sum"):
    """Each element of `dest` becomes the sum of the elements of `source` up to it."""

    source = ir.Operand()
    dest = ir.Operand()
    result = ir.OptionalResult()
    destination_field = "dest"
    format = "$source `into` $dest attr-dict `:` type($source) `,` type($dest) (`->` type($result)^)?"

    def verify(self):
        for type in self.operand_types:
            if not isinstance(type, ir.TensorType | ir.MemRefType) or type.rank != 1 or type.element is not ir.F32:
                raise self.error(f"needs a tensor or memref of f32 with rank 1, not {type}")


@evaluates(RunningSum)
def evaluate(op, source, dest):
    """The meaning of the op, against which --check-each holds the passes."""
    if source.shape != dest.shape:
        raise ir.Error(f"the shapes {list(source.shape)} and {list(dest.shape)} differ")
    sums = np.cumsum(defined(source.read(op) if isinstance(source, MemRef) else source))
    if not isinstance(dest, MemRef):
        return sums
    dest.write(sums, op)
    return ()


@MODELS.register(RunningSum)
class RunningSumModel(DestinationModel):
    def reads_destination(self, op, index):
        return False  # so a destination that is still needed gets a new buffer, but no copy


@EXPANSIONS.on(RunningSum)
def expand(op, emitter):
    """Every pipeline calls this once the op is on memrefs."""

    def step(inner, position, carried):
        total = inner.emit(arith.AddF(carried[0], inner.emit(memref.Load(op.source, position))))
        inner.insert(memref.Store(total, op.dest, position))
        return [total]

    for_nest(emitter, [Range(0, emitter.size(op.source, 0))], [emitter.constant(-0.0, ir.F32)], step)
    return emitter.erase(op)
