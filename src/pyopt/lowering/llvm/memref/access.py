"""Lowers the ops that read and write single elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from pyopt import ir
from pyopt.dialects import llvm, memref
from pyopt.dialects.builtin import UnrealizedConversionCast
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


def _has_atomics(rewriter: LLVMRewriter, type: ir.Type) -> bool:
    width = llvm.bit_width(type)
    is_fit = width >= 8 and width.bit_count() == 1 and llvm.is_compatible(type)
    return is_fit or rewriter.fail(f"LLVM has no atomic operations on {type}")


@LLVM_PATTERNS.on(memref.AtomicRMW)
def _atomic_rmw(op: memref.AtomicRMW, rewriter: LLVMRewriter) -> bool:
    if not _has_atomics(rewriter, type := op.value.type):
        return False
    operands = [rewriter.address(op.memref, op.indices, inbounds=True), rewriter.converted(op.value)]
    if op.kind in _ATOMIC_OPERATIONS:
        return rewriter.replace(op, llvm.AtomicRMW(_ATOMIC_OPERATIONS[op.kind], *operands, "acq_rel"))
    return rewriter.replace(op, rewriter.call_helper(f"atomic_multiply_{type}", None, operands, type, _write_multiply))


def _write_multiply(rewriter: LLVMRewriter, address: Value, factor: Value) -> Value:
    return _compare_and_swap(rewriter, address, factor.type, lambda old: old * factor)


@LLVM_PATTERNS.on(memref.GenericAtomicRMW)
def _generic_atomic_rmw(op: memref.GenericAtomicRMW, rewriter: LLVMRewriter) -> bool:
    """The body moves into a helper, which takes what it captures."""
    type, captured = op.result.type, op.body.captured_values()
    if not _has_atomics(rewriter, type) or not rewriter.require_types([each.type for each in captured]):
        return False

    def update(arguments: Sequence[Value], old: Value) -> Value:
        mapping: dict[Value, Value] = {op.body.entry.arguments[0]: old}
        for outer, inner in zip(captured, arguments, strict=True):
            mapping[outer] = (
                inner if inner.type is outer.type else emit(UnrealizedConversionCast([inner], [outer.type]))
            )
        *steps, end = op.body.entry
        for step in steps:
            insert(step.clone(mapping))
        return mapping[end.operands[0]]

    def write(inside: LLVMRewriter, address: Value, *arguments: Value) -> Value:
        return _compare_and_swap(inside, address, type, partial(update, arguments))

    operands = [rewriter.address(op.memref, op.indices, inbounds=True), *map(rewriter.converted, captured)]
    return rewriter.replace(op, rewriter.call_helper("atomic_update", op, operands, type, write))


def _compare_and_swap(rewriter: LLVMRewriter, address: Value, type: ir.Type, update: Callable[[Value], Value]) -> Value:
    """Retries an update until no other thread has written in between. LLVM compares only integers."""
    bits = ir.IntegerType(llvm.bit_width(type))

    def viewed(value: Value, type: ir.Type) -> Value:
        return value if value.type is type else emit(llvm.Bitcast(value, type))

    attempt, done = ir.Block([bits]), ir.Block()
    first = llvm.Load(address, bits, llvm.size_of(bits), ordering="monotonic")
    insert(llvm.Br(attempt, [emit(first)]))
    (expected,) = rewriter.continue_in(attempt).block.arguments
    old = viewed(expected, type)
    outcome = emit(llvm.CmpXchg(address, expected, viewed(update(old), bits), "acq_rel", "monotonic"))
    found, stored = (emit(llvm.ExtractValue(outcome, [position])) for position in (0, 1))
    insert(llvm.CondBr(stored, done, (), attempt, [found]))
    rewriter.continue_in(done)
    return old
