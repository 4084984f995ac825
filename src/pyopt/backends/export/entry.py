"""Gives the entry function the signature that C calls, in which every array is a bare pointer.

func.func @main(%x: memref<?xf32>) -> memref<?xf32> {     func.func @main(%p, %q, %n: index, %workspace) -> i32 {
  %t = memref.alloc(%n)                                     %x = memref.view %p[0][%n]
  %y = memref.alloc(%n)                                     %t = memref.view %workspace[%offset][%n]
  ...                                                       %y = memref.view %q[0][%n]
  return %y                                                 ...
}                                                           return %zero
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from pyopt import ir
from pyopt.backends.export.buffers import allocation_of
from pyopt.backends.export.interface import WORKSPACE_ALIGNMENT, Array
from pyopt.backends.export.layout import SizeQueries
from pyopt.dialects import cf, func, memref
from pyopt.ir import Builder, DimSize, MixedIndex, Value
from pyopt.memory.planning.arenas import ARENA, element_width, place
from pyopt.memory.planning.temporaries import Temporaries
from pyopt.rewrite.emit import as_value, as_values, compare, constant, emit, insert
from pyopt.target import index_bits

_POINTER = ir.MemRefType((0,), ir.I8)
_UNSHARED: dict[str, ir.Attribute] = {"llvm.noalias": ir.UNIT}


class EntryPoint(NamedTuple):
    inputs: list[Array]
    """The numbers that each query takes."""
    queries: dict[str, func.Func]
    """The functions that give a size, by the end of their name in C."""
    workspace: int | None
    """In bytes, unless it takes a query."""


def flatten(function: func.Func, arguments: Sequence[Array | None], results: Sequence[Array]) -> EntryPoint:
    """An argument that is None is a weight. The function may have its arena as one more."""
    module, block, (exit,) = function.parent_op, function.body.entry, function.returns()
    assert module is not None
    most, old = (1 << index_bits(module) - 1) - 1, block.arguments
    arenas = [each for each, attributes in zip(old, function.argument_attributes(), strict=True) if ARENA in attributes]
    temporaries = Temporaries(module, closed=True).of(function, lambda alloc: bool(element_width(alloc)))
    layout = SizeQueries(function, most)
    offsets, workspace = layout.place(temporaries, sum(ir.byte_size(arena.type) or 0 for arena in arenas))
    for result in filter(None, map(allocation_of, exit.operands)):
        workspace = layout.unless_too_large(workspace, result)
    if isinstance(workspace, int) and workspace >= most:
        raise function.error(f"needs more memory than a target of {index_bits(module)} bits can address")
    sizes: dict[str, MixedIndex] = {"workspace_bytes": workspace}
    for array, value in zip(results, exit.operands, strict=True):
        dims = (dim for dim, size in enumerate(array.shape) if size is None)
        sizes.update(
            zip(array.sizes, (layout.size(DimSize(value, dim), value.op or exit) for dim in dims), strict=True)
        )
    is_static = isinstance(workspace, int) and not layout.inputs
    hidden = {"workspace_bytes"} if is_static else set()
    computing = _define_layout(module, layout, [*sizes.values(), *offsets])

    with Builder(block, block.first, function.location) as builder:
        new = _Parameters(function)
        pointers = {each: new.add(_POINTER) for each, array in zip(old, arguments, strict=False) if array}
        outputs = [new.add(_POINTER, _UNSHARED) for _ in results]
        numbers = {leaf: new.add(ir.INDEX) for leaf in layout.inputs if isinstance(leaf, DimSize)}
        weights = [each for each, array in zip(old, arguments, strict=False) if array is None]
        if weights:
            file, table = new.add(_POINTER), new.add(ir.MemRefType((len(weights),), ir.INDEX))
        space = new.add(_POINTER, {**_UNSHARED, "llvm.align": ir.IntegerAttr(WORKSPACE_ALIGNMENT)})
        values: dict[Value, Value] = {arena: _received(space, 0, arena.type, []) for arena in arenas}
        for argument, pointer in pointers.items():
            dynamic = [number for leaf, number in numbers.items() if leaf.shaped is argument]
            values[argument] = _received(pointer, 0, argument.type, dynamic)
        for position, weight in enumerate(weights):
            values[weight] = _received(file, emit(memref.Load(table, [constant(position)])), weight.type, [])
        given = [numbers[leaf] if isinstance(leaf, DimSize) else values[leaf] for leaf in layout.inputs]
        computed = builder.insert(func.Call(computing.sym_name, given, computing.signature.results)).results
        if not isinstance(workspace, int):
            insert(cf.Assert(compare("ne", computed[0], most), "the sizes are negative, or too large"))
    place(temporaries, space, computed[len(sizes) :])
    _return_status(function, exit, outputs)
    inputs = [_input(leaf, arguments) for leaf in layout.inputs]
    for argument in reversed(old):
        argument.replace_uses(values[argument])
        block.erase_argument(argument.index)
    new.finish()
    queries = {
        name: _define_query(module, computing, position) for position, name in enumerate(sizes) if name not in hidden
    }
    return EntryPoint(inputs, queries, workspace if is_static and isinstance(workspace, int) else None)


class _Parameters:
    def __init__(self, function: func.Func) -> None:
        self._function, self._attributes = function, list[dict[str, ir.Attribute]]()

    def add(self, type: ir.Type, attributes: dict[str, ir.Attribute] | None = None) -> Value:
        self._attributes.append(attributes or {})
        return self._function.body.entry.add_argument(type, self._function.location)

    def finish(self) -> None:
        function = self._function
        function.function_type = ir.FunctionType(function.body.entry.argument_types, (ir.I32,))
        function.set_argument_attributes(self._attributes)
        function.res_attrs, function.attributes = None, {"llvm.bareptr": ir.UNIT}


def _input(leaf: Value | DimSize, arguments: Sequence[Array | None]) -> Array:
    array = arguments[(leaf.shaped if isinstance(leaf, DimSize) else leaf).index]
    assert array is not None
    return Array(f"{array.name}_size{leaf.dim}", ir.INDEX, False) if isinstance(leaf, DimSize) else array


def _received(pointer: Value, offset: MixedIndex, type: ir.Type, sizes: Sequence[Value]) -> Value:
    if not isinstance(type, ir.MemRefType):
        return emit(memref.Load(_received(pointer, offset, ir.MemRefType((), type), []), []))
    view = emit(memref.View(pointer, as_value(offset), sizes, type.replace(layout=None)))
    return view if view.type is type else emit(memref.Cast(view, type))


def _return_status(function: func.Func, exit: func.Return, outputs: Sequence[Value]) -> None:
    for value, output in zip(exit.operands, outputs, strict=True):
        if alloc := allocation_of(value):
            with Builder.before(alloc):
                alloc.replace_with([_received(output, 0, alloc.result.type, alloc.dynamic_sizes)])
        else:
            with Builder.before(exit):
                insert(memref.Store(value, _received(output, 0, ir.MemRefType((), value.type), []), []))
    with Builder.before(exit):
        exit.set_operands([constant(0, ir.I32)])


def _define_layout(module: ir.Op, layout: SizeQueries, numbers: Sequence[MixedIndex]) -> func.Func:
    with layout.builder:
        insert(func.Return(as_values(numbers)))
    return _define(module, layout.block)


def _define_query(module: ir.Op, computing: func.Func, position: int) -> func.Func:
    block = ir.Block(computing.signature.inputs)
    with Builder(block, location=computing.location):
        call = insert(func.Call(computing.sym_name, block.arguments, computing.signature.results))
        insert(func.Return([call.results[position]]))
    return _define(module, block)


def _define(module: ir.Op, block: ir.Block) -> func.Func:
    type = ir.FunctionType(block.argument_types, block.terminator.operand_types)
    ir.SymbolTable(module).insert(function := func.Func("sizes", type, block, location=block.terminator.location))
    return function
