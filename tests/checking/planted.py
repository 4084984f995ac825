"""Passes with bugs in them, for the checker to find. This file is also a plugin for `--load`."""

from pyopt import ir
from pyopt.dialects import arith, memref
from pyopt.manager import Pass


class DropCopies(Pass, name="planted-drop-copies"):
    """Works in the source of each copy instead."""

    def run(self, op):
        for copy in op.walk(memref.Copy):
            source, target = copy.operands
            if source.type is target.type and isinstance(target.op, memref.Alloc):
                copy.erase()
                target.replace_uses(source)


class FreeEarly(Pass, name="planted-free-early"):
    """Frees each buffer as soon as it is made."""

    def run(self, op):
        for dealloc in op.walk(memref.Dealloc):
            dealloc.move_after(dealloc.operands[0].op)


class ForgetFrees(Pass, name="planted-forget-frees"):
    """Frees nothing."""

    def run(self, op):
        for dealloc in op.walk(memref.Dealloc):
            dealloc.erase()


class SubtractInstead(Pass, name="planted-subtract"):
    """Takes each sum of i32 for a difference."""

    def run(self, op):
        for add in op.walk(arith.AddI):
            if add.result.type is ir.I32 and not add.parent_op.name.startswith("linalg."):
                add.replace_with([ir.Builder.before(add).emit(arith.SubI(add.lhs, add.rhs))])


class Opaque(ir.Op, name="planted.opaque"):
    """Has no evaluator."""


class Obscure(Pass, name="planted-obscure"):
    """Leaves IR that cannot be run."""

    def run(self, op):
        for function in op.walk(ir.FunctionLike):
            ir.Builder.before(next(iter(function.regions[0].entry))).insert(Opaque())


class Reveal(Pass, name="planted-reveal"):
    """Undoes planted-obscure."""

    def run(self, op):
        for opaque in op.walk(Opaque):
            opaque.erase()
