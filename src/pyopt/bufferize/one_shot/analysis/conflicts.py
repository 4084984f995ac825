"""The exact rule: does one write, done in place, change what one read sees?"""

from __future__ import annotations

from pyopt.bufferize.one_shot.analysis.facts import Facts
from pyopt.bufferize.one_shot.interface import value_at
from pyopt.bufferize.one_shot.slices import is_constant
from pyopt.ir import Use, Value


def clobbered_definition(facts: Facts, read: Use, write: Use, definitions: tuple[Value, ...]) -> Value | None:
    """The definition whose contents `write` may destroy before `read` has seen them, given that the two alias.

    %0 = linalg.fill ... outs(%e)        // definition
    %1 = tensor.insert %x into %0[%i]    // write
    %2 = tensor.extract %0[%j]           // read
    """
    recur = any(facts.timeline.recur(read[0], write[0], definition) for definition in definitions)
    if (not recur and _harmless_once(facts, read, write)) or _touch_different_parts(facts, read, write, recur):
        return None
    if facts.context.options.precise_analysis:
        cut_off = not recur and all(facts.timeline.is_cut_off(read[0], write[0], each) for each in definitions)
        if cut_off or facts.footprints.are_disjoint(read, write):
            return None
    if _writes_newer_buffer(facts, read, write):
        return None
    return next((definition for definition in definitions if _comes_after(facts, write, definition, read)), None)


def _harmless_once(facts: Facts, read: Use, write: Use) -> bool:
    """The exemptions that lapse in a loop, where the write of one trip comes before the read of the next."""
    reader, writer = read[0], write[0]
    if reader is not writer:
        return facts.timeline.precedes(reader, writer) or facts.timeline.are_exclusive(reader, writer)
    if read == write:
        return True
    a, b = value_at(read), value_at(write)
    return _is_elementwise(facts, read, write) and (facts.parts.is_in_step(a, b) or facts.parts.is_in_step(b, a))


def _is_elementwise(facts: Facts, read: Use, write: Use) -> bool:
    return read[0] is write[0] and facts.accesses[read].elementwise and facts.accesses[write].elementwise


def _touch_different_parts(facts: Facts, read: Use, write: Use, recur: bool) -> bool:
    """The exemptions for a part that is taken out, updated, and put back.

    %s = tensor.extract_slice %t[0] [4] [1]
    %u = linalg.fill ... outs(%s)
    %r = tensor.insert_slice %u into %t[0] [4] [1]
    """
    reading, writing = facts.accesses[read], facts.accesses[write]
    # The insertion does not read the part of %t that the fill wrote, unless the part moves from trip to trip.
    if reading.replaced_by is not None and facts.parts.lies_in(value_at(write), value_at(read), reading.part):
        return not recur or is_constant(reading.part)
    # The insertion puts %u where it already is, which no reader of %u can notice.
    return (
        writing.replaced_by is not None
        and write[0].operands[writing.replaced_by] is value_at(read)
        and facts.parts.lies_in(value_at(read), value_at(write), writing.part)
    )


def _writes_newer_buffer(facts: Facts, read: Use, write: Use) -> bool:
    """A block argument shares an alias set with buffers that are made after it was set, as for the next trip.

    ^again(%old: tensor<4xf32>):
      %e = tensor.empty()
      %new = linalg.exp ins(%old) outs(%e)
      cf.br ^again(%new)
    """
    timeline = facts.timeline
    homes = [each.block for each in facts.definitions(value_at(read)) if each.op is None and each.block.uses]
    if not homes or not facts.is_allocated_since(value_at(write), value_at(read)):
        return False
    if facts.context.options.precise_analysis or not timeline.holds(homes[0], timeline.start[write[0]]):
        return True
    # Within the argument's own block, MLIR lets only this pass.
    return _is_elementwise(facts, read, write) and timeline.is_on_cycle(homes[0])


def _comes_after(facts: Facts, write: Use, definition: Value, read: Use) -> bool:
    timeline, writer, definer = facts.timeline, write[0], definition.op
    if definer is None:
        return timeline.may_intervene(definition, writer, read[0])
    if definer is writer:
        return facts.accesses[write].aliases != (definition,)
    return not timeline.precedes(writer, definer) and not timeline.holds(definer, timeline.start[writer])
