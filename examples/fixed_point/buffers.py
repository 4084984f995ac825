"""Chapter 5: a bufferization model, and the loop that the op becomes on memrefs."""

from pyopt import ir
from pyopt.bufferize import MODELS, DestinationModel
from pyopt.lowering import EXPANSIONS
from pyopt.rewrite.emit import constant, for_loop, size_of

from .dialect import Smooth


@MODELS.register(Smooth)
class SmoothModel(DestinationModel):
    def reads_destination(self, op, index):
        return False  # so a destination that is still needed costs a new buffer, but no copy


@EXPANSIONS.on(Smooth)
def expand(op, emitter):
    def step(i, level):
        op.dest[i] = level = level + ((op.source[i] - level) >> 2)
        return level

    for_loop(size_of(op.source, 0), step, constant(0, ir.I32))
    return emitter.erase(op)
