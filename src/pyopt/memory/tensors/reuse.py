"""Has an elementwise op write its result into an input that dies there.

    %e = tensor.empty()                         becomes    %y = linalg.exp ins(%x) outs(%x)
    %y = linalg.exp ins(%x) outs(%e)

The op overwrites every element of its destination, so any tensor of that type will do. It reads each element of %x just
before it writes that element, so there is no read-after-write conflict, unless something reads %x later.
"""

from __future__ import annotations

from pyopt import ir
from pyopt.analysis import preserve_analysis
from pyopt.bufferize.models.func import WRITABLE
from pyopt.bufferize.one_shot.interface import tensors
from pyopt.dialects import linalg, tensor
from pyopt.ir import Op, Value
from pyopt.manager import Pass
from pyopt.memory.tensors.uses import VIEWS, Contents, Uses, analyse_functions, is_choice, sources_of


class ReuseDeadInputs(Pass, name="reuse-dead-inputs"):
    """Have an elementwise op write its result into an input that dies there."""

    def run(self, op: Op) -> None:
        functions = analyse_functions(op, linalg.Structured)
        reuses = list(map(_Reuse, functions))
        self.statistics["reused"] += sum(reuse.run() for reuse in reuses)
        if functions and all(reuse.keeps_uses for reuse in reuses):
            preserve_analysis(functions, op)


def can_overwrite(op: Op, output: int, value: Value, uses: Uses, *, ignoring: Op | None = None) -> bool:
    """Whether the op reads each element of `value` just before it writes that element of an output, and never later."""
    if not isinstance(op, linalg.Structured) or "reduction" in op.iterator_types or op.payload_uses(output):
        return False
    if value.type is not op.operands[output].type or not op.indexing_maps[output].is_identity:
        return False
    for user, index in reversed(uses.along(value, op).uses):
        if uses.start[user] < uses.start[op]:
            break
        if user is not ignoring and not (user is op and op.operands[index] is value and _is_in_step(op, index)):
            return False
    return value in op.inputs


def overwrite(op: linalg.Structured, output: int, value: Value) -> None:
    """Make `value` the destination in place of an empty tensor, given `can_overwrite`."""
    maps = op.indexing_maps
    in_step = tuple(maps[output] if operand is value else map for operand, map in zip(op.operands, maps, strict=True))
    if in_step != maps:
        assert isinstance(op, linalg.Generic)
        op.indexing_maps = in_step
    replace_destination(op, output, value)


def replace_destination(op: Op, index: int, value: Value) -> None:
    old = op.operands[index]
    op.set_operand(index, value)
    if isinstance(old.op, tensor.Empty) and not old.uses:
        old.op.erase()


def _is_in_step(op: linalg.Structured, index: int) -> bool:
    """Whether an operand is indexed by the loops in order. Importers write 0 for a loop that runs once."""
    map = op.indexing_maps[index]
    if map.is_identity or not isinstance(op, linalg.Generic):
        return map.is_identity
    return all(
        result is ir.AffineDim(loop) or (result is ir.AffineConstant(0) and size == op.loop_ranges[loop] == 1)
        for loop, (result, size) in enumerate(
            zip(map.results, linalg.operand_shape(op.operands[index].type), strict=True)
        )
    )


class _Reuse:
    def __init__(self, uses: Uses) -> None:
        self.keeps_uses = True
        """Whether `uses` is still true, as it is unless an empty tensor has lost a use and kept others."""
        self._uses = uses
        self._ops = uses.ops_inside_out()
        self._in_arguments: dict[Contents, None] = {}
        """The tensors that lie in the buffer of a writable argument."""
        self._parts: dict[Value, None] = {}
        """The tensors that lie in a slice: a result there would keep the whole live, and have gaps."""
        self._leaving: dict[Contents, None] = {}
        """The tensors whose buffer may leave the function, which an argument's can do only as a copy."""
        function = uses.function
        for argument, attributes in zip(
            function.regions[0].entry.arguments, function.argument_attributes(), strict=False
        ):
            if attributes.get(WRITABLE) is ir.TRUE:
                self._in_arguments[uses.contents(argument)] = None
        if self._in_arguments:
            self._find_leaving()

    def _find_leaving(self) -> None:
        uses = self._uses
        for op in reversed(self._ops):
            for result in tensors(op.results):
                contents = uses.contents(result)
                if contents.escapes or contents in self._leaving:
                    self._leaving |= dict.fromkeys(map(uses.contents, [result, *sources_of(result)]))

    def run(self) -> int:
        count = 0
        for op in self._ops:
            if isinstance(op, linalg.Structured) and len(op.results) == len(op.outputs):
                count += sum(map(self._reuse_for, op.results))
            for result in tensors(op.results):
                self._inherit(op, result)
        return count

    def _inherit(self, op: Op, result: Value) -> None:
        uses, sources = self._uses, op.operands[:1] if isinstance(op, VIEWS) else sources_of(result)
        if isinstance(op, tensor.ExtractSlice) or any(source in self._parts for source in sources):
            self._parts[result] = None
        if sources and not isinstance(op, VIEWS):
            uses.inherit(result, sources)
            if all(uses.contents(source) in self._in_arguments for source in sources):
                self._in_arguments[uses.contents(result)] = None

    def _reuse_for(self, result: Value) -> bool:
        op, uses = result.op, self._uses
        assert isinstance(op, linalg.Structured)
        output = op.destination_indices[result.index]
        empty = op.operands[output].op
        inputs = [value for value in op.inputs if value.type is result.type]
        if not isinstance(empty, tensor.Empty) or not inputs or not uses.overwrites(op, output):
            return False
        if empty.block is not op.block and is_choice(op.block.region.op):
            # A buffer that a branch makes and hands on could not be allocated outside a loop.
            inputs = [value for value in inputs if uses.contents(value).block is not op.block]
        # An input with other users may be wanted in another buffer, such as that of a pad.
        for value in sorted(inputs, key=lambda value: len(value.uses) > 1):
            if self._is_spare(value, result) and can_overwrite(op, output, value, uses):
                overwrite(op, output, value)
                uses.add_write(op, output)
                self.keeps_uses &= empty.erased
                return True
        return False

    def _is_spare(self, value: Value, result: Value) -> bool:
        contents = self._uses.contents(value)
        is_writable = contents in self._in_arguments and self._uses.contents(result) not in self._leaving
        assert result.op is not None
        is_ours = contents.is_temporary or is_writable
        here = self._uses.along(value, result.op)
        return is_ours and value not in self._parts and not here.writes and here.last_use <= self._uses.end[result.op]
