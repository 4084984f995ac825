"""The read-after-write (RaW) conflict: would one write, done in place, change what one read sees?

A conflict has three parts, which can run in this order. All three tensors are in one alias set.

    %t = linalg.fill ins(%zero) outs(%e)        the DEFINITION gives %t its contents
    %u = tensor.insert %one into %t[%i]         the WRITE updates the buffer of %t
    %x = tensor.extract %t[%j]                  the READ expects the contents of the definition, but might see %one

A read of %u would be no conflict: the definition of %u is the write itself, and nothing comes between.

So a write is taken to conflict with a read unless one of the exemptions below proves it harmless. Each shows the IR
that it lets through, and the IR that it must not. docs/bufferization.md lists them under the same names.

before the definition   The write is over by the time that the tensor is defined.
read first              The read is over by the time of the write. It lapses if a loop repeats both, but not the
                        definition.
skipped part            The read skips the part that is written.
put back                The write puts a part back where it already is.
newer buffer            The write goes to a buffer that is newer than the one that is read.
proved apart            With `precise-analysis` only: no path between blocks leads from the write to the read
                        (`ExecutionOrder.is_cut_off`), or the two touch different elements (`footprints.py`).

Without `precise-analysis`, indices are not compared: the example above conflicts even if %i is 0 and %j is 1.
"""

from __future__ import annotations

from pyopt.bufferize.one_shot.analysis.facts import Facts
from pyopt.bufferize.one_shot.interface import value_at
from pyopt.bufferize.one_shot.slices import is_constant
from pyopt.ir import Use, Value


def clobbered_definition(facts: Facts, read: Use, write: Use, definitions: tuple[Value, ...]) -> Value | None:
    """Returns a definition of the read whose contents `write` may destroy too soon, given that the two alias."""
    order, reader, writer = facts.order, read[0], write[0]
    at_risk = [definition for definition in definitions if not _is_before_definition(facts, write, definition)]
    if not at_risk:
        return None
    repeated = any(order.repeats_both(reader, writer, definition) for definition in definitions)
    if not repeated and _reads_first(facts, read, write):
        return None
    if _skips_written_part(facts, read, write, repeated) or _puts_back(facts, read, write):
        return None
    if facts.context.options.precise_analysis:
        is_cut_off = not repeated and all(order.is_cut_off(reader, writer, each) for each in definitions)
        if is_cut_off or facts.footprints.are_disjoint(read, write):
            return None
    if _writes_newer_buffer(facts, read, write):
        return None
    return next((each for each in at_risk if each.op or order.may_intervene(each, writer, reader)), None)


def _is_before_definition(facts: Facts, write: Use, definition: Value) -> bool:
    """Before the definition: whether the write precedes the defining op, is within it, or makes the definition.

        %t = linalg.fill ins(%zero) outs(%e)        Neither write harms the read. The first precedes the definition of
        %u = tensor.insert %one into %t[%i]         %u, and the second makes it.
        %x = tensor.extract %u[%j]

    An op may still harm one of its results by its write to another destination:

        %a, %b = linalg.generic outs(%e, %e)        The write that makes %b conflicts with the read of %a.
        %x = tensor.extract %a[%j]

    A block argument has no defining op. `ExecutionOrder.may_intervene` says which writes come after it.
    """
    order, writer, definer = facts.order, write[0], definition.op
    if definer is writer:
        return facts.accesses[write].aliases == (definition,)
    return definer is not None and (order.precedes(writer, definer) or order.encloses(definer, order.start[writer]))


def _reads_first(facts: Facts, read: Use, write: Use) -> bool:
    """Read first: whether, if each op runs once, the read is over by the time of the write. There are four ways.

        %x = tensor.extract %t[%j]                  The reader precedes the writer.
        %u = tensor.insert %one into %t[%i]

        scf.if %c { tensor.insert %one into %t }    They are in branches that exclude each other.
        else      { tensor.extract %t }

        %u = tensor.insert %one into %t[%i]         They are one operand, which keeps the other elements of %t.

        %u = linalg.exp ins(%t) outs(%t)            They are one op that reads each element just before it writes it.

    The last way needs both operands to be indexed alike, and to have their elements at the same positions:

        %u = linalg.transpose ins(%t) outs(%t)      A conflict: element [0, 1] is written before it is read.

        %low = tensor.extract_slice %t[0] [3] [1]   A conflict: the op is elementwise, but element 0 of %high is
        %high = tensor.extract_slice %t[1] [3] [1]  element 1 of %low.
        %u = linalg.exp ins(%low) outs(%high)

    An op neither precedes nor follows the ops in its own regions, so no exemption covers a read there:

        %u = linalg.generic outs(%t) {              A conflict: the op has written some elements by the time that its
          %x = tensor.extract %t[%j]                payload reads %t. So is a loop whose body reads its init.
        }

    The exemption lapses in a loop that does not hold the definition, since the write of one iteration then comes
    before the read of the next:

        scf.for ... {                               A conflict, if %t is defined outside the loop. It is none if %t is
          %x = tensor.extract %t[%j]                an iteration argument, which every iteration defines anew.
          %u = tensor.insert %one into %t[%i]
        }
    """
    reader, writer = read[0], write[0]
    if reader is not writer:
        return facts.order.precedes(reader, writer) or facts.order.are_exclusive(reader, writer)
    if read == write:
        return True
    a, b, is_aligned = value_at(read), value_at(write), facts.containment.is_aligned
    return _is_elementwise(facts, read, write) and (a is b or is_aligned(a, b) or is_aligned(b, a))


