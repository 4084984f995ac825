"""Checks that IR is valid: each op by itself, then its regions and symbols, then dominance."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from pyopt.ir.blocks import Block, Region
from pyopt.ir.diagnostics import Error, counted, listed
from pyopt.ir.dominance import DominatorTree
from pyopt.ir.field_checks import check_fields, check_region_shapes
from pyopt.ir.interfaces import Branch, DestinationStyle, RegionBranch, Symbol
from pyopt.ir.limits import reserve_stack
from pyopt.ir.operation import Op, Unregistered
from pyopt.ir.registry import ATTRIBUTE_CHECKS, check_attributes, per_class
from pyopt.ir.symbols import SymbolTables
from pyopt.ir.traits import GraphRegions, Isolated, NoTerminator, SymbolScope, Terminator
from pyopt.ir.types import TENSOR_TYPES
from pyopt.ir.values import Value

_memo: ContextVar[dict[Any, Any]] = ContextVar("verifier_memo")


def verify(op: Op, symbols: SymbolTables | None = None) -> None:
    """Raise an `Error` at the first fault in `op` or within it. Calls on sibling ops may share `symbols`."""
    reserve_stack()
    with sharing_memo():
        _Verifier(symbols or SymbolTables()).verify(op)
    _Visibility(op).check_regions(op)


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
    def __init__(self, symbols: SymbolTables) -> None:
        self._symbols = symbols
        self._symbol_users: list[Op] = []
        self._sound_signatures: set[tuple[object, ...]] = set()

    def verify(self, root: Op) -> None:
        self._visit(root)
        self._check_symbol_users(0)

    def _visit(self, op: Op) -> None:
        try:
            if op.regions:
                _check_entry_blocks(op)
            if not isinstance(op, Unregistered):
                self._check_fields(op)
                for check in _own_checks(type(op)):
                    check(op)
            if op.attributes:
                check_attributes(op, op.attributes, ATTRIBUTE_CHECKS)
            if type(op).verify_symbols is not Op.verify_symbols:
                self._symbol_users.append(op)
            if op.regions:
                self._visit_regions(op)
        except Error as error:
            raise error.locate(op.location) from None

    def _check_fields(self, op: Op) -> None:
        """Most ops repeat the types and properties of an earlier one, and need no second look."""
        types = [value.type for value in op.operands + op.results]
        key = (type(op), len(op.results), len(op.regions), len(op.successors), *types, *op.properties.items())
        if key not in self._sound_signatures:
            check_fields(op)
            if isinstance(op, DestinationStyle):
                _check_destinations(op)
            self._sound_signatures.add(key)

    def _visit_regions(self, op: Op) -> None:
        users_before = len(self._symbol_users)
        for region in op.regions:
            for block in region:
                for nested in block:
                    self._visit(nested)
                _check_block_end(op, block)
        if isinstance(op, RegionBranch):
            for edge in op.edges():
                target = "its results" if edge.region is None else "a region"
                _check_flow(op, edge.source, edge.values, edge.targets, target)
        op.verify_regions()
        if SymbolScope in op.traits:
            self._symbols.nearest(op)  # building the table finds duplicates
            self._check_symbol_users(users_before)

    def _check_symbol_users(self, start: int) -> None:
        for user in self._symbol_users[start:]:
            user.verify_symbols(self._symbols)
        del self._symbol_users[start:]


@per_class
def _own_checks(op_class: type[Op]) -> list[Callable[..., None]]:
    checks: list[Callable[..., None]] = [trait.verify for trait in op_class.traits if trait.verify]
    checks += [check_region_shapes] * bool(op_class.schema.regions)
    checks += [_check_branch] * issubclass(op_class, Branch)
    checks += [_check_symbol] * issubclass(op_class, Symbol)
    return checks + [op_class.verify] * (op_class.verify is not Op.verify)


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


class _Visibility:
    """Walks in order of dominance, keeping the set of values that may be used."""

    def __init__(self, root: Op) -> None:
        self._root = root
        self._visible: set[Value] = set()

    def check_regions(self, op: Op) -> None:
        outer = self._visible
        if Isolated in op.traits:
            self._visible = set()
        for region in op.regions:
            if region.first is not region.last:
                self._check_graph_of_blocks(region)
            elif region.first is not None:
                unordered = GraphRegions in op.traits or isinstance(op, Unregistered)
                self._visible.difference_update(self._check_block(region.first, unordered))
        self._visible = outer

    def _check_graph_of_blocks(self, region: Region) -> None:
        tree = DominatorTree(region)
        pending: list[Block | list[Value]] = [region.entry]
        while pending:
            item = pending.pop()
            if isinstance(item, Block):
                pending += self._check_block(item), *reversed(tree.children[item])
            else:
                self._visible.difference_update(item)
        if unreachable := [block for block in region if not tree.is_reachable(block)]:
            everything = [value for block in region for value in _defined_in(block)]  # all dominate dead code
            self._visible.update(everything)
            for block in unreachable:
                self._check_block(block)
            self._visible.difference_update(everything)

    def _check_block(self, block: Block, unordered: bool = False) -> list[Value]:
        """Returns the values that the block made visible."""
        visible = self._visible
        defined: list[Value] = _defined_in(block) if unordered else [*block.arguments]
        visible.update(defined)
        for op in block:
            if not visible.issuperset(op.operands):
                self._explain(op)
            if op.regions:
                self.check_regions(op)
            if op.successors and op.next is not None:
                raise op.error("branches, so it must be the last op of its block")
            visible.update(op.results)
            defined += op.results
        return defined

    def _explain(self, op: Op) -> None:
        for index, value in enumerate(op.operands):
            if value in self._visible:
                continue
            what = value.name or f"operand {index}"
            home = None if value.op is not None and value.op.parent is None else value.block.parent_op
            if home is None:
                raise op.error(f"uses {what}, whose definition is not in the IR")
            for owner in op.ancestors():
                if owner is not home and Isolated in owner.traits and home.contains(owner):
                    problem = f"from outside '{owner.name}', which is isolated"
                    raise op.error(f"uses {what} {problem}").note("defined here", value.location)
            if self._root.contains(home):
                raise op.error(f"uses {what} where it is not always defined").note("defined here", value.location)


def _defined_in(block: Block) -> list[Value]:
    return [*block.arguments, *(result for op in block for result in op.results)]
