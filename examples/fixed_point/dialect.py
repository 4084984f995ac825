"""Chapter 1: a type, five ops, and what they mean."""

import numpy as np

from pyopt import ir
from pyopt.interpreter import MemRef, defined, evaluates
from pyopt.ir import Operand, Property, Result, kinds
from pyopt.ir.constraints import RankedMemRef, RankedTensor, instance_of
from pyopt.ir.traits import Commutative, Pure

WIDTH = 32


class Q(ir.DialectType, mnemonic="!fix.q"):
    """`!fix.q<8>` counts in steps of 2^-8. The count is a signed integer, which wraps."""

    fraction: int
    rule = '"<" INTEGER ">"'

    def print(self, spell):
        return f"<{self.fraction}>"

    def storage_type(self):
        return ir.I32


AnyQ = instance_of(Q)
Signal = (RankedTensor | RankedMemRef).where("of rank 1", lambda type: type.rank == 1)


class Add(ir.Op, name="fix.add", traits=[Pure, Commutative]):
    lhs = Operand(AnyQ)
    rhs = Operand(like="lhs")
    result = Result(like="lhs")
    format = "$lhs `,` $rhs attr-dict `:` type($lhs)"


class Mul(ir.Op, name="fix.mul", traits=[Pure]):
    """The product keeps every fraction bit."""

    lhs = Operand(AnyQ)
    rhs = Operand(AnyQ)
    result = Result(like=lambda op: Q(op.lhs.type.fraction + op.rhs.type.fraction))
    format = "$lhs `,` $rhs attr-dict `:` type($lhs) `,` type($rhs)"


class Rescale(ir.Op, name="fix.rescale", traits=[Pure]):
    """The same number in other steps, rounded down."""

    source = Operand(AnyQ)
    result = Result(AnyQ)
    format = "$source attr-dict `:` type($source) `to` type($result)"

    @property
    def shift(self):
        """To the left."""
        return self.result.type.fraction - self.source.type.fraction

    def verify(self):
        if abs(self.shift) >= WIDTH:
            raise self.error(f"must move the point by fewer than {WIDTH} bits")


class Saturate(ir.Op, name="fix.saturate", traits=[Pure]):
    """The nearest number whose count fits in so many bits."""

    source = Operand(AnyQ)
    bits = Property(kinds.Integer(ir.I64))
    result = Result(like="source")
    format = "$source `to` $bits attr-dict `:` type($source)"

    @property
    def limits(self):
        return -(1 << self.bits - 1), (1 << self.bits - 1) - 1

    def verify(self):
        if not 1 <= self.bits <= WIDTH:
            raise self.error(f"must keep from 1 to {WIDTH} bits")


class Smooth(ir.DestinationStyle, name="fix.smooth"):
    """A low-pass filter: a level starts at 0, and moves a quarter of the way to each sample.

    It also takes the counts themselves, and memrefs, so that it can be bufferized after the type is gone.
    """

    source = Operand(Signal.of(AnyQ | ir.constraints.exactly(ir.I32)))
    dest = Operand(Signal)
    result = ir.OptionalResult()
    destination_field = "dest"
    format = "$source `into` $dest attr-dict `:` type($source) `,` type($dest) (`->` type($result)^)?"

    def verify(self):
        source, dest = self.operand_types
        if source.dynamic_dims or (source.shape, source.element) != (dest.shape, dest.element):
            raise self.error("must have a source and a destination of one static shape and one element type")


def wrap(count):
    return ir.IntegerAttr(count, ir.I32).value


@evaluates(Add)
def add(lhs, rhs):
    return wrap(lhs + rhs)


@evaluates(Mul)
def multiply(lhs, rhs):
    return wrap(lhs * rhs)


@evaluates(Rescale)
def rescale(op, source):
    return wrap(source << op.shift) if op.shift > 0 else source >> -op.shift


@evaluates(Saturate)
def saturate(op, source):
    least, greatest = op.limits
    return max(min(source, greatest), least)


@evaluates(Smooth)
def smooth(op, source, dest):
    samples = defined(source.read(op) if isinstance(source, MemRef) else source)
    level, levels = 0, np.empty_like(samples)
    for at, sample in enumerate(samples.tolist()):
        levels[at] = level = wrap(level + (wrap(sample - level) >> 2))
    if not isinstance(dest, MemRef):
        return levels
    dest.write(levels, op)
    return ()
