"""Prepares the buffers of a closed program, so that the caller can own them all."""

from __future__ import annotations

from pyopt import ir
from pyopt.analysis.alias import view_chain
from pyopt.analysis.module_aliases import ModuleAliases
from pyopt.dialects import cf, func, memref
from pyopt.ir import Builder, Value
from pyopt.memory.planning.arenas import element_width
from pyopt.rewrite.emit import emit, insert
from pyopt.rewrite.emit.arithmetic import dynamic_sizes

_LARGEST_ON_STACK = 1024
_RESHAPES = (memref.Cast, memref.ExpandShape, memref.CollapseShape)


def move_off_stack(module: ir.Op) -> None:
    """Turns large and dynamic allocas into allocations that are never freed, which the planner takes."""
    for alloca in module.walk(memref.Alloca):
        alloc = memref.Alloc.create(alloca.operands, alloca.result_types, alloca.properties)
        size = ir.byte_size(alloca.result.type)
        if element_width(alloc) and (size is None or size > _LARGEST_ON_STACK):
            alloca.replace_with([Builder.before(alloca).emit(alloc)])
        else:
            alloc.erase()


def allocate_results(function: func.Func, program: ModuleAliases) -> None:
    """Has one return give each memref result an allocation of its own, for which the caller's array can stand."""
    exit, taken = _only_return(function), set[memref.Alloc]()
    for position, value in enumerate(exit.operands):
        if not isinstance(value.type, ir.MemRefType):
            continue
        alloc = allocation_of(value)
        if alloc and alloc.block is exit.block and alloc not in taken and alloc.result not in program.freed:
            taken.add(alloc)
            continue
        with Builder.before(exit):
            dense = emit(memref.Alloc(dynamic_sizes(value), value.type.replace(layout=None)))
            insert(memref.Copy(value, dense))
        exit.set_operand(position, dense)
    function.function_type = function.signature.replace(results=exit.operand_types)


def allocation_of(value: Value) -> memref.Alloc | None:
    """The dense allocation that a memref is all of, in the same order."""
    *views, whole = view_chain(value)
    is_whole = all(isinstance(view.op, _RESHAPES) for view in views)
    return whole.op if is_whole and isinstance(whole.op, memref.Alloc) and element_width(whole.op) else None


def _only_return(function: func.Func) -> func.Return:
    if len(returns := function.returns()) == 1:
        return returns[0]
    function.body.insert(block := ir.Block(function.signature.results))
    for op in returns:
        Builder.before(op).insert(cf.Br(block, op.operands))
        op.erase()
    return Builder(block, location=function.location).insert(func.Return(block.arguments))
