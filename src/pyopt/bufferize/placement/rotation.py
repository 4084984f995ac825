"""Has the frees in a loop hand their buffers to its allocations.

The buffers of one kind that are not in use form a pool: an allocation takes one, and a free puts one back. If each trip
puts back as many as it takes, the pool is filled before the loop, carried through it, and freed after it.

    %r = scf.for ... iter_args(%x = %a) {           %spare = memref.alloc()
      %y = memref.alloc()                           %r:2 = scf.for ... iter_args(%x = %a, %y = %spare) {
      ...                                             ...
      memref.dealloc %x                               scf.yield %y, %x
      scf.yield %y                                  }
    }                                               memref.dealloc %r#1

To the loop around it, those are allocations and frees like any other. A function can take a pool from its callers.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from pyopt import ir
from pyopt.bufferize.placement.aliases import Aliases
from pyopt.bufferize.placement.calls import Calls
from pyopt.bufferize.placement.editing import (
    append_arguments,
    append_result,
    append_result_types,
    drop_results,
    entry_of,
    replace_call,
)
from pyopt.bufferize.placement.flags import make_frees_certain
from pyopt.bufferize.placement.flow import branches
from pyopt.bufferize.placement.kinds import Kind, Kinds, cast
from pyopt.dialects import affine, func, memref, scf
from pyopt.ir import Block, Builder, FunctionLike, Op, Value

_Loop = scf.For | affine.For | scf.While


def rotate_buffers(root: Op) -> int:
    """Returns how many allocations have become uses of a pool."""
    calls, count = Calls(root), 0
    functions = calls.callees_first()
    repeated: set[Op | None] = set()

    def is_repeated(op: Op) -> bool:
        return any(isinstance(holder, _Loop) or holder in repeated for holder in op.ancestors())

    for function in reversed(functions):
        repeated.update([function] * any(map(is_repeated, calls.to(function))))
    returned: dict[Value, Kind] = {}
    alignment = max((alloc.alignment or 0 for alloc in root.walk(memref.Alloc)), default=0) or None
    for function in functions:
        if calls.to(function):
            _align_alike(function, alignment)
        kinds = Kinds(Aliases(function, lambda _: False), returned)
        if make_frees_certain(kinds, is_repeated):
            kinds = Kinds(Aliases(function, lambda _: False), returned)
        pools, order = _Pools(kinds), kinds.aliases.order
        if isinstance(function, func.Func):
            returned |= _kinds_of_results(function, calls, kinds)
        for loop in reversed(order.ops):
            if isinstance(loop, _Loop):
                pools.carry(loop)
        if function in repeated and isinstance(function, func.Func) and _is_ours(function, calls):
            pools.leave_to_callers(function, calls.to(function), returned)
        count += pools.count
    return count


class _Balance(NamedTuple):
    """What some ops do to a pool: how many buffers it needs at the start, and how many more it has at the end."""

    need: int = 0
    gain: int = 0

    def then(self, later: _Balance) -> _Balance:
        return _Balance(max(self.need, later.need - self.gain), self.gain + later.gain)


class _Pools:
    def __init__(self, kinds: Kinds) -> None:
        self.count = 0
        self._order = kinds.aliases.order
        self._balances: dict[Op, dict[Kind, _Balance]] = {}
        """For allocations, frees, and choices. A choice has the kinds of which all its branches gain as many."""
        self._steps: dict[Block, dict[Kind, list[Op]]] = {}
        for op in self._order.ops:
            if isinstance(op, memref.Alloc | memref.Dealloc) and (kind := kinds.of((op.results or op.operands)[0])):
                self._record(op, kind)

    def carry(self, loop: _Loop) -> None:
        blocks = [region.entry for region in loop.regions]
        for kind in dict.fromkeys(kind for block in blocks for kind in self._steps_of(block)):
            need, gain = self._balance(blocks, kind)
            if need and not gain and not any(self._order.is_within(size, loop) for size in kind.dependencies):
                self._carry(loop, kind, [self._allocate(loop, kind) for _ in range(need)])

    def leave_to_callers(self, function: func.Func, calls: Sequence[ir.CallLike], returned: dict[Value, Kind]) -> None:
        """Only if it then allocates nothing, and has no more buffers at once than before."""
        block = function.body.entry
        needs = {kind: self._balance([block], kind).need for kind in self._steps_of(block)}
        if (
            not needs
            or not all(_is_known_outside(kind, function) for kind in needs)
            or self._most_at_once(block) < sum(needs.values())
        ):
            return
        if not all(self._is_reached(alloc, block) for alloc in function.walk(memref.Alloc)):
            return
        taken = [kind for kind, need in needs.items() for _ in range(need)]
        arguments = append_arguments(function, [kind.type for kind in taken], [{} for _ in taken])
        pools: dict[Kind, list[Value]] = {kind: [] for kind in needs}
        for kind, argument in zip(taken, arguments, strict=True):
            pools[kind].append(argument)
        left: list[Kind] = []
        for kind, pool in pools.items():
            _hand_on(block, kind, pool := self._thread(block, kind, pool))
            left += [kind] * len(pool)
        append_result_types(function, [kind.type for kind in left])
        spares = {argument: index for index, argument in enumerate(arguments)}
        known = {slot: spares[value] for slot, value in enumerate(block.terminator.operands) if value in spares}
        drop_results(function, known)
        function.attributes.pop(func.SIGNATURE, None)  # it no longer says how the function is called
        for call in calls:
            builder = Builder.before(call)
            buffers = [cast(builder, kind.at(call).allocate(builder), kind.type) for kind in taken]
            for kind in left:
                Builder.after(call).insert(memref.Dealloc(result := append_result(call, kind.type)))
                returned[result] = kind
            kept = [returned.get(result) for result in call.results if result.index not in known]
            new = replace_call(call, {slot: buffers[index] for slot, index in known.items()}, buffers)
            returned |= {result: kind for result, kind in zip(new.results, kept, strict=True) if kind}

    # What ops do to the pools.

    def _record(self, op: Op, kind: Kind) -> None:
        self._balances[op] = {kind: _Balance(1, -1) if isinstance(op, memref.Alloc) else _Balance(0, 1)}

    def _balances_of(self, op: Op) -> dict[Kind, _Balance]:
        if op not in self._balances and (regions := branches(op)):
            self._balances[op] = found = {}
            for kind in dict.fromkeys(kind for region in regions for block in region for kind in self._steps_of(block)):
                each = [self._balance(region, kind) for region in regions]
                if len({balance.gain for balance in each}) == 1:
                    found[kind] = max(each)
        return self._balances.get(op, {})

    def _steps_of(self, block: Block) -> dict[Kind, list[Op]]:
        if block not in self._steps:
            self._steps[block] = steps = {}
            for op in block:
                for kind in self._balances_of(op):
                    steps.setdefault(kind, []).append(op)
        return self._steps[block]

    def _balance(self, blocks: Iterable[Block], kind: Kind) -> _Balance:
        steps = (op for block in blocks for op in self._steps_of(block).get(kind, ()))
        return reduce(_Balance.then, (self._balances[op][kind] for op in steps), _Balance())

    def _most_at_once(self, block: Block) -> int:
        totals = (_Balance(*map(sum, zip(*self._balances_of(op).values(), strict=True))) for op in block)
        return reduce(_Balance.then, totals, _Balance()).need

    def _is_reached(self, alloc: Op, block: Block) -> bool:
        """Whether `_thread` would come to it."""
        kinds, op = self._balances_of(alloc).keys(), alloc
        while kinds and op.block is not block and kinds <= self._balances_of(op.block.region.op).keys():
            op = op.block.region.op
        return bool(kinds) and op.block is block

    # Rewriting.

    def _allocate(self, loop: Op, kind: Kind) -> Value:
        spare = kind.allocate(Builder.before(loop))
        assert spare.op is not None
        self._record(spare.op, kind)
        return spare

    def _carry(self, loop: _Loop, kind: Kind, spares: list[Value]) -> None:
        origins = {spare: spare for spare in spares}
        """For each value that is surely one of the spares as it entered the trip, which."""
        pool, stages = spares, []
        for block in (region.entry for region in loop.regions):
            arguments: list[Value] = [block.add_argument(kind.type, loop.location) for _ in pool]
            origins |= {
                argument: origins[given] for argument, given in zip(arguments, pool, strict=True) if given in origins
            }
            stages.append((block, arguments, pool := self._thread(block, kind, arguments)))
        # A buffer that ends each trip in the pool need not be carried.
        staying = {origins[buffer] for buffer in pool if buffer in origins}
        loop.inits = [*loop.inits, *(spare for spare in spares if spare not in staying)]
        for block, arguments, leaving in stages:
            _hand_on(block, kind, [buffer for buffer in leaving if origins.get(buffer) not in staying])
            for argument in reversed(arguments):
                if origins.get(argument) in staying:
                    argument.replace_uses(origins[argument])
                    block.erase_argument(argument.index)
        builder = Builder.after(loop)
        for buffer in stages[0][2]:
            free = memref.Dealloc(origins[buffer] if origins.get(buffer) in staying else append_result(loop, kind.type))
            self._record(builder.insert(free), kind)

    def _thread(self, block: Block, kind: Kind, given: Sequence[Value]) -> list[Value]:
        """Replace the allocations and frees of a block by uses of a pool. Returns what that has at the end."""
        pool = list(given)
        for op in self._steps_of(block).get(kind, ()):
            if isinstance(op, memref.Alloc):
                (own,), builder = self._balances[op], Builder.before(op)
                op.replace_with([cast(builder, own.view(builder, pool.pop()), op.result.type)])
                self.count += 1
            elif isinstance(op, memref.Dealloc):
                pool.append(_whole(op.memref))
                op.erase()
            else:
                rest = len(pool) - self._balances[op][kind].need
                pool[rest:] = self._thread_branches(op, kind, pool[rest:])
        return pool

    def _thread_branches(self, choice: Op, kind: Kind, given: list[Value]) -> list[Value]:
        """What is in the pool on only some paths becomes a result."""
        ends = [given if region.empty else self._thread(region.entry, kind, given) for region in choice.regions]
        common = set(ends[0]).intersection(*ends)
        if len(common) < len(ends[0]):
            for region, end in zip(choice.regions, ends, strict=True):
                _hand_on(entry_of(region), kind, [buffer for buffer in end if buffer not in common])
        return [buffer if buffer in common else append_result(choice, kind.type) for buffer in ends[0]]


def _hand_on(block: Block, kind: Kind, buffers: Sequence[Value]) -> None:
    op = block.terminator
    op.set_operands([*op.operands, *(kind.view(Builder.before(op), buffer) for buffer in buffers)])


def _whole(buffer: Value) -> Value:
    while isinstance(buffer.op, ir.ViewLike):
        buffer = buffer.op.operands[0]
    return buffer


def _is_ours(function: func.Func, calls: Calls) -> bool:
    """Whether its signature may change, and it has one way out."""
    is_recursive = any(call.enclosing(FunctionLike) is function for call in calls.to(function))
    is_simple = function.body.has_one_block and isinstance(function.body.entry.terminator, func.Return)
    return function.visibility == "private" and is_simple and not is_recursive and calls.can_change_signature(function)


def _is_known_outside(kind: Kind, function: func.Func) -> bool:
    return all(size.op is None and size.block is function.body.entry for size in kind.dependencies)


def _align_alike(function: Op, alignment: int | None) -> None:
    """The copy that a function makes of a result states no alignment, which would make it a kind of its own."""
    for alloc in function.walk(memref.Alloc):
        alloc.alignment = alloc.alignment or alignment


def _kinds_of_results(function: func.Func, calls: Calls, kinds: Kinds) -> dict[Value, Kind]:
    """For the results of all calls to the function."""
    found = {}
    for slot, values in enumerate(zip(*(op.operands for op in function.returns()), strict=True)):
        kind, *others = dict.fromkeys(map(kinds.of, values))
        if kind and not others and _is_known_outside(kind, function):
            found |= {call.results[slot]: kind for call in calls.to(function)}
    return found
