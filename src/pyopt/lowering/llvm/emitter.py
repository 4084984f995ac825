"""The folding builder for the LLVM dialect: constants, formulas, loops, and calls of functions that may not exist yet.

Within a pattern, `(n + 1) & mask`, `compare`, `select` and `minimum` emit `llvm.add`, `llvm.and` and so on.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache
from typing import Any, Self

from pyopt import ir
from pyopt.dialects import arith, func, llvm
from pyopt.ir import Block, MixedIndex, Op, Value
from pyopt.ir.graph.operation import Unregistered
from pyopt.ir.graph.operators import current_builder
from pyopt.ir.schema.op_schema import Schema
from pyopt.ir.traits import Isolated
from pyopt.lowering.llvm.counterparts import COUNTERPARTS
from pyopt.lowering.llvm.types import LLVMTypeConverter
from pyopt.rewrite import ConversionRewriter, Listener
from pyopt.rewrite.conversion import after_definition

_NO_SIGNED_WRAP = frozenset({"nsw"})
_ON_INDICES = {"+": llvm.Add, "*": llvm.Mul}


class LLVMEmitter(ConversionRewriter):
    """An index here is an int or a `types.index`. Constants and index arithmetic are shared, and dropped if unused."""

    types: LLVMTypeConverter

    def __init__(self, block: Block, types: LLVMTypeConverter, listener: Listener) -> None:
        super().__init__(block, types, listener)
        self.symbols = ir.SymbolTables()
        self._constants: dict[tuple[ir.Region, ir.Attribute | None, ir.Type], Op] = {}
        self._arithmetic: dict[tuple[type[Op], Value, MixedIndex, bool], Op] = {}
        self._generated: dict[tuple[ir.SymbolTable, Hashable], str] = {}

    def require_types(self, types: Iterable[ir.Type]) -> bool:
        """Whether all these types convert. If one does not, that is the reason why the pattern fails."""
        for type in types:
            if self.types.find(type) is None:
                return self.fail(f"LLVM has no counterpart of the type {type}")
        return True

    def tentative(self, op: Op, place: ir.Builder | None = None) -> Value:
        """Emit an op of the LLVM dialect that stays only if its result is used."""
        op.location = self.location
        (place or self).block.insert(op, (place or self).anchor)
        self.keep_if_used(op)
        return op.results[0]

    # Constants.

    def constant(self, number: float, type: ir.Type = ir.INDEX) -> Value:
        """A scalar, or its splat in a 1-D vector."""
        if type in (ir.INDEX, self.types.index):
            return self.value(int(number))
        return self.literal(arith.constant_attribute(number, type), type)

    def literal(self, attribute: ir.Attribute | None, type: ir.Type) -> Value:
        """An `llvm.mlir.constant` at the start of the function, or for None, poison."""
        region = self.block.region
        while not (Isolated in (op := region.op).traits or isinstance(op, Unregistered) or op.parent is None):
            region = op.block.region
        known = self._constants.get(key := (region, attribute, type))
        if known is not None and not known.erased:
            return known.results[0]
        op = llvm.Poison(type) if attribute is None else llvm.Constant.create((), (type,), {"value": attribute})
        self._constants[key] = op
        return self.tentative(op, ir.Builder(region.entry, region.entry.first))

    def fitted(self, number: int) -> int:
        """An index constant of the program. The extremes stand for "no bound", so they become the target's."""
        most, widest = (1 << self.types.index.width - 1) - 1, (1 << ir.INDEX.width - 1) - 1
        fitted = {widest: most, ~widest: ~most}.get(number, number)
        if not ~most <= fitted <= most:
            raise ir.Error(f"the index {number} does not fit the target's {self.types.index.width} bits", self.location)
        return fitted

    def data_of(self, elements: ir.DenseElementsAttr | ir.DenseResourceAttr) -> bytes:
        """The bytes of a shaped constant, with indices as wide as the target's."""
        if elements.type.element is not ir.INDEX or self.types.index is ir.I64:
            return elements.data
        return b"".join(struct.pack("<i", self.fitted(number)) for (number,) in struct.iter_unpack("<q", elements.data))

    def string(self, text: str, stem: str = "string") -> Value:
        """The address of a C string, which is a private global whose name starts with `stem`."""
        table = self.symbol_table
        if (table, text) not in self._generated:
            type = llvm.ArrayType(len(text.encode(errors="surrogateescape")) + 1, ir.I8)
            data = llvm.Global(stem, type, ir.StringAttr(f"{text}\0"), "private", True, location=self.location)
            self._generated[table, text] = table.insert(data, at_start=True)
        return self.emit(llvm.AddressOf(self._generated[table, text]))

    def finish(self) -> None:
        super().finish()
        self._build_deferred()
        # The constants go in the order of first need, and ahead of anything that has been put at the start since.
        for op in reversed(self._constants.values()):
            if not op.erased:
                op.move_to(op.block.region.entry, op.block.region.entry.first)

    def _build_deferred(self) -> None:
        """Emits what a subclass has put off until the uses are known."""

    # Arithmetic.

    def counterpart(self, kind: type[Op]) -> type[Op]:
        return COUNTERPARTS.get(kind, kind)

    def compute(self, operation: str, *operands: Any) -> Any:
        """Operators wrap around on overflow. For an index that must not, `add` and `multiply` tell LLVM so."""
        if operation in _ON_INDICES and any(isinstance(x, Value) and x.type is self.types.index for x in operands):
            return self._combine(_ON_INDICES[operation], operands, may_wrap=True)
        return super().compute(operation, *operands)

    def index(self, index: MixedIndex) -> MixedIndex:
        """An index of the op being lowered, converted, and as an int if it is constant."""
        if isinstance(index, int):
            return index
        value = self.converted(index)
        if isinstance(value.op, llvm.Constant) and isinstance(number := value.op.value, ir.IntegerAttr):
            return number.signed
        return value

    def fill(self, known: Iterable[int | None], operands: Iterable[Value]) -> list[MixedIndex]:
        """`known`, such as a shape, with the next of the op's `operands` for each None."""
        remaining = iter(operands)
        return [self.index(next(remaining)) if number is None else number for number in known]

    def value(self, index: MixedIndex) -> Value:
        type = self.types.index
        return self.literal(ir.IntegerAttr(index, type), type) if isinstance(index, int) else index

    def add(self, *terms: MixedIndex) -> MixedIndex:
        """The sum, which must not overflow."""
        return self._combine(llvm.Add, terms, may_wrap=False)

    def multiply(self, *factors: MixedIndex) -> MixedIndex:
        """The product, which must not overflow."""
        return self._combine(llvm.Mul, factors, may_wrap=False)

    def _combine(self, kind: type[Op], operands: Iterable[MixedIndex], may_wrap: bool) -> MixedIndex:
        is_product = kind is llvm.Mul
        known = identity = 1 if is_product else 0
        values = []
        for operand in operands:
            if isinstance(operand, Value):
                values.append(operand)
            else:
                known = known * operand if is_product else known + operand
        if not values or (is_product and known == 0):
            return known
        result = values[0]
        if known != identity:  # the first value is the one that changes least often
            result = self._binary(kind, result, known, may_wrap)
        for value in values[1:]:
            result = self._binary(kind, result, value, may_wrap)
        return result

    def _binary(self, kind: type[Op], lhs: Value, rhs: MixedIndex, may_wrap: bool) -> Value:
        """An op with a constant goes where `lhs` is defined: outside inner loops, and in reach of every later user."""
        op = self._arithmetic.get(key := (kind, lhs, rhs, may_wrap))
        if op is None or not (isinstance(rhs, int) or self._follows(op)):
            flags = frozenset() if may_wrap else _NO_SIGNED_WRAP
            op = self._arithmetic[key] = create(kind, (lhs, self.value(rhs)), lhs.type, overflow=flags)
            self.tentative(op, after_definition(self._latest(lhs)) if isinstance(rhs, int) else None)
        return op.results[0]

    def _follows(self, op: Op) -> bool:
        return op.parent is self.block and (self.anchor is None or op.is_before(self.anchor))

    def advance(self, pointer: Value, count: MixedIndex, element: ir.Type, *, inbounds: bool = False) -> Value:
        """The address `count` elements on."""
        if count == 0:
            return pointer
        operands = pointer, self.value(count)
        return self.tentative(llvm.GetElementPtr.create(operands, (pointer.type,), _stepping(element, inbounds)))

    def in_space(self, pointer: Value, type: ir.Type) -> Value:
        return pointer if pointer.type is type else self.tentative(llvm.AddrSpaceCast(pointer, type))

    # Functions.

    @property
    def symbol_table(self) -> ir.SymbolTable:
        return self.symbols.nearest(self.block.region.op)

    def call(self, name: str, arguments: Sequence[Value], result: ir.Type | None = None) -> tuple[Value, ...]:
        """Call a C function, declaring it if need be. Returns its results: none or one."""
        signature = ir.FunctionType(tuple([value.type for value in arguments]), (result,) if result else ())
        table = self.symbol_table
        callee = table.get(name)
        if callee is None:
            callee = llvm.Func(name, llvm.FunctionType(result or llvm.VOID, signature.inputs), location=self.location)
            table.insert(callee, at_start=True)
        elif not isinstance(callee, llvm.Func | func.Func) or not self._converts_to(callee.signature, signature):
            clash = ir.Error(f"lowering this op needs the function @{name} of type {signature}", self.location)
            raise clash.note("but the name is taken here", callee.location)
        if isinstance(callee, llvm.Func):
            return self.insert(llvm.Call(name, arguments, result)).results
        operands = map(self._as_type, arguments, callee.signature.inputs)
        return tuple(
            map(self.converted, self.insert(func.Call(name, list(operands), callee.signature.results)).results)
        )

    def _converts_to(self, own: ir.FunctionType, wanted: ir.FunctionType) -> bool:
        inputs, results = tuple(map(self.types.find, own.inputs)), tuple(map(self.types.find, own.results))
        return (inputs, results) == (wanted.inputs, wanted.results)

    def call_helper(
        self,
        stem: str,
        key: Hashable,
        arguments: Sequence[Value],
        result: ir.Type | None,
        write: Callable[..., Value | None],
    ) -> tuple[Value, ...]:
        """Call a private function, whose body `write(emitter, *arguments)` supplies once for each `key` and type.

        This is how a pattern gets a loop, since the region that it is in may have to stay one block.
        """
        type = llvm.FunctionType(result or llvm.VOID, tuple([value.type for value in arguments]))
        table = self.symbol_table
        if (entry := (table, (stem, key, type))) not in self._generated:
            body = Block(type.inputs)
            helper = llvm.Func(f"__pyopt_{stem}", type, body, "internal", "private", location=self.location)
            self._generated[entry] = table.insert(helper)
            with self.at(body) as inner:
                inner.insert(llvm.Return(write(inner, *body.arguments)))
        return self.insert(llvm.Call(self._generated[entry], arguments, result)).results

    def loop(
        self, count: MixedIndex, body: Callable[..., Sequence[Value] | None], *carried: MixedIndex
    ) -> Sequence[Value]:
        """In a helper, run `body(i, *carried)` for each `i` below `count`. It returns the next carried values."""
        starts = [self.value(start) for start in (0, *carried)]
        header, inside, after = Block([start.type for start in starts]), Block(), Block()
        self.insert(llvm.Br(header, starts))
        i, *current = self.continue_in(header).block.arguments
        self.insert(llvm.CondBr(self.emit(llvm.ICmp("slt", i, self.value(count))), inside, (), after, ()))
        with self.continue_in(inside):
            following = body(i, *current) or ()
        self.insert(llvm.Br(header, [self.emit(llvm.Add(i, self.value(1))), *following]))
        self.continue_in(after)
        return current

    def unless(self, condition: Value) -> Self:
        """An emitter in a new block, which runs in place of what follows if the converted `condition` is false."""
        rest, head, failure = self.block, self.split_off_head(), Block()
        self.at(head).insert(llvm.CondBr(condition, rest, (), failure, ()))
        return self.at(head).continue_in(failure)

    def continue_in(self, block: Block) -> Self:
        """Add a block to the end of the region, and write there from now on."""
        self.block.region.insert(block)
        self.block, self.anchor = block, None
        return self


def create(kind: type[Op], operands: Sequence[Value], *results: ir.Type, **properties: Hashable) -> Op:
    """Builds an op faster than its constructor does, since it infers nothing and encodes equal properties once."""
    return kind.create(operands, results, _encoded(kind.schema, *properties.items()))


@cache
def _encoded(schema: Schema, *properties: tuple[str, Hashable]) -> dict[str, ir.Attribute]:
    return schema.gather_properties(dict(properties))


@cache
def _stepping(element: ir.Type, inbounds: bool) -> dict[str, ir.Attribute]:
    """The properties of a `getelementptr` with one index, which is a value."""
    pointer, count = Block([llvm.PTR, ir.I64]).arguments
    return llvm.GetElementPtr(pointer, [count], element, no_wrap={"inbounds"} if inbounds else None).properties


def current_emitter() -> LLVMEmitter:
    """The builder at the insertion point, which must be one for the LLVM dialect."""
    emitter = current_builder()
    assert isinstance(emitter, LLVMEmitter)
    return emitter


def tentative(op: Op) -> Value:
    """Emit an op at the insertion point, which stays only if its result is used."""
    return current_emitter().tentative(op)
