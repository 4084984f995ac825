"""Makes a free that depends on a flag unconditional, so that its place in the order of allocations is fixed.

Deallocation passes a flag beside a memref that may or may not own its buffer. Here the pair gets a third value, which
always owns one: the memref itself where the flag is true, and an unused buffer of the same kind where it is false.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from pyopt import ir
from pyopt.bufferize.placement.editing import append_passed, append_target, entry_of
from pyopt.bufferize.placement.flow import Passage, branches, closure, memrefs, passages
from pyopt.bufferize.placement.kinds import Kind, Kinds, cast
from pyopt.dialects import arith, memref, scf
from pyopt.ir import Block, Builder, Op, Value
from pyopt.ir.dominance import ancestor_in

_Slot = tuple[Passage, int]


def make_frees_certain(kinds: Kinds, is_repeated: Callable[[Op], bool]) -> bool:
    """For the flags that an op which `is_repeated` sets. Returns whether there were any."""
    slots: dict[Value, list[_Slot]] = {}
    for passage in kinds.aliases.passages:
        for slot, value in enumerate(passage.values if passage.successor is None else ()):
            for flag in _flags_at(passage, slot) if value.type is ir.I1 else ():
                slots.setdefault(flag, []).append((passage, slot))
    webs, seen = [], set[Value]()
    for flag in slots:
        if flag not in seen and (buffer := _guarded_by(flag)):
            web = _Web(flag, slots, kinds)
            seen.update(web.flags)
            if web.pair(flag, buffer) and web.can_change(is_repeated):
                webs.append(web)
    for web in webs:
        web.add_owners()
    return bool(webs)


class _Web:
    """The flags that control flow hands to each other."""

    def __init__(self, flag: Value, slots: dict[Value, list[_Slot]], kinds: Kinds) -> None:
        self._slots, self._kinds = slots, kinds
        self.flags = closure([flag], lambda each: (other for slot in slots[each] for other in _flags_at(*slot)))
        self._buffers: dict[Value, Value] = {}
        """The memref beside each flag."""
        self._passed: dict[tuple[Op, int], tuple[Passage, Value, Value]] = {}
        """For each operand that passes a flag or a constant: its passage, that value, and the memref beside it."""
        self._stand_ins: dict[Value, Kind | None] = {}
        """For each memref that is passed beside `false`."""

    def pair(self, first: Value, buffer: Value) -> bool:
        """Whether each flag has one memref, which goes wherever it does."""
        self._buffers[first], pending = buffer, [first]
        for flag in pending:
            for passage, slot in self._slots[flag]:
                rows = [passage.values, *passage.targets]
                row = next(row for row in rows if row[slot] is flag)
                if self._buffers[flag] not in row:
                    return False
                beside = row.index(self._buffers[flag])
                self._passed[passage.source, passage.operands[slot]] = passage, rows[0][slot], rows[0][beside]
                for other, its_buffer in ((row[slot], row[beside]) for row in rows if row[slot] in self.flags):
                    pending += [other] * (other not in self._buffers)
                    if self._buffers.setdefault(other, its_buffer) is not its_buffer:
                        return False
        return True

    def can_change(self, is_repeated: Callable[[Op], bool]) -> bool:
        targets = {
            group[slot] for flag in self.flags for passage, slot in self._slots[flag] for group in passage.targets
        }
        if not all(flag in targets and self._is_spent_once(flag) for flag in self.flags):
            return False
        owned, borrowed = list(self._set_to(True)), list(self._set_to(False))
        if not any(is_repeated(op) for op, _ in owned) or not (kind := self._kinds.of(owned[0][1])):
            return False
        self._stand_ins = {buffer: self._kinds.like(buffer, kind.alignment) for _, buffer in borrowed}
        found = {*self._stand_ins.values(), *(self._kinds.of(buffer) for _, buffer in owned)}
        return found == {kind} and all(_can_be_dense(buffer) for buffer in self._stand_ins)

    def add_owners(self) -> None:
        """Targets and operands are both added in the order of their flags, so that they line up."""
        in_order = sorted(self.flags, key=lambda flag: flag.index)
        owners = {flag: append_target(flag, self._buffers[flag].type) for flag in in_order}
        for old, flag, buffer in (self._passed[use] for use in sorted(self._passed, key=lambda use: use[1])):
            if flag not in owners and not arith.constant_integer(flag) and (kind := self._stand_ins[buffer]):
                builder = Builder.before(old.source)
                buffer = cast(builder, kind.allocate(builder), buffer.type)
            holder = old.source if isinstance(old.source, ir.RegionBranch) else old.source.block.region.op
            append_passed(next(new for new in passages(holder) if new.source is old.source), [owners.get(flag, buffer)])
        for flag, owner in owners.items():
            for test in (op for op in flag.users if isinstance(op, scf.If)):
                _spend(test, self._buffers[flag], owner)

    def _set_to(self, truth: bool) -> Iterator[tuple[Op, Value]]:
        """Where a memref is passed beside this constant."""
        for passage, flag, buffer in self._passed.values():
            if flag not in self.flags and bool(arith.constant_integer(flag)) is truth:
                yield passage.source, buffer

    def _is_spent_once(self, flag: Value) -> bool:
        """Whether every path tests it or passes it on, once: that is where its owner will be freed or passed on."""
        is_understood = all(use in self._passed or isinstance(use[0], scf.If) for use in flag.uses)
        return is_understood and _runs_one_of([op for op, _ in flag.uses], flag.block)


def _flags_at(passage: Passage, slot: int) -> list[Value]:
    values = [passage.values[slot], *(group[slot] for group in passage.targets)]
    return [value for value in values if arith.constant_integer(value) is None]


def _guarded_by(flag: Value) -> Value | None:
    """The memref that is freed, or returned with no copy, if the flag is true."""
    firsts = (op.then_block.first for op in flag.users if isinstance(op, scf.If))
    return next(
        (value for op in firsts if isinstance(op, memref.Dealloc | scf.Yield) for value in memrefs(op.operands)), None
    )


def _runs_one_of(ops: list[Op], block: Block) -> bool:
    peers = {ancestor_in(block.region, op) for op in ops}
    peer = peers.pop() if len(peers) == 1 else None
    if peer is None or peer.block is not block or peer in ops:
        return peer is not None and peer.block is block and len(ops) == 1
    within = [(region, [op for op in ops if ancestor_in(region, op)]) for region in branches(peer)]
    return bool(within) and all(part and _runs_one_of(part, region.entry) for region, part in within)


def _can_be_dense(buffer: Value) -> bool:
    type = buffer.type
    assert isinstance(type, ir.MemRefType)
    return type.layout is None or (not type.dynamic_dims and memref.can_cast(type.replace(layout=None), type))


def _spend(test: scf.If, buffer: Value, owner: Value) -> None:
    """Where the flag is true the two are one memref, and where it is false the owner is no longer needed."""
    buffer.replace_uses(owner, lambda op: op.block is test.then_block)
    first = test.then_block.first
    if (
        test.else_region.empty
        and isinstance(first, memref.Dealloc)
        and first.operands == (owner,)
        and first.next is test.then_block.last
    ):
        first.move_before(test)
        test.erase()
    else:
        otherwise = entry_of(test.else_region)
        Builder(otherwise, otherwise.first, test.location).insert(memref.Dealloc(owner))
