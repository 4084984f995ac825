"""Says in the user's own names why an operand is out of place, and what would change that."""

from __future__ import annotations

from collections.abc import Iterator

from pyopt.analysis.graphs import closure
from pyopt.bufferize.explain.explanations import Reason, name_of
from pyopt.bufferize.one_shot.analysis.decisions import Analysis
from pyopt.bufferize.one_shot.interface import value_at
from pyopt.dialects import bufferization, scf
from pyopt.ir import CallLike, Op, RegionBranch, Use, Value
from pyopt.ir.traits import ConstantLike, Terminator


def describe(analysis: Analysis, use: Use) -> Reason:
    cause, write, definition, read = analysis.obstacles[use]
    writer, written = f"'{write[0].name}'", name_of(value_at(write))
    where = (definition.location if definition else None, write[0].location, read[0].location if read else None)
    if cause == "copy-before-write":
        return Reason(cause, "every write was asked to copy first", "drop copy-before-write or no-analysis-func-filter")
    if cause == "parallel":
        because = f"all iterations of a parallel loop would have {writer} write to {written}"
        return Reason(
            cause, because, "write to a slice of the loop's shared_outs, or make the tensor in the loop", *where
        )
    if cause == "read-only":
        assert definition is not None
        what, advice = _why_read_only(definition)
        return Reason(cause, f"{writer} would write to the buffer of {name_of(definition)}, {what}", advice, *where)
    assert read is not None
    reader, needed = f"'{read[0].name}'", name_of(value_at(read))
    if definition is None:
        because = f"{writer} would write to the buffer of {needed} while {reader} works in it"
        return Reason(cause, because, "give each of the two its own destination", *where)
    if _lacks_only_dominance(analysis, write, read):
        because = (
            f"{writer} is taken to write {written} before {reader} reads {needed}: "
            "no path leads from the write to the read, but only dominance orders blocks"
        )
        return Reason(cause, because, "set the option precise-analysis", *where)
    can_move = Terminator not in read[0].traits and not _is_in_body(analysis, write, read)
    read_first = f"read {needed} before the write, or " if can_move else ""
    if choice := _only_link(analysis, use, value_at(write), value_at(read)):
        because = (
            f"{writer} writes {written} while {reader} is still to read {needed}: "
            f"the two never overlap, but the choice {name_of(choice)} puts them in one alias set"
        )
        advice = f"{read_first}do without {name_of(choice)}, and use each tensor in a branch of its own"
        return Reason(cause, because, advice, *where)
    advice = _other_destination(analysis, use, write, read)
    if read[0] is write[0]:
        because = f"{writer} would overwrite {needed}, which it reads itself"
        when = " in the next iteration of a loop" if read == write else ""
        return Reason(cause, because + when, advice, *where)
    if use[0] is not write[0] and use[0].name == write[0].name:
        writer = f"another {writer}"
    because = f"{writer} would overwrite {needed} before {reader} reads it"
    if use != write and (aliases := analysis.facts.accesses[use].aliases):
        because = f"{name_of(aliases[0])} would share the buffer of {name_of(value_at(use))}, and then {because}"
    return Reason(cause, because, read_first + advice, *where)


def describe_put_backs(analysis: Analysis) -> Iterator[tuple[Op, Reason]]:
    """Yields each insertion whose source was computed in the matching slice, with why it may copy all the same."""
    facts, obstacles = analysis.facts, analysis.obstacles
    for use, access in facts.accesses.items():
        if access.replaced_by is None:
            continue
        source, whole = use[0].operands[access.replaced_by], value_at(use)
        if not facts.containment.lies_in(source, whole, access.part):
            continue
        steps = [*_steps_back(analysis, source, whole), use]
        if moved := next((step for step in steps if step in obstacles), None):
            user = f"'{moved[0].name}'"
            because = (
                f"it was computed for the matching slice, but {user} is out of place on {name_of(value_at(moved))}"
            )
            yield use[0], Reason(obstacles[moved].cause, because, f"remove the reason for the new buffer at {user}")
        else:
            because = "it lies in the matching slice already, but its buffer is not plainly that view"
            inline = "--inline " if any(isinstance(step[0], CallLike) for step in steps) else ""
            yield use[0], Reason("requested", because, f"run {inline}--canonicalize --cse --canonicalize next")


