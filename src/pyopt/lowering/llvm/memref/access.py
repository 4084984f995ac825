"""Lowers the ops that read and write single elements."""

from __future__ import annotations

from pyopt import ir
from pyopt.dialects import llvm, memref
from pyopt.ir import Value
from pyopt.lowering.llvm.driver import LLVM_PATTERNS
from pyopt.lowering.llvm.emitter import create
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.rewrite.emit import emit, insert

_ATOMIC_OPERATIONS = {
    "addf": "fadd", "addi": "add", "andi": "and", "assign": "xchg", "maximumf": "fmaximum", "maxnumf": "fmax",
    "maxs": "max", "maxu": "umax", "minimumf": "fminimum", "minnumf": "fmin", "mins": "min", "minu": "umin",
    "ori": "or", "xori": "xor",
}  # fmt: skip


@LLVM_PATTERNS.on(memref.Load, memref.Store)
def _access(op: memref.Load | memref.Store, rewriter: LLVMRewriter) -> bool:
    address = rewriter.address(op.memref, op.indices, inbounds=True)
    hints = {"alignment": op.alignment, "nontemporal": op.nontemporal}
    if isinstance(op, memref.Load):
        return rewriter.replace(op, create(llvm.Load, [address], rewriter.types(op.result.type), **hints))
    return rewriter.replace(op, create(llvm.Store, [rewriter.converted(op.value), address], **hints))


@LLVM_PATTERNS.on(memref.Prefetch)
def _prefetch(op: memref.Prefetch, rewriter: LLVMRewriter) -> bool:
    address = rewriter.address(op.memref, op.indices)
    return rewriter.replace(op, llvm.Prefetch(address, int(op.access == "write"), op.locality, int(op.cache == "data")))


@LLVM_PATTERNS.on(memref.AtomicRMW)
def _atomic_rmw(op: memref.AtomicRMW, rewriter: LLVMRewriter) -> bool:
    type = op.value.type
    width = llvm.bit_width(type)
    if width < 8 or width.bit_count() != 1 or not llvm.is_compatible(type):
        return rewriter.fail(f"LLVM has no atomic operations on {type}")
    operands = [rewriter.address(op.memref, op.indices, inbounds=True), rewriter.converted(op.value)]
    if op.kind in _ATOMIC_OPERATIONS:
        return rewriter.replace(op, llvm.AtomicRMW(_ATOMIC_OPERATIONS[op.kind], *operands, "acq_rel"))
    return rewriter.replace(op, rewriter.call_helper(f"atomic_multiply_{type}", None, operands, type, _write_multiply))


def _write_multiply(rewriter: LLVMRewriter, address: Value, factor: Value) -> Value:
    """LLVM has no atomic product, so it is retried until no other thread has written in between."""
    type = factor.type
    bits = ir.IntegerType(llvm.bit_width(type))

    def viewed(value: Value, type: ir.Type) -> Value:
        return value if value.type is type else emit(llvm.Bitcast(value, type))

    attempt, done = ir.Block([bits]), ir.Block()
    first = llvm.Load(address, bits, llvm.size_of(bits), ordering="monotonic")
    insert(llvm.Br(attempt, [emit(first)]))
    (expected,) = rewriter.continue_in(attempt).block.arguments
    old = viewed(expected, type)
    outcome = emit(llvm.CmpXchg(address, expected, viewed(old * factor, bits), "acq_rel", "monotonic"))
    found, stored = (emit(llvm.ExtractValue(outcome, [position])) for position in (0, 1))
    insert(llvm.CondBr(stored, done, (), attempt, [found]))
    rewriter.continue_in(done)
    return old
