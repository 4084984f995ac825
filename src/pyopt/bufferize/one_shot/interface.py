"""What One-Shot Bufferize needs to know about an op: one `Access` for each tensor operand, and a rewrite.

This is MLIR's BufferizableOpInterface. The analysis knows no tensor op by name, only these records:

    op, and operand                   reads    writes   aliases of the operand
    tensor.extract                    yes      no
    tensor.dim                        no       no
    tensor.insert, destination        yes      yes      the result, which is the same buffer
    tensor.extract_slice              no       no       the result, which overlaps it
    tensor.insert_slice, source       yes      no
    tensor.insert_slice, destination  yes      yes      the result; the op replaces a `part`, and does not read that
    tensor.cast, reshapes             (3)      no       the result, which is the same buffer, if under another shape
    arith.select                      no       no       the result, which is the same buffer as one of the two
    linalg op, input                  if used  no
    linalg op, output                 (1)      yes      the result
    scf.for, init                     (2)      yes      the result; the iteration argument counts as a new tensor
    scf.yield                         yes      no       in a branch, the result of the `scf.if`; must be in place
    cf.br                             no       no       the argument of the successor
    func.return                       yes      no
    func.call                         as the summary of the callee says

    (1) If the payload uses it, as a matmul's does, or if some element is not written. A fill does not read.
    (2) If the iteration argument is read, or if the loop may have no iteration.
    (3) Only `collapse_shape` reads, since it may copy. A reshape that copies is still analysed as if it did not.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeAlias

from pyopt.ir import TENSOR_TYPES, Block, MemRefType, Op, Registry, UnrankedMemRefType, Use, Value
from pyopt.ir.late import check_subclass
from pyopt.ir.traits import Loop, Pure

if TYPE_CHECKING:
    from pyopt.bufferize.one_shot.analysis.decisions import Analysis
    from pyopt.bufferize.one_shot.buffer_types import BufferTypes
    from pyopt.bufferize.one_shot.context import Context
    from pyopt.bufferize.one_shot.rewriter import BufferRewriter

BufferType: TypeAlias = MemRefType | UnrankedMemRefType

Box: TypeAlias = tuple[range | None, ...]
"""The indices along each dimension; None where they are not known."""

WHOLE = "whole"
"""The `part` that is all of a tensor."""


class Access(NamedTuple):
    """What an op does with the buffer of one operand, if that operand is bufferized in place."""

    reads: bool | Value = False
    """Whether it needs the old contents. A value stands for "if that value is read"."""
    writes: bool = False
    same: tuple[Value, ...] = ()
    """The results or block arguments that become this very buffer."""
    overlaps: tuple[Value, ...] = ()
    """Those that become a part of it, or that may or may not be it."""
    same_if: tuple[tuple[Value, Value], ...] = ()
    """Demotes `same` to `overlaps` unless each pair is one buffer, as a loop's argument and its yielded value."""
    in_place: bool = False
    """The operand *must* be in place: the op's meaning rules out a copy. The decisions are in `Analysis.obstacles`."""
    exclusive: bool = False
    """The op works in the buffer over time, so nothing else may write to it until the op ends."""
    elementwise: bool = False
    """Among the operands marked so, a position is read before it is written, and never again."""
    part: Hashable | None = None
    """The part of the operand that the result views, or that the op replaces. Equal keys mean equal parts."""
    replaced_by: int | None = None
    """The operand that is copied into `part`."""
    box: Box | None = None
    """The only elements that the op writes; or if it writes none, that it reads or views."""
    reorders: bool = False
    """The aliases may list the elements in another order, as a slice with a negative stride does."""
    exposed_as: Value | None = None
    """A memref through which the buffer stays in use after the op, so that nothing else may write to it meanwhile."""
    casts: bool = False
    """Each element keeps its indices in `same` although the type changes, as under a cast but not a reshape."""

    @property
    def aliases(self) -> tuple[Value, ...]:
        return self.same + self.overlaps


READ = Access(reads=True)


class Model:
    """Register a subclass with `@MODELS.register(SomeOp)`, or by name for an op that exists only in generic form."""

    _op_base: ClassVar[type[Op]] = Op

    def access(self, op: Any, index: int, context: Context) -> Access:
        """Asked for each operand that is a tensor."""
        return READ

    def rewrite(self, op: Any, rewriter: BufferRewriter) -> None:
        """Replace the op, whose operands are buffers by now and whose regions have been rewritten."""
        raise op.error("has a bufferization model that only describes it, so it can be analysed but not rewritten")

    def buffer_type(self, op: Any, value: Value, types: BufferTypes) -> BufferType:
        """The type for a result or an entry argument. By default it has a new buffer."""
        return types.fresh(value)

    def is_writable(self, op: Any, value: Value, context: Context) -> bool:
        """Whether the buffer of a result or an entry argument may be written."""
        return True

    def is_defined(self, op: Any, result: Value) -> bool:
        """Whether a result that aliases no operand has contents that matter."""
        return True

    def is_new(self, op: Any, result: Value) -> bool:
        """Whether a result that aliases no operand is a new allocation."""
        return True

    def shared_results(self, op: Any, context: Context) -> Iterable[tuple[Value, Value]]:
        """Pairs of results that may overlap each other, whatever becomes of the operands."""
        return ()

    def repeats(self, op: Any) -> bool:
        """Whether a region may run more than once."""
        return Loop in op.traits

    def check(self, op: Any, analysis: Analysis) -> None:
        """Raise an error if the decisions do not suit the op."""

    def copied_yields(self, op: Any, analysis: Analysis) -> Iterable[Use]:
        """The operands of the op's terminators that must leave in a buffer of their own."""
        return ()


def _check_model(key: type[Op] | str, model: object) -> None:
    if not isinstance(model, Model):
        raise TypeError(f"a bufferization model must be a subclass of Model or an instance of one, not {model!r}")
    check_subclass(type(model))
    if isinstance(key, type) and key.name and not issubclass(key, model._op_base):
        raise TypeError(f"{type(model).__name__} is for a {model._op_base.__name__} op, which '{key.name}' is not")


MODELS: Registry[Model] = Registry("pyopt.bufferize.models", _check_model)


def is_tensor(value: Value) -> bool:
    return isinstance(value.type, TENSOR_TYPES)


def tensors(values: Iterable[Value]) -> tuple[Value, ...]:
    return tuple([value for value in values if isinstance(value.type, TENSOR_TYPES)])


def tensor_arguments(op: Op) -> tuple[Value, ...]:
    """Returns the tensors among the arguments of the op's blocks."""
    return tensors([argument for region in op.regions for block in region for argument in block.arguments])


def is_scalar_code(block: Block) -> bool:
    """Whether the block has only pure ops with no tensor and no region, as most payloads of `linalg` ops do."""
    for op in block:
        if op.regions or Pure not in op.traits:
            return False
        for value in op.operands + op.results:
            if isinstance(value.type, TENSOR_TYPES):
                return False
    return True


def value_at(use: Use) -> Value:
    return use[0].operands[use[1]]