def _steps_back(analysis: Analysis, value: Value, ancestor: Value) -> list[Use]:
    """Returns the operands by which `value` aliases `ancestor`."""
    sources = analysis.facts.sources
    values = closure([value], lambda each: () if each is ancestor else map(value_at, sources.get(each, ())))
    return [use for each in values if each is not ancestor for use in sources.get(each, ())]


def _lacks_only_dominance(analysis: Analysis, write: Use, read: Use) -> bool:
    """Whether `precise-analysis` would see that the read cannot follow the write."""
    order = analysis.facts.order
    return not order.follows_paths and all(
        order.is_cut_off(read[0], write[0], each) and not order.repeats_both(read[0], write[0], each)
        for each in analysis.facts.definitions(value_at(read))
    )


def _is_in_body(analysis: Analysis, write: Use, read: Use) -> bool:
    order = analysis.facts.order
    return read[0] is not write[0] and order.encloses(write[0], order.start[read[0]])


def _only_link(analysis: Analysis, use: Use, written: Value, needed: Value) -> Value | None:
    """Returns a choice among tensors that joins the two, if they would not overlap even with `use` in place."""
    sources = analysis.facts.sources

    def parents(value: Value) -> list[Value]:
        return [value_at(each) for each in sources.get(value, ()) if each == use or each not in analysis.obstacles]

    def origins(value: Value) -> set[Op | Value]:
        return {each.op or each for each in closure([value], parents)}  # the results of one op may overlap

    behind_write = origins(written)
    if not behind_write.isdisjoint(origins(needed)):
        return None
    members = (*analysis.facts.accesses[use].aliases, *analysis.alias_set(value_at(use)).values)
    choices = (value for value in members if len(parents(value)) > 1)
    return next((choice for choice in choices if not behind_write.isdisjoint(origins(choice))), None)


def _other_destination(analysis: Analysis, use: Use, write: Use, read: Use) -> str:
    op, written = write[0], value_at(write)
    if use[0] is not op and value_at(use) is written and analysis.facts.accesses[use].writes:
        return f"let only one of the two ops write to {name_of(written)}"
    if _is_in_body(analysis, write, read):
        return f"give '{op.name}' a destination that its body does not read"
    if isinstance(op, CallLike):
        return f"pass '{op.name}' a tensor that is not needed afterwards, or keep the callee from writing to it"
    if isinstance(op, RegionBranch):
        return f"start '{op.name}' from a tensor that is not needed afterwards"
    if read[0] is op and read != write:
        advice = f"give '{op.name}' a destination apart from its inputs"
        if value_at(read) is written:
            return advice
        return f"{advice}; an elementwise op may use the input itself, and --cse merges equal slices"
    return f"give '{op.name}' a destination that is not needed afterwards"


def _why_read_only(value: Value) -> tuple[str, str]:
    if value.op is None and isinstance(value.block.region.op, scf.Forall):
        return "outside the slices that are inserted into it", "write to a tensor that the iteration makes"
    if value.op is None:
        advice = "set the option bufferize-function-boundaries, and remove any bufferization.writable = false"
        return "a read-only argument", advice
    if ConstantLike in value.op.traits:
        return "a constant", "start from tensor.empty, or from a linalg.fill of one"
    if isinstance(value.op, bufferization.ToTensor):
        return "which is not marked writable", "mark the to_tensor as writable"
    return f"which '{value.op.name}' may not have made itself", "write to a tensor that this function makes"
