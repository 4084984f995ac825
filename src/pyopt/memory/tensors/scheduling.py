"""Orders the independent ops of a block for fewer copies and a lower peak.

This is list scheduling, on the graph of data dependences. It keeps the order of the text, but for four moves, none of
which passes an op that has effects.

- A read of a tensor moves ahead of the op that writes to it.
- An op that frees more than it allocates runs as soon as it can.
- An op that only allocates, since it needs no temporary, waits for its first user.
- The destination and the offsets of an inserted slice are made before the slice is computed.

The first of these removes a read-after-write conflict, and so a copy:

    %u = tensor.insert %x into %t[%i]           becomes    %y = tensor.extract %t[%j]
    %y = tensor.extract %t[%j]                             %u = tensor.insert %x into %t[%i]
"""

from __future__ import annotations

from collections.abc import Iterable

from pyopt import ir
from pyopt.analysis import get_analysis
from pyopt.analysis.liveness import ancestor_in_block
from pyopt.bufferize.one_shot.interface import is_tensor, tensors
from pyopt.dialects import arith, tensor
from pyopt.ir import Block, Op, Value
from pyopt.ir.traits import Terminator
from pyopt.manager import Pass
from pyopt.memory.tensors.uses import VIEWS, Contents, ModuleUses, Role, Uses, weight

_MOST_MOVED = 32
"""How many ops may move ahead of one write. It bounds the time, and what the move can do to the peak."""


class ScheduleForMemory(Pass, name="schedule-for-memory"):
    """Move reads ahead of the writes that would force a copy, and order independent ops for a lower peak."""

    def run(self, op: Op) -> None:
        for uses in get_analysis(ModuleUses, op):
            for block in dict.fromkeys(each.block for each in uses.ops()):
                _schedule_block(block, uses)


def _schedule_block(block: Block, uses: Uses) -> None:
    run: list[Op] = []
    for op in list(block):
        if Terminator not in op.traits and ir.has_no_effects(op):
            run.append(op)
            continue
        if len(run) > 1 and any(tensors(member.results) for member in run):
            place = run[0]
            for member in _Schedule(block, run, uses).order():
                if member is place:
                    place = member.next or op
                else:
                    member.move_before(place)
        run = []


