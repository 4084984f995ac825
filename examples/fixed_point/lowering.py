"""Chapter 4: a type conversion, which replaces each number by its count."""

from pyopt.manager import Pass
from pyopt.rewrite import STRUCTURAL_PATTERNS, ConversionTarget, Patterns, TypeConverter, convert, retype
from pyopt.rewrite.emit import maximum, minimum

from .dialect import Add, Mul, Q, Rescale, Saturate, Smooth


class Counts(TypeConverter):
    def convert_type(self, type):
        return type.storage_type() if isinstance(type, Q) else super().convert_type(type)


PATTERNS = Patterns()
PATTERNS.on(Smooth, "tensor.empty", "tensor.extract", "tensor.insert")(retype)


@PATTERNS.on(Add)
def add(op, rewriter):
    counts = rewriter.adapt(op)
    return rewriter.replace(op, counts.lhs + counts.rhs)


@PATTERNS.on(Mul)
def multiply(op, rewriter):
    counts = rewriter.adapt(op)
    return rewriter.replace(op, counts.lhs * counts.rhs)


@PATTERNS.on(Rescale)
def rescale(op, rewriter):
    count = rewriter.converted(op.source)
    return rewriter.replace(op, count << op.shift if op.shift > 0 else count >> -op.shift)


@PATTERNS.on(Saturate)
def saturate(op, rewriter):
    least, greatest = op.limits
    return rewriter.replace(op, maximum(minimum(rewriter.converted(op.source), greatest), least))


class FixToArith(Pass, name="fix-to-arith"):
    """Compute on the counts of fixed-point numbers."""

    def run(self, op):
        types = Counts()
        target = ConversionTarget(illegal=["fix"], legal_if={Smooth: types.is_legal})
        convert(op, target, PATTERNS + STRUCTURAL_PATTERNS, types)
