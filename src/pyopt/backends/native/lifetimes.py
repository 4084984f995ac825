"""Run-time checks against use after free, by lock and key (Nagarakatte et al., CETS, 2010).

An allocation that may be used after it is freed is *watched*: the allocated pointer of its descriptor, which only
`free` reads, becomes a handle. The handle names a lock in the runtime and holds its key. Views, calls and stores carry
it along, and freeing changes the lock, so a stale memref is known even when its address has been handed out again.

    %a = memref.alloc()                      %new = memref.alloc()
                                             %a = native.watch %new
    func.call @maybe_free(%a)                func.call @maybe_free(%a)
                                             %live = native.is_live %a
                                             cf.assert %live, "use after free"
    %x = memref.load %a[]                    %x = memref.load %a[]
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

from pyopt import ir
from pyopt.analysis import get_analysis
from pyopt.analysis.alias import AliasAnalysis, view_base
from pyopt.analysis.flow import memrefs
from pyopt.analysis.module_aliases import ModuleAliases
from pyopt.backends.native.loader import IS_LIVE, WATCH
from pyopt.dialects import bufferization, func, llvm, memref
from pyopt.ir import Effect, Op, Operand, Result, Value
from pyopt.ir.constraints import AnyMemRef
from pyopt.ir.graph.dominance import ancestor_in
from pyopt.ir.traits import RecursiveEffects
from pyopt.lowering.llvm.driver import LLVM_PATTERNS
from pyopt.lowering.llvm.rewriter import LLVMRewriter
from pyopt.lowering.runtime_checks import Fault, MakeAssertion, admits_checks

_ACCESSES = (Effect.READ, Effect.WRITE)
_ALLOCATIONS = memref.Alloc | memref.Realloc | bufferization.Clone


class _Watch(ir.ViewLike):
    name = "native.watch"
    source = Operand(AnyMemRef)
    result: Result[ir.MemRefType] = Result(like="source")


class _IsLive(Op):
    name = "native.is_live"
    source = Operand(AnyMemRef)
    result = Result(ir.I1)


def check_lifetimes(module: Op, entry: Op, make_assertion: MakeAssertion) -> None:
    """What `entry` returns is read by Python, and so must be live too."""
    if not any(isinstance(op, memref.Dealloc | memref.Realloc | bufferization.Dealloc) for op in module.walk()):
        return
    aliases = get_analysis(ModuleAliases, module)
    scoped: set[Value] = set()
    watched: list[Op] = []
    for function in aliases.functions.values():
        for value in function.fresh:
            if _is_scoped(value, function, aliases):
                scoped.add(value)
            elif isinstance(value.op, _ALLOCATIONS) and isinstance(value.type, ir.MemRefType):
                watched.append(value.op)
    may_free = cache(_may_free)
    if watched:
        for op in module.walk():
            for base in dict.fromkeys(map(view_base, _used(op, entry, aliases))):
                if base not in scoped and not isinstance(base.op, memref.Alloca | memref.GetGlobal):
                    _require_live(base, op, may_free, make_assertion)
    for op in watched:
        watch = ir.Builder.after(op).insert(_Watch(op.results[0]))
        op.results[0].replace_uses(watch.result)
        watch.set_operand(0, op.results[0])


def _is_scoped(value: Value, function: AliasAnalysis, aliases: ModuleAliases) -> bool:
    """Whether an allocation is plainly live at every use: it stays in its block, and only its last use frees it."""
    if not isinstance(value.op, _ALLOCATIONS) or value in aliases.stored:
        return False
    block = value.block
    uses = [use for each in function.downstream([value]) for use in each.uses]
    frees = [user for user, index in uses if Effect.FREE in aliases.effects(user, index)]
    end = frees[0] if frees else block.terminator
    if len(frees) > 1 or end.parent is not block or isinstance(end, ir.CallLike):
        return False
    peers = (ancestor_in(block.region, user) for user, _ in uses if user not in frees)
    return all(each and each.parent is block and each.is_before(end) for each in peers)


def _used(op: Op, entry: Op, aliases: ModuleAliases) -> list[Value]:
    """The memrefs that must be live when the op runs."""
    calls_outside = isinstance(op, ir.CallLike) and aliases.calls.callee(op) not in aliases.functions
    if calls_outside or isinstance(op, memref.Dealloc) or (isinstance(op, func.Return) and op.parent_op is entry):
        return memrefs(op.operands)
    return memrefs(value for effect, value in op.effects() if effect in _ACCESSES and value and value in op.operands)


def _require_live(buffer: Value, user: Op, may_free: Callable[[Op], bool], make_assertion: MakeAssertion) -> None:
    """The test leaves the loops that free nothing. The assertion stays, since they may never reach it."""
    place = test = next(op for op in (user, *user.ancestors()) if admits_checks(op.parent_op))
    while (outer := test.parent_op) and not may_free(outer) and not outer.contains(buffer.block.region.op):
        test = outer
    live = ir.Builder(test.block, test, user.location).emit(_IsLive(buffer))
    fault = Fault("double free" if isinstance(user, memref.Dealloc) else "use after free", (), (), user.location)
    ir.Builder(place.block, place, user.location).insert(make_assertion(live, fault, list))


def _may_free(op: Op) -> bool:
    return RecursiveEffects not in op.traits or any(
        effect in (Effect.FREE, Effect.UNKNOWN) for effect, _ in ir.all_effects(op)
    )


@LLVM_PATTERNS.on(_Watch)
def _lower_watch(op: _Watch, rewriter: LLVMRewriter) -> bool:
    descriptor = rewriter.descriptor(op.source)
    (handle,) = rewriter.call(WATCH, [rewriter.in_space(descriptor.allocated, llvm.PTR)], llvm.PTR)
    return rewriter.replace_memref(
        op, descriptor._replace(allocated=rewriter.in_space(handle, descriptor.allocated.type))
    )


@LLVM_PATTERNS.on(_IsLive)
def _lower_is_live(op: _IsLive, rewriter: LLVMRewriter) -> bool:
    return rewriter.replace(
        op, *rewriter.call(IS_LIVE, [rewriter.in_space(rewriter.buffer(op.source).allocated, llvm.PTR)], ir.I1)
    )
