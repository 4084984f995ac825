"""Checks that an op matches the fields that its class declares."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.ir.builtin.base import Type
from pyopt.ir.constraints import Constraint
from pyopt.ir.diagnostics import counted
from pyopt.ir.graph.operation import Op
from pyopt.ir.schema.fields import SEGMENT_SIZES, MixedIndices, OperandGroups, RegionRun, Run, TypedRun
from pyopt.ir.traits import Terminator


def check_fields(op: Op) -> None:
    """Everything that depends only on the op's class, properties, types and the lengths of its lists."""
    schema = op.schema
    check_inputs(op)
    _check_count(op, schema.results, len(op.results), "result")
    _check_count(op, schema.regions, len(op.regions), "region")
    _check_count(op, schema.successors, len(op.successors), "successor")
    for field in schema.results:
        _check_members(op, field)
    for field in (*schema.operands, *schema.results):  # last, since `like` may rely on other fields' constraints
        _check_exact_types(op, field)


def check_inputs(op: Op) -> None:
    """The part of `check_fields` that result types may be inferred from."""
    _check_properties(op)
    if op.schema.segmented:
        _check_segments(op)
    else:
        _check_count(op, op.schema.operands, len(op.operands), "operand")
    for field in op.schema.operands:
        _check_members(op, field)


def check_region_shapes(op: Op) -> None:
    for field in op.schema.regions:
        for region in field.members(op):
            if region.first is None and not field.may_be_empty:
                raise op.error(f"needs a block in its region '{field.name}'")
            if region.first is not region.last and not field.many_blocks:
                raise op.error(f"may have only one block in its region '{field.name}'")
            if field.terminator and region.last is not None:
                _check_terminator(op, field, region.last.last)


def _check_terminator(op: Op, field: RegionRun, last: Op | None) -> None:
    if last is None or last.name != field.terminator:
        if last is not None and field.blames_terminator:
            for check in filter(None, (trait.verify for trait in last.traits if Terminator in last.traits)):
                check(last)
        found = f"'{last.name}'" if last else "an empty block"
        raise op.error(f"must end its region '{field.name}' with '{field.terminator}', not {found}")


def _check_properties(op: Op) -> None:
    declared = op.schema.properties
    for key, field in declared.items():
        attribute = op.properties.get(key)
        if attribute is None and field.required:
            raise op.error(f"needs the attribute '{key}', which is {field.kind.description}")
        if attribute is not None and not field.kind.accepts(attribute):
            raise op.error(f"needs '{key}' to be {field.kind.description}, not {attribute}")
    for key in op.properties:
        if key not in declared:
            raise op.error(f"has no property '{key}'")


def _check_count(op: Op, runs: Sequence[Run], count: int, noun: str) -> None:
    least = sum(not run.variadic for run in runs)
    unbounded = any(run.variadic and not run.optional for run in runs)
    if count < least or (count > len(runs) and not unbounded):
        bound = "at least " if unbounded else "" if least == len(runs) else f"{least} or "
        raise op.error(f"must have {bound}{counted(least if unbounded else len(runs), noun)}, but has {count}")


def _check_segments(op: Op) -> None:
    fields = op.schema.operands
    sizes: tuple[int, ...] = op.properties[SEGMENT_SIZES].values  # type: ignore[attr-defined]
    if len(sizes) != len(fields) or min(sizes) < 0 or sum(sizes) != len(op.operands):
        wanted = f"{counted(len(fields), 'size')} that add up to its {counted(len(op.operands), 'operand')}"
        raise op.error(f"needs '{SEGMENT_SIZES}' to hold {wanted}, not {list(sizes)}")
    for field, size in zip(fields, sizes, strict=True):
        _check_count(op, [field], size, f"'{field.name}' operand")


def _check_members(op: Op, field: TypedRun) -> None:
    values = field.members(op)
    if isinstance(field, MixedIndices) and (marked := field.known(op).count(None)) != len(values):
        raise op.error(
            f"marks {marked} of '{field.static}' as dynamic, but has {counted(len(values), 'value')} for them"
        )
    if isinstance(field, OperandGroups):
        groups = field.groups(op)
        if sum(map(len, groups)) != len(values) or any(group.stop < group.start for group in groups):
            raise op.error(f"needs '{field.sizes}' to add up to its {counted(len(values), f'{field.name!r} operand')}")
    if isinstance(field.constraint, Constraint):
        for value in values:
            if not field.constraint.accepts(value.type):
                raise op.error(f"needs '{field.name}' to be {field.constraint.description}, not {value.type}")


def _check_exact_types(op: Op, field: TypedRun) -> None:
    types = [value.type for value in field.members(op)]
    expected = field.expected_types(op) if types or not field.optional else None
    if expected is None:
        return
    wanted = [expected] * len(types) if isinstance(expected, Type) else list(expected)
    if types != wanted:
        reason = f", like '{field.like}'" if isinstance(field.like, str) else ""
        have, want = (", ".join(map(str, listed)) or "nothing" for listed in (types, wanted))
        raise op.error(f"needs '{field.name}' to be {want}{reason}, not {have}")
