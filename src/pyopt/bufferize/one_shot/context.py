"""What lasts for the bufferization of one module: the options, the symbols, and what is known of each function."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

from pyopt.analysis import ValueBounds
from pyopt.bufferize.one_shot.interface import MODELS, Model, is_scalar_code, tensors
from pyopt.bufferize.one_shot.options import BufferizationOptions
from pyopt.dialects import func
from pyopt.ir import Block, CallLike, FunctionType, Op, SymbolTables, Value
from pyopt.ir.registry import dialect_of
from pyopt.ir.traits import SymbolScope


class Summary(NamedTuple):
    """What a call does with buffers, by the positions of arguments and results."""

    reads: frozenset[int]
    writes: frozenset[int]
    same: dict[int, list[int]]
    """For an argument, the results that are surely its buffer."""
    overlaps: dict[int, list[int]]
    """For an argument, the other results that may overlap it."""
    shared: list[tuple[int, int]]
    """Results that may overlap each other."""
    read_only: frozenset[int]
    """Results that may be a buffer which nobody may write, such as a constant's."""


class Context:
    def __init__(self, root: Op, options: BufferizationOptions) -> None:
        self.root = root
        self.options = options
        self.symbols = SymbolTables()
        self.bounds = ValueBounds()
        """For the analysis. Its answers lapse once ops are rewritten."""
        self.summaries: dict[Op, Summary] = {}
        self.signatures: dict[Op, FunctionType] = {}
        """The bufferized type of each function that has been called or rewritten."""
        self._is_scalar_code = cache(is_scalar_code)
        self._models: dict[type[Op], Model | None] = {}

    def is_selected(self, op: Op) -> bool:
        """Whether the options ask for this op to be bufferized."""
        dialect, options = dialect_of(op.name), self.options
        if dialect == "func" and not options.bufferize_function_boundaries:
            return False
        return not options.dialect_filter or dialect in options.dialect_filter

    def members(self, block: Block) -> Sequence[Op]:
        """Returns the ops of a block that bufferization has to visit.

        It passes over scalar code, over functions that are bufferized one by one, and then over nested modules too.
        """
        if self._is_scalar_code(block):
            return ()
        if self.options.bufferize_function_boundaries and block.parent_op is self.root:
            return [op for op in block if not isinstance(op, func.Func) and SymbolScope not in op.traits]
        return list(block)

    def model(self, op: Op) -> Model | None:
        """None for an unknown op, which keeps its tensors."""
        op_class = type(op)
        if op_class not in self._models:
            self._models[op_class] = MODELS.get(op_class) if self.is_selected(op) else None
        return self._models[op_class]

    def is_known(self, value: Value) -> bool:
        """Whether a model, or branches that have one, account for the value's buffer."""
        if value.op is not None:
            return self.model(value.op) is not None
        block = value.block
        if block.previous is None:
            return self.model(block.region.op) is not None
        return all(self.model(branch) for branch, _ in block.uses)

    def is_writable(self, value: Value) -> bool:
        if value.op is None and value.block.previous is not None:
            return self.is_known(value)
        owner = value.op or value.block.region.op
        model = self.model(owner)
        return model is not None and model.is_writable(owner, value, self)

    @cached_property
    def called(self) -> set[Op | None]:
        """The functions that the module calls itself."""
        return {self.symbols.lookup(call, call.callee) for call in self.root.walk(func.Call)}

    @cached_property
    def makes_read_only_tensors(self) -> bool:
        """Whether a function that has no summary might return one."""
        results = (result for op in self.root.walk() if not isinstance(op, CallLike) for result in tensors(op.results))
        return not all(map(self.is_writable, results))
