"""Puts a few lines of IR into a function that has an argument of each common type."""

from pyopt import ir
from tests.support import assert_rejected, parse

_ARGUMENTS = (
    "%n: index, %c: i1, %i: i32, %x: f32, %v: vector<4xf32>, %t: tensor<?xf32>, %m: memref<?x?xf32>, "
    "%tag: memref<1xi32>"
)


def in_function(body):
    return f"func.func @f({_ARGUMENTS}) {{\n{body}\nreturn\n}}"


def assert_body_rejected(body, words):
    """The error is on the first line of `body`, unless another is marked."""
    first, _, rest = body.partition("\n")
    assert_rejected(in_function(body if "// here" in body else f"{first} // here\n{rest}"), words)


def first_op(body, kind):
    return next(parse(in_function(body)).walk(kind))


def empty_function():
    """A module, a builder before the function's return, and the arguments by name."""
    module = parse(in_function(""))
    block = module.contents.first.body.entry
    return module, ir.Builder.before(block.terminator), {argument.name: argument for argument in block.arguments}


def ops_of(dialect, base):
    """The names of the dialect's ops of one family."""
    names = [op.name for op in ir.all_op_classes() if issubclass(op, base) and op.name.startswith(f"{dialect}.")]
    assert names
    return names
