"""Keeps loops from using up the stack.

An alloca lasts until its function returns, so one in a loop of branches takes more in every iteration. So does an op
that gives an unranked memref, whose descriptor becomes an alloca. If no iteration can see the memory of an earlier one,
a small alloca of a fixed size moves to the entry block, and the others are released on the back edges:

    ^header(%i: index):                     ^header(%i: index):
                                              %top = llvm.intr.stacksave
      %b = memref.alloca(%i)                  %b = memref.alloca(%i)
      ...                                     ...
                                              llvm.intr.stackrestore %top
      cf.br ^header(%next)                    cf.br ^header(%next)

A loop-carried unranked memref does not stand in the way: its descriptor crosses each edge into the header on the heap,
as it crosses a return. An alloca that is carried or escapes keeps its meaning, and so does one in an irreducible loop,
unless it can move.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator
from functools import cache, partial
from math import prod

from pyopt import ir
from pyopt.analysis.cfg import blocks_on_cycles
from pyopt.dialects import cf, llvm, memref, ub
from pyopt.dialects.arith import constant_integer
from pyopt.dialects.builtin import UnrealizedConversionCast
from pyopt.ir import Block, Op, Region, Value
from pyopt.ir.graph.dominance import DominatorTree
from pyopt.ir.registry import dialect_of
from pyopt.ir.traits import StackAllocation
from pyopt.lowering.llvm.descriptors import UnrankedDescriptor
from pyopt.lowering.llvm.emitter import LLVMEmitter
from pyopt.lowering.llvm.functions.escapes import holders
from pyopt.lowering.llvm.types import LLVMTypeConverter
from pyopt.rewrite import Listener, Rewriter
from pyopt.rewrite.emit import emit, insert

_LARGEST_HOISTED = 1 << 20
"""In bytes. A larger alloca stays where it is, since the function may never come to it."""

_TYPES = LLVMTypeConverter()


def release_stack_in_loops(root: Op) -> None:
    """Hoist the allocas that can be, and release the rest at the end of each iteration."""
    symbols = ir.SymbolTables()
    holders_of = cache(partial(holders, symbols=symbols))
    for region in [region for op in root.walk() for region in op.regions if region.first is not region.last]:
        cyclic = blocks_on_cycles(region)
        _hoist_allocas(region, cyclic, holders_of)
        sources = {block: list(_stack_values(block)) for block in cyclic}
        if not any(sources.values()):
            continue
        loops = []
        for header, body in _natural_loops(region):
            inner = [source for block in body for source in sources[block]]
            made = any(source.op is not None for source in inner)
            if (
                made
                and not _is_released(header)
                and all(_ends_with_iteration(holders_of(each), header) for each in inner)
            ):
                loops.append((header, body))
        for header, body in loops:
            _release_each_iteration(header, body)


def _restores_stack(scope: memref.AllocaScope) -> bool:
    """Whether a scope can release its stack, which the descriptor of an unranked result may lie on."""
    return not any(map(_is_unranked, scope.results))


def inline_alloca_scope(scope: memref.AllocaScope, rewriter: Rewriter) -> bool:
    """Replaces a scope by its body, between a save and a restore of the stack pointer."""
    top = emit(llvm.StackSave()) if _restores_stack(scope) else None
    results = rewriter.inline_body(scope.body.entry)
    if top is not None:
        insert(llvm.StackRestore(top))
    return rewriter.replace(scope, results)


def fixed_size(op: Op) -> int | None:
    """The bytes that an alloca takes, or None if that is not known or the op is no alloca."""
    if isinstance(op, llvm.Alloca) and (count := constant_integer(op.count)) is not None and count >= 0:
        return count * llvm.size_of(op.element_type) + (op.alignment or 0)
    if isinstance(op, memref.Alloca) and not op.operands and (element := _TYPES.find(op.result.type.element)):
        layout, shape = memref.strided_layout(op.result.type), op.result.type.static_shape
        if op.result.type.layout is None:
            return prod(shape) * llvm.size_of(element)
        reach = sum(size * (stride or 0) for size, stride in zip(shape, layout.strides, strict=True))
        return ((layout.offset or 0) + reach + 1) * llvm.size_of(element)
    return None


def _hoist_allocas(region: Region, cyclic: Container[Block], holders_of: Callable[[Value], set[Value] | None]) -> None:
    """Gives each small alloca in a loop one slot for all iterations, where no iteration can tell."""
    allocas = [op for block in region if block in cyclic for op in block if StackAllocation in op.traits]
    if not allocas:
        return
    tree, start = DominatorTree(region), ir.Builder(region.entry, region.entry.first)
    for alloca in filter(_is_small, allocas):
        if not _may_be_live_at_itself(alloca, holders_of(alloca.results[0]), tree):
            alloca.set_operands([start.emit(size.op.clone()) for size in alloca.operands if size.op])
            alloca.move_to(start.block, start.anchor)


def _is_small(op: Op) -> bool:
    size = fixed_size(op)
    return size is not None and size <= _LARGEST_HOISTED


def _is_unranked(value: Value) -> bool:
    return isinstance(value.type, ir.UnrankedMemRefType)


def _may_be_live_at_itself(alloca: Op, values: set[Value] | None, tree: DominatorTree) -> bool:
    """Whether one iteration's memory may be live when the next allocates. In SSA, that takes a block argument."""
    if values is None:
        return True
    blocks = {value.block for value in values if value.op is None}
    return any(block.region is alloca.block.region and tree.dominates(block, alloca.block) for block in blocks)


