"""A dialect of one destination-style op, which parses, runs, bufferizes in place and lowers.

pyopt examples/custom_dialect.mlir --load examples/custom_dialect.py --check-each \
    --bufferize-pipeline --lower-toy --lower-to-llvm-pipeline
"""

import numpy as np

from pyopt import ir
from pyopt.bufferize import MODELS, DestinationModel
from pyopt.dialects import arith, memref, scf
from pyopt.interpreter import MemRef, defined, evaluates
from pyopt.manager import Pass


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
        if self.result_types != ((self.dest.type,) if isinstance(self.dest.type, ir.TensorType) else ()):
            raise self.error("needs a result of its destination's type if that is a tensor, and otherwise none")

    def effects(self):
        accesses = [(ir.Effect.READ, self.source), (ir.Effect.WRITE, self.dest)]
        return [(effect, value) for effect, value in accesses if isinstance(value.type, ir.MemRefType)]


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


class LowerToy(Pass, name="lower-toy"):
    """Turn each toy.running_sum on memrefs into a loop."""

    def run(self, op):
        for running_sum in op.walk(RunningSum):
            if any(isinstance(type, ir.TensorType) for type in running_sum.operand_types):
                raise running_sum.error("must be bufferized before it is lowered")
            source, dest = running_sum.operands
            outer = ir.Builder.before(running_sum)
            zero, one = (outer.emit(arith.Constant.of(number, ir.INDEX)) for number in (0, 1))
            size, start = outer.emit(memref.Dim(source, zero)), outer.emit(arith.Constant.of(-0.0, ir.F32))
            loop = outer.insert(scf.For.build(zero, size, one, [start]))
            inner, position = outer.at(loop.body_block), [loop.induction_variable]
            total = inner.emit(arith.AddF(loop.iter_args[0], inner.emit(memref.Load(source, position))))
            inner.insert(memref.Store(total, dest, position))
            inner.insert(scf.Yield([total]))
            running_sum.erase()
