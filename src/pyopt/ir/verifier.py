"""Checks that IR is valid: each op by itself, then its regions and symbols, then dominance.

`verify_changes` passes over an op whose revision is the one at which it was last found valid. That is sound if the op's
checks read only the op, what it holds, and the fields of the ops around it: an edit of the first two raises its
revision, and one of the last is deep (see `edits`). Three kinds of op read more, and are checked every time: those that
refer to symbols, those with the trait `NonLocalVerifier`, and those of plugins, which may read anything.

Most ops are arithmetic and constants, which read even less: only their own types and properties, their *signature*. So
each signature is checked once.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from pyopt.ir.builtin.elements import ElementsAttr
from pyopt.ir.builtin.types import TENSOR_TYPES
from pyopt.ir.diagnostics import Error, counted, listed
from pyopt.ir.graph.blocks import Block
from pyopt.ir.graph.edits import NEVER
from pyopt.ir.graph.operation import Op, Unregistered
from pyopt.ir.graph.symbols import SymbolTables
from pyopt.ir.graph.values import Value, type_of
from pyopt.ir.interfaces import Branch, DestinationStyle, RegionBranch, Symbol
from pyopt.ir.late import is_built_in
from pyopt.ir.limits import reserve_stack
from pyopt.ir.registry import ATTRIBUTE_CHECKS, check_attributes, per_class
from pyopt.ir.schema.field_checks import check_fields, check_region_shapes
from pyopt.ir.traits import ConstantLike, Elementwise, NonLocalVerifier, NoTerminator, SymbolScope, Terminator
from pyopt.ir.visibility import check_visibility

_CHECK_AGAIN = 0  # no revision, since they start at 1
_SOUND_SIGNATURES: set[tuple[object, ...]] = set()
"""Like the types in them, these last as long as the process."""
_memo: ContextVar[dict[Any, Any]] = ContextVar("verifier_memo")


def verify(op: Op, symbols: SymbolTables | None = None) -> None:
    """Raise an `Error` at the first fault in `op` or within it. Calls on sibling ops may share `symbols`."""
    _Verifier(symbols or SymbolTables()).verify(op, afresh=True)


def verify_with_copies(op: Op, originals: Mapping[Op, Op]) -> None:
    """As `verify`. `originals` gives, for a clone, an earlier op that differs only in operands of the same types."""
    _Verifier(SymbolTables(), originals).verify(op, afresh=True)


def verify_changes(op: Op, symbols: SymbolTables | None = None) -> None:
    """As `verify`, but look only at what has been edited since it was last verified."""
    if op._verified != op._revision or op.parent is not None:
        _Verifier(symbols or SymbolTables()).verify(op, afresh=False)


@contextmanager
def sharing_memo() -> Iterator[None]:
    """Meanwhile `verifier_memo` is always the same."""
    token = _memo.set({})
    try:
        yield
    finally:
        _memo.reset(token)


def verifier_memo() -> dict[Any, Any]:
    """Where ops may share what they work out while `verify` runs. At any other time the IR may change, so it is new."""
    return _memo.get({})


class _Verifier:
    def __init__(self, symbols: SymbolTables, originals: Mapping[Op, Op] | None = None) -> None:
        self._symbols, self._originals = symbols, originals or {}
        self._symbol_users: list[Op] = []
        self._visited: dict[Op, bool] = {}

    def verify(self, root: Op, afresh: bool) -> None:
        reserve_stack()
        with sharing_memo():
            self._visit(root, afresh or any(op._verified == NEVER for op in root.ancestors()))
            self._check_symbol_users(0)
        if check_visibility(root, self._visited):
            for op, is_local in self._visited.items():
                op._verified = op._revision if is_local else _CHECK_AGAIN

    def _visit(self, op: Op, afresh: bool) -> bool:
        """Returns whether `op` stays valid for as long as it is not edited."""
        signature_checks, checks, uses_symbols, is_local = _plan(type(op))
        if (original := self._originals.get(op)) and self._is_like_valid(op, original):
            self._visited.update(dict.fromkeys(op.walk() if op.regions else [op], True))
            return True
        try:
            if op.regions:
                _check_entry_blocks(op)
            # Most ops repeat the types and properties of an earlier one, whose fields need no second look.
            signature = (type(op), len(op.results), len(op.regions), len(op.successors), *op._inherent.items())
            signature += tuple(map(type_of, op.operands + op.results))
            if signature not in _SOUND_SIGNATURES:
                _check_signature(op, signature, signature_checks)
            for check in checks:
                check(op)
            if op._discardable:
                check_attributes(op, op._discardable, ATTRIBUTE_CHECKS)
            if uses_symbols:
                self._symbol_users.append(op)
            if op.regions:
                is_local &= self._visit_regions(op, afresh or op._verified == NEVER)
        except Error as error:
            raise error.locate(op.location) from None
        self._visited[op] = is_local
        return is_local

    def _is_like_valid(self, op: Op, original: Op) -> bool:
        """Local checks have the same outcome for a clone in the same block, unless it must be the last there."""
        return original.parent is op.parent and Terminator not in op.traits and self._visited.get(original, False)

    def _visit_regions(self, op: Op, afresh: bool) -> bool:
        users_before, is_local = len(self._symbol_users), True
        for region in op.regions:
            for block in region:
                nested = block.first
                while nested is not None:
                    # An op may have been put after a terminator, which is no edit of the terminator.
                    if afresh or nested._verified != nested._revision or Terminator in nested.traits:
                        is_local &= self._visit(nested, afresh)
                    nested = nested.next
                _check_block_end(op, block)
        if isinstance(op, RegionBranch):
            for edge in op.edges():
                target = "its results" if edge.region is None else "a region"
                _check_flow(op, edge.source, edge.values, edge.targets, target)
        op.verify_regions()
        if SymbolScope in op.traits:
            self._symbols.nearest(op)  # building the table finds duplicates
            self._check_symbol_users(users_before)
        return is_local

    def _check_symbol_users(self, start: int) -> None:
        for user in self._symbol_users[start:]:
            user.verify_symbols(self._symbols)
        del self._symbol_users[start:]


class _Plan(NamedTuple):
    """How to verify the ops of one class."""

    signature_checks: list[Callable[..., None]]
    """They read only the op's types and properties."""
    checks: list[Callable[..., None]]
    uses_symbols: bool
    is_local: bool


