"""Makes a free that depends on an ownership flag unconditional, so that its place among the allocations is fixed.

Deallocation passes a flag beside a memref that may or may not own its buffer. Here the pair gets an *owner*, which
always has one: the memref itself where the flag is true, and an unused buffer of the same size class where it is false.

                                                            %spare = memref.alloc()
    scf.for ... iter_args(%x = %arg, %owns = %false) {      scf.for ... iter_args(..., %owner = %spare) {
      %y = memref.alloc()                                     %y = memref.alloc()
      scf.if %owns { memref.dealloc %x }                      memref.dealloc %owner
      scf.yield %y, %true                                     scf.yield %y, %true, %y
    }                                                       }
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from pyopt import ir
from pyopt.analysis.flow import FlowEdge, branches, memrefs
from pyopt.analysis.graphs import closure
from pyopt.dialects import arith, memref, scf
from pyopt.ir import Block, Builder, Op, Use, Value
from pyopt.ir.graph.dominance import ancestor_in
from pyopt.memory.buffers.size_classes import SizeClass, SizeClasses, cast
from pyopt.rewrite.signatures import append_passed, append_target, entry_of


def make_frees_certain(classes: SizeClasses, is_repeated: Callable[[Op], bool]) -> bool:
    """Give an owner to each flag that an op which `is_repeated` sets to true. Returns whether there were any."""
    columns: dict[Value, list[_Column]] = {}
    for table in (_Table(edge) for edge in classes.aliases.edges if edge.successor is None):
        for column in (_Column(table, slot) for slot, value in enumerate(table.rows[0]) if value.type is ir.I1):
            for flag in column.flags:
                columns.setdefault(flag, []).append(column)
    groups, seen = [], set[Value]()
    for flag in columns:
        if flag not in seen and (buffer := _guarded_by(flag)):
            group = _FlagGroup(flag, columns, classes)
            seen.update(group.flags)
            if group.pair(flag, buffer) and group.can_change(is_repeated):
                groups.append(group)
    _add_owners(groups)
    return bool(groups)


class _Table:
    """The first row has the values of an edge, and each other row a list of its targets."""

    def __init__(self, edge: FlowEdge) -> None:
        self.edge = edge
        self.rows = [edge.values, *edge.targets]
        self.slots = [{value: slot for slot, value in enumerate(row)} for row in self.rows]


class _Column(NamedTuple):
    table: _Table
    slot: int

    @property
    def values(self) -> list[Value]:
        return [row[self.slot] for row in self.table.rows]

    @property
    def flags(self) -> list[Value]:
        return [value for value in self.values if arith.constant_integer(value) is None]

    @property
    def use(self) -> Use:
        return self.table.edge.source, self.table.edge.operands[self.slot]


class _FlagGroup:
    """A connected component of the ownership flags that control flow passes to each other."""

    def __init__(self, flag: Value, columns: Mapping[Value, Sequence[_Column]], classes: SizeClasses) -> None:
        self._columns, self._classes = columns, classes
        self.flags = closure([flag], lambda each: (other for column in columns[each] for other in column.flags))
        self.buffers: dict[Value, Value] = {}
        """The memref beside each flag."""
        self.passed: dict[_Column, Value] = {}
        """The memref that is passed beside each flag or constant."""
        self.stand_ins: dict[_Column, SizeClass | None] = {}
        """What to allocate where the constant is `false`."""
        self.last: list[Value] = []
        """The results, outside all loops, whose uses are not understood. Their owners end at once."""

    def pair(self, first: Value, buffer: Value) -> bool:
        """Whether each flag has one memref, which goes wherever it does."""
        self.buffers[first], pending = buffer, [first]
        for flag in pending:
            for column in self._columns[flag]:
                slot = column.table.slots[column.values.index(flag)].get(self.buffers[flag])
                if slot is None:
                    return False
                beside = _Column(column.table, slot).values
                self.passed[column] = beside[0]
                for other, its_buffer in zip(column.values, beside, strict=True):
                    if other in self.flags and other not in self.buffers:
                        self.buffers[other] = its_buffer
                        pending.append(other)
                    elif self.buffers.get(other, its_buffer) is not its_buffer:
                        return False
        return True

    def can_change(self, is_repeated: Callable[[Op], bool]) -> bool:
        targets = {target for column in self.passed for target in column.values[1:]}
        uses = {column.use for column in self.passed}
        self.last = [flag for flag in self.flags if not _is_spent_once(flag, uses)]
        is_outside = all(flag.op and not is_repeated(flag.op) and uses.isdisjoint(flag.uses) for flag in self.last)
        if not is_outside or not targets.issuperset(self.flags):
            return False
        constants = {column: arith.constant_integer(column.values[0]) for column in self.passed}
        owned = [column for column, constant in constants.items() if constant]
        if not any(is_repeated(column.use[0]) for column in owned):
            return False
        classes = {self._classes.state(self.passed[column]) for column in owned}
        if (size_class := next(iter(classes))) is None:
            return False
        for column in (column for column, constant in constants.items() if constant == 0):
            buffer = self.passed[column]
            self.stand_ins[column] = self._classes.like(buffer, size_class.alignment) if _can_be_dense(buffer) else None
        return classes.union(self.stand_ins.values()) == {size_class}


def _add_owners(groups: Sequence[_FlagGroup]) -> None:
    """Add targets and operands, both in the order of their flags, so that they line up."""
    buffers = {flag: buffer for group in groups for flag, buffer in group.buffers.items()}
    owners = {flag: append_target(flag, buffers[flag].type) for flag in sorted(buffers, key=lambda flag: flag.index)}
    added: dict[_Table, dict[int, Value]] = {}
    for group in groups:
        for column, buffer in group.passed.items():
            owner = owners.get(column.values[0], buffer)
            if size_class := group.stand_ins.get(column):
                with Builder.before(column.use[0]):
                    owner = cast(size_class.allocate(), buffer.type)
            added.setdefault(column.table, {})[column.slot] = owner
    for table, by_slot in added.items():
        append_passed(table.edge, [by_slot[slot] for slot in sorted(by_slot)])
    for flag in (flag for group in groups for flag in group.last):
        assert flag.op is not None
        test = Builder.after(flag.op).insert(scf.If.build(flag))
        Builder(test.then_block).insert(scf.Yield([]))
        _spend(test, buffers[flag], owners.pop(flag))
    for flag, owner in owners.items():
        for test in (op for op in flag.users if isinstance(op, scf.If)):
            _spend(test, buffers[flag], owner)


def _spend(test: scf.If, buffer: Value, owner: Value) -> None:
    """End an owner at a test of its flag: it is the buffer where that is true, and is freed where it is false."""
    buffer.replace_uses(owner, lambda op: op.block is test.then_block)
    first, *rest = test.then_block
    if isinstance(first, memref.Dealloc) and first.memref is owner and len(rest) == 1 and test.else_region.empty:
        first.move_before(test)
        test.erase()
    else:
        otherwise = entry_of(test.else_region)
        Builder(otherwise, otherwise.first, test.location).insert(memref.Dealloc(owner))


def _guarded_by(flag: Value) -> Value | None:
    """The memref that is freed, or returned with no copy, if the flag is true."""
    firsts = (op.then_block.first for op in flag.users if isinstance(op, scf.If))
    found = (value for op in firsts if isinstance(op, memref.Dealloc | scf.Yield) for value in memrefs(op.operands))
    return next(found, None)


def _is_spent_once(flag: Value, passing: set[Use]) -> bool:
    """Whether every path tests it or passes it on, once: that is where its owner will be freed or passed on."""
    is_understood = all(use in passing or isinstance(use[0], scf.If) for use in flag.uses)
    return is_understood and _runs_one_of([op for op, _ in flag.uses], flag.block)


def _runs_one_of(ops: list[Op], block: Block) -> bool:
    peers = {ancestor_in(block.region, op) for op in ops}
    if len(peers) != 1 or (peer := peers.pop()) is None or peer.block is not block:
        return False
    if peer in ops:
        return len(ops) == 1
    within = [(region, [op for op in ops if ancestor_in(region, op)]) for region in branches(peer)]
    return bool(within) and all(part and _runs_one_of(part, region.entry) for region, part in within)


def _can_be_dense(buffer: Value) -> bool:
    type = buffer.type
    if not isinstance(type, ir.MemRefType):
        return False
    return type.layout is None or (not type.dynamic_dims and memref.can_cast(type.replace(layout=None), type))