def _is_elementwise(facts: Facts, read: Use, write: Use) -> bool:
    return read[0] is write[0] and facts.accesses[read].elementwise and facts.accesses[write].elementwise


def _skips_written_part(facts: Facts, read: Use, write: Use, repeated: bool) -> bool:
    """Skipped part: whether the read is of an insertion's destination, and the write is to the part that it replaces.

        %s = tensor.extract_slice %t[0] [4] [1]
        %u = linalg.fill ins(%one) outs(%s)                 It writes t[0:4].
        %r = tensor.insert_slice %u into %t[0] [4] [1]      It reads %t, but for t[0:4].

    The two slices must be provably equal. An insertion into `%t[2] [4] [1]` reads t[0:2], and so conflicts. So does
    one at `%t[%i]` in a loop that does not define %t: it reads what earlier iterations wrote at other offsets.
    """
    access = facts.accesses[read]
    if access.replaced_by is None or not facts.containment.lies_in(value_at(write), value_at(read), access.part):
        return False
    return not repeated or is_constant(access.part)


def _puts_back(facts: Facts, read: Use, write: Use) -> bool:
    """Put back: whether the write inserts the tensor that is read at the very place where that lies.

        %s = tensor.extract_slice %t[0] [4] [1]
        %u = linalg.fill ins(%one) outs(%s)
        %r = tensor.insert_slice %u into %t[0] [4] [1]      It copies t[0:4] onto itself.
        %x = tensor.extract %u[%j]                          So this read sees no change.

    A read of %t instead of the last line does conflict, with the fill.
    """
    access = facts.accesses[write]
    return (
        access.replaced_by is not None
        and write[0].operands[access.replaced_by] is value_at(read)
        and facts.containment.lies_in(value_at(read), value_at(write), access.part)
    )


def _writes_newer_buffer(facts: Facts, read: Use, write: Use) -> bool:
    """Newer buffer: whether the read is of an argument that branches set, and the written buffer is made after that.

    A branch puts what it passes and its successor's argument in one alias set, so the set of a loop of blocks holds the
    buffers of all its iterations. But one that is allocated after the argument was set cannot be the argument's:

        ^head(%old: tensor<4xf32>):
          cf.cond_br %c, ^body, ^exit
        ^body:
          %e = tensor.empty()                       It is allocated anew in each iteration,
          %new = linalg.fill ins(%one) outs(%e)     so this write
          %x = tensor.extract %old[%j]              does not harm this read.
          cf.br ^head(%new)

    With the `tensor.empty` above ^head, %e is the buffer of %old from the second iteration on, and the two conflict.

    If the write is in the argument's own block, the reasoning is the same. But MLIR copies there, unless one
    elementwise op in a loop both reads and writes, and so does pyopt without `precise-analysis`:

        ^again(%old: tensor<4xf32>):
          %e = tensor.empty()
          %new = linalg.exp ins(%old) outs(%e)      In place. The fill and the extract from above would not be.
          cf.br ^again(%new)
    """
    order = facts.order
    block = next((each.block for each in facts.definitions(value_at(read)) if _is_set_by_branches(each)), None)
    if block is None or not facts.is_allocated_since(value_at(write), value_at(read)):
        return False
    if facts.context.options.precise_analysis or not order.encloses(block, order.start[write[0]]):
        return True
    return _is_elementwise(facts, read, write) and order.is_on_cycle(block)


def _is_set_by_branches(value: Value) -> bool:
    """Whether the value is an argument of a block that is some branch's successor."""
    return value.op is None and bool(value.block.uses)