@per_class
def _plan(op_class: type[Op]) -> _Plan:
    checks: list[Callable[..., None]] = [trait.verify for trait in op_class.traits if trait.verify]
    if op_class.schema.regions:
        checks.append(check_region_shapes)
    if issubclass(op_class, Branch):
        checks.append(_check_branch)
    if issubclass(op_class, Symbol):
        checks.append(_check_symbol)
    if op_class.verify is not Op.verify:
        checks.append(op_class.verify)
    uses_symbols = op_class.verify_symbols is not Op.verify_symbols
    is_local = is_built_in(op_class) and not uses_symbols and NonLocalVerifier not in op_class.traits
    is_plain = is_local and (Elementwise in op_class.traits or ConstantLike in op_class.traits)
    return _Plan(checks, [], uses_symbols, is_local) if is_plain else _Plan([], checks, uses_symbols, is_local)


def _check_signature(op: Op, signature: tuple[object, ...], checks: Sequence[Callable[..., None]]) -> None:
    if not isinstance(op, Unregistered):
        check_fields(op)
    if isinstance(op, DestinationStyle):
        _check_destinations(op)
    for check in checks:
        check(op)
    holds_data = any(isinstance(attribute, ElementsAttr) for attribute in op._inherent.values())
    if is_built_in(type(op)) and not holds_data:
        _SOUND_SIGNATURES.add(signature)


def _check_entry_blocks(op: Op) -> None:
    for region in op.regions:
        if region.first is not None and region.first.uses:
            raise op.error("has a region whose entry block is the target of a branch")


def _check_block_end(owner: Op, block: Block) -> None:
    last = block.last
    if block.previous is block.next and (NoTerminator in owner.traits or isinstance(owner, Unregistered)):
        return
    if last is None:
        raise owner.error("has an empty block, which needs at least a terminator")
    if Terminator not in last.traits and not isinstance(last, Unregistered):
        raise last.error("is the last op of its block, but is not a terminator")
    if any(successor.parent is not block.parent for successor in last.successors):
        raise last.error("branches to a block of another region")


def _check_destinations(op: DestinationStyle) -> None:
    destinations = [op.operands[index].type for index in op.destination_indices]
    if op.result_types != (wanted := tuple(type for type in destinations if isinstance(type, TENSOR_TYPES))):
        have = listed(op.result_types)
        raise op.error(f"needs one result for each tensor that it updates: {listed(wanted)}, not {have}")


def _check_branch(op: Branch) -> None:
    spans = op.forwarded()
    if len(spans) != len(op.successors):
        raise op.error(f"has {counted(len(op.successors), 'successor')}, but operands for {len(spans)}")
    for index, (span, successor) in enumerate(zip(spans, op.successors, strict=True)):
        _check_flow(op, op, op.operands[span.start : span.stop], successor.arguments, f"successor {index}")


def _check_flow(op: Op, source: Op, values: Sequence[Value], targets: Sequence[Value], target: str) -> None:
    if [value.type for value in values] != [value.type for value in targets]:
        given, taken = (listed(value.type for value in side) for side in (values, targets))
        error = op.error(f"passes {given} to {target}, where {taken} is expected")
        raise error if source is op else error.note(f"the values come from its '{source.name}'", source.location)


def _check_symbol(op: Symbol) -> None:
    if op.visibility not in ("public", "private", "nested"):
        raise op.error(f'must be "public", "private" or "nested", not "{op.visibility}"')
    parent = op.parent_op
    if op.symbol is not None and parent and SymbolScope not in parent.traits and not isinstance(parent, Unregistered):
        raise op.error(f"defines a symbol, which '{parent.name}' cannot hold")
