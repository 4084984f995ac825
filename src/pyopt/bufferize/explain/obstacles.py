"""Says in the user's own names why an operand is out of place, and what would change that."""

from __future__ import annotations

from pyopt.bufferize.explain.explanations import Reason, name_of
from pyopt.bufferize.one_shot.analysis.decisions import Analysis
from pyopt.bufferize.one_shot.interface import value_at
from pyopt.dialects import bufferization, scf
from pyopt.ir import CallLike, RegionBranch, Use, Value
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
    can_move = Terminator not in read[0].traits
    return Reason(cause, because, f"read {needed} before the write, or {advice}" if can_move else advice, *where)


def _other_destination(analysis: Analysis, use: Use, write: Use, read: Use) -> str:
    op, written = write[0], value_at(write)
    if use[0] is not op and value_at(use) is written and analysis.facts.accesses[use].writes:
        return f"let only one of the two ops write to {name_of(written)}"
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