def _stack_values(block: Block) -> Iterator[Value]:
    """The values that may point to stack that is taken in `block` and outlasts it."""
    yield from filter(_is_unranked, block.arguments)
    for op in block:
        yield from op.results if StackAllocation in op.traits else filter(_is_unranked, op.results)
        if op.regions and not (isinstance(op, memref.AllocaScope) and _restores_stack(op)):
            yield from (value for region in op.regions for nested in region for value in _stack_values(nested))


def _natural_loops(region: Region) -> Iterator[tuple[Block, set[Block]]]:
    """Each loop's header, and all its blocks."""
    tree = DominatorTree(region)
    for header in filter(tree.is_reachable, region):
        latches = [block for block in header.predecessors if tree.is_reachable(block) and tree.dominates(header, block)]
        body, pending = {header}, latches[:]
        while pending:
            if (block := pending.pop()) not in body and tree.is_reachable(block):
                body.add(block)
                pending += block.predecessors
        if latches:
            yield header, body


def _is_released(header: Block) -> bool:
    save = header.first
    return isinstance(save, llvm.StackSave) and any(
        user.next is not None and header in user.next.successors for user in save.results[0].users
    )


def _ends_with_iteration(values: set[Value] | None, header: Block) -> bool:
    """Whether, of the memory that these values hold, at most a descriptor is carried to the next iteration."""
    if values is None:
        return False
    carried = values.intersection(header.arguments)
    is_descriptor = not any(isinstance(value.type, ir.MemRefType) for value in values)
    return not carried or (is_descriptor and all(map(_is_unranked, carried)))


def _release_each_iteration(header: Block, body: set[Block]) -> None:
    carried = list(filter(_is_unranked, header.arguments))
    if carried and any(_is_unranked(op.results[0]) for op in header.region.op.walk(ub.Poison)):
        return  # there may be no descriptor to copy
    types = LLVMTypeConverter.for_target_of(header.region.op)
    start = LLVMEmitter(header, types, Listener()).at(header, header.first)
    start.location = header.terminator.location
    top = start.emit(llvm.StackSave())
    for branch, index in list(header.uses):
        is_back_edge = branch.block in body
        if not (carried or is_back_edge):
            continue
        jump = _own_branch(branch, index)
        passed = list(jump.successor_operands(0))
        with start.at(jump.block, jump):
            for argument in carried:
                local = UnrankedDescriptor.unpack(_cast(passed[argument.index], types.unranked))
                passed[argument.index] = local.move_to_heap().pack()
            if is_back_edge:
                insert(llvm.StackRestore(top))
        jump.set_successor_operands(0, passed)
    with start:
        for old in carried:
            heap = UnrankedDescriptor.unpack(header.add_argument(types.unranked, old.location, old.index))
            old.replace_uses(_cast(heap.move_to_stack().pack(), old.type))
            header.erase_argument(old.index)
    start.finish()


def _cast(value: Value, type: ir.Type) -> Value:
    return emit(UnrealizedConversionCast.create([value], [type]))


def _own_branch(branch: Op, index: int) -> ir.Branch:
    """An unconditional branch that runs for just this edge, which is split if need be."""
    if isinstance(branch, cf.Br | llvm.Br):
        return branch
    target = branch.successors[index]
    edge = Block(target.argument_types)
    target.region.insert(edge, branch.block.next)
    branch.set_successor(index, edge)
    jump = (llvm.Br if dialect_of(branch.name) == "llvm" else cf.Br)(target, edge.arguments)
    return ir.Builder(edge, location=branch.location).insert(jump)