class _Schedule:
    """A new order for a run of ops that have no effects. A *lazy* op waits for a user; an *eager* one does not wait."""

    def __init__(self, block: Block, ops: list[Op], uses: Uses) -> None:
        self._block, self._ops, self._uses = block, ops, uses
        self._done: dict[Op, None] = {}
        self._needs: dict[Op, list[Op]] = {}
        self._touches: dict[Op, list[Contents]] = {}
        self._users: dict[Contents, dict[Op, None]] = {}
        """For each tensor, the users that have yet to run."""
        self._lazy: dict[Op, None] = {}
        self._waiting = dict.fromkeys(ops, 0)
        """How many ops that are not lazy must still run before each op."""
        self._followers: dict[Op, list[Op]] = {op: [] for op in ops}
        for op in ops:
            if isinstance(op, arith.Constant):
                self._done[op] = None
            else:
                self._add(op)

    def order(self) -> Iterable[Op]:
        for op in self._ops:
            if op not in self._lazy and op not in self._done:
                self._run_readers_ahead_of(op)
                self._prepare_place_of(op)
                pending = self._run(op)
                while pending:
                    if self._is_eager(candidate := pending.pop()):
                        self._prepare_place_of(candidate)
                        pending += self._run(candidate)
        needed = {need for op in self._lazy for need in self._needs[op]}
        self._run_all([op for op in self._lazy if op not in needed])
        return self._done

    def _add(self, op: Op) -> None:
        operands = [operand for nested in op.walk() for operand in nested.operands] if op.regions else list(op.operands)
        if isinstance(op, tensor.InsertSlice):
            operands.reverse()  # its place before the piece
        self._needs[op] = needs = [d for d in dict.fromkeys(v.op for v in operands) if d in self._needs]
        touched = list(dict.fromkeys(map(self._uses.contents, tensors(operands))))
        self._touches[op] = [] if isinstance(op, VIEWS) else touched
        for contents in self._touches[op]:
            self._users.setdefault(contents, {})[op] = None
        for need in needs:
            if need not in self._lazy:
                self._waiting[op] += 1
                self._followers[need].append(op)
        if not self._waiting[op] and self._only_allocates(op):
            self._lazy[op] = None

    def _only_allocates(self, op: Op) -> bool:
        held = 0
        for contents in self._touches[op]:
            is_own = len(contents.uses) == 1 and contents.value.op in self._lazy
            if (contents.writes and not is_own) or (contents.is_temporary and contents.value.op not in self._lazy):
                return False
            if contents.is_temporary and not contents.writes:
                held += weight(contents.value)
        return bool(tensors(op.results)) and held <= sum(map(weight, op.results))

    def _is_eager(self, op: Op) -> bool:
        if op in self._done or self._waiting[op]:
            return False
        if isinstance(op, VIEWS):
            return True
        freed = 0
        for contents in self._touches[op]:
            is_last = len(self._users[contents]) == 1 and contents.last_use <= self._uses.end[self._ops[-1]]
            if contents.writes and not is_last:
                return False
            is_allocated = contents.value.op in self._done or contents.value.op not in self._lazy
            if is_last and contents.is_temporary and is_allocated:
                freed += weight(contents.value)
        return freed > sum(map(weight, op.results))

    def _run(self, op: Op) -> list[Op]:
        """Run the op, after all that it needs. Returns the ops that may have become eager."""
        affected: list[Op] = []
        stack = [(op, iter(self._needs[op]))]
        while stack:
            current, needs = stack[-1]
            if (need := next((need for need in needs if need not in self._done), None)) is not None:
                stack.append((need, iter(self._needs[need])))
                continue
            stack.pop()
            self._done[current] = None
            for follower in self._followers[current]:
                self._waiting[follower] -= 1
            affected += self._followers[current]
            for contents in self._touches[current]:
                users = self._users[contents]
                del users[current]
                if len(users) == 1:
                    affected += users
        return affected[::-1]

    def _run_readers_ahead_of(self, writer: Op) -> None:
        """Run all readers of what the op writes, or none: one that stays behind is enough to force the copy."""
        for index, operand in enumerate(writer.operands):
            contents = self._uses.contents(operand) if is_tensor(operand) else None
            if contents is None or not contents.writes or isinstance(contents.value.op, tensor.Empty):
                continue
            users = self._users.get(contents, ())
            if not 1 < len(users) <= _MOST_MOVED or self._uses.role(writer, index) is Role.READ:
                continue
            readers = [user for user in users if user is not writer]
            last_writer = contents.writes[-1] <= self._uses.end[writer]
            last_user = ancestor_in_block(self._block, contents.uses[-1][0])
            if last_writer and last_user in self._needs and self._independent(readers, writer):
                self._run_all(readers)

    def _prepare_place_of(self, producer: Op) -> None:
        """Run what names the slice into which a result is inserted. No write moves ahead of a read."""
        for result in producer.results:
            if (user := _insertion_of(result)) is not None and user in self._needs:
                needs = [need for need in self._needs[user] if need is not producer and need not in self._done]
                moved = self._independent(needs, producer)
                if all(len(self._users[each]) == 1 for op in moved for each in self._touches[op] if each.writes):
                    self._run_all(moved[: len(needs)])

    def _run_all(self, ops: list[Op]) -> None:
        for op in ops:
            if op not in self._done:
                self._run(op)

    def _independent(self, ops: list[Op], other: Op) -> list[Op]:
        """Returns the ops and all that they wait for, if that is few and all can run before `other`; else none."""
        found = list(ops)
        for op in found:
            found += [need for need in self._needs[op][:_MOST_MOVED] if need not in self._done and need not in found]
            if other in found or len(found) > _MOST_MOVED or len(self._needs[op]) > _MOST_MOVED:
                return []
        return found


def _insertion_of(piece: Value) -> tensor.InsertSlice | None:
    """Returns the op that inserts the piece. Its other readers would keep the whole live, which must be small."""
    insertions = [user for user in piece.users if isinstance(user, tensor.InsertSlice) and user.source is piece]
    if len(insertions) != 1:
        return None
    return insertions[0] if len(piece.uses) == 1 or weight(insertions[0].dest) <= 2 * weight(piece) else None
