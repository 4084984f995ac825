"""Random code on memrefs, with affine loops and views; and the statements that mix memrefs into a tensor program."""

from __future__ import annotations

from collections.abc import Callable

from pyopt.checking.programs.writer import BOOL, SCALAR, SHORT, NamedValue, ProgramText, Statement, Writer, declared

ROW, GRID = "memref<8xi32>", "memref<4x4xi32>"
_VIEW, _DIM = "memref<4xi32, strided<[?], offset: ?>>", "affine dimension"
_SIZES = {ROW: [8], GRID: [4, 4], _VIEW: [4]}
_MOST_NESTED = 3


def buffer_function(program: ProgramText) -> str:
    w = Writer(program)
    arguments = [w.fresh(type) for type in (ROW, ROW, GRID, SCALAR, BOOL)]
    with w.region([*arguments, NamedValue("%n", _DIM)]):
        w.line(f"%n = arith.index_castui {arguments[-1]} : i1 to index")
        _view(w)
        _statements(w, program.size, 0)
        w.line(f"return {w.pick(SCALAR)} : i32")
    return f"func.func @main({declared(arguments)}) -> i32 {{\n{w.text}}}\n"


def _statements(w: Writer, most: int, depth: int) -> None:
    for _ in range(1 + w.choose(most)):
        if depth < _MOST_NESTED and not w.choose(3):
            w.one_of([_loop, _loop, _sum, _branch, _temporary])(w, depth + 1)
        else:
            w.one_of([_load, _store, _store, _store, _compute, _view, _whole])(w)


def _subscript(w: Writer, size: int) -> str:
    """Every affine dimension is from 0 to 3."""
    i, j = w.pick(_DIM), w.pick(_DIM)
    plain = [
        f"{i}",
        f"3 - {i}",
        str(w.choose(size)),
        f"({i} + {j}) mod {size}",
        f"({i} * 3 + 1) mod {size}",
        f"{i} floordiv 2",
    ]
    return w.one_of([*plain, *([f"{i} + {j}", f"{i} * 2", f"{i} + 1", f"{i} - {j} + 4"] if size == 8 else [])])


def _element(w: Writer) -> str:
    buffer = w.pick(w.one_of([ROW, ROW, GRID, _VIEW]))
    return f"{buffer}[{', '.join(_subscript(w, size) for size in _SIZES[buffer.type])}] : {buffer.type}"


def _load(w: Writer) -> NamedValue:
    return w.define(SCALAR, f"affine.load {_element(w)}")


def _compute(w: Writer) -> NamedValue:
    return w.define(SCALAR, f"arith.{w.one_of(['addi', 'muli', 'xori', 'subi'])} {_load(w)}, {w.pick(SCALAR)} : i32")


def _store(w: Writer) -> None:
    w.line(f"affine.store {_compute(w) if w.choose(2) else w.pick(SCALAR)}, {_element(w)}")


def _view(w: Writer) -> None:
    source = w.pick(w.one_of([ROW, GRID]))
    if source.type == ROW:
        offset, stride = w.one_of([(0, 1), (4, 1), (1, 2), (2, 1), (3, 1)])
        part = f"[{offset}] [4] [{stride}]"
    else:
        at, is_row = w.choose(4), w.choose(2)
        (offset, stride), part = (
            ((4 * at, 1), f"[{at}, 0] [1, 4] [1, 1]") if is_row else ((at, 4), f"[0, {at}] [4, 1] [1, 1]")
        )
    type = f"memref<4xi32, strided<[{stride}], offset: {offset}>>"
    view = w.define(type, f"memref.subview {source}{part} : {source.type} to {type}", visible=False)
    w.define(_VIEW, f"memref.cast {view} : {type} to {_VIEW}")


def _whole(w: Writer) -> None:
    type = w.one_of([ROW, _VIEW, GRID])
    if w.choose(2):
        w.line(f"linalg.fill ins({w.pick(SCALAR)} : i32) outs({w.pick(type)} : {type})")
    else:  # through a temporary, since what an op does on operands that overlap is not defined
        dense = type.replace(", strided<[?], offset: ?>", "")
        sum = w.define(dense, f"memref.alloc() : {dense}", visible=False)
        w.line(f"linalg.add ins({w.pick(type)}, {w.pick(type)} : {type}, {type}) outs({sum} : {dense})")
        w.line(f"memref.copy {sum}, {w.pick(type)} : {dense} to {type}")
        w.line(f"memref.dealloc {sum} : {dense}")


def _bounds(w: Writer) -> str:
    upper = w.one_of(
        ["4", "4", "3", "1", "0", f"affine_map<(i) -> (i)>({w.pick(_DIM)})", "affine_map<()[n] -> (n * 3 + 1)>()[%n]"]
    )
    return f"{w.one_of([0, 0, 1])} to {upper} step {w.one_of([1, 1, 2, 3])}"


def _loop(w: Writer, depth: int) -> None:
    w.line(f"affine.for {(i := w.fresh(_DIM))} = {_bounds(w)} {{")
    with w.region([i]):
        _statements(w, 3, depth)
    w.line("}")


def _sum(w: Writer, depth: int) -> None:
    i, carried, result = w.fresh(_DIM), w.fresh(SCALAR), w.fresh(SCALAR)
    w.line(f"{result} = affine.for {i} = {_bounds(w)} iter_args({carried} = {w.pick(SCALAR)}) -> i32 {{")
    with w.region([i, carried]):
        _statements(w, 2, depth)
        w.line(f"affine.yield {w.pick(SCALAR)} : i32")
    w.line("}")
    w.scope.append(result)


def _branch(w: Writer, depth: int) -> None:
    test = w.one_of(["i - j >= 0", "i - 1 == 0", "i + j - 3 >= 0", "i mod 2 == 0"])
    w.line(
        w.one_of(
            [f"affine.if affine_set<(i, j) : ({test})>({w.pick(_DIM)}, {w.pick(_DIM)}) {{", f"scf.if {w.pick(BOOL)} {{"]
        )
    )
    for closing in ("} else {", "}"):
        with w.region():
            _statements(w, 2, depth)
        w.line(closing)


def _temporary(w: Writer, depth: int) -> None:
    source, on_heap = w.pick(ROW), w.choose(2)
    with w.block():
        buffer = w.define(ROW, f"memref.{'alloc' if on_heap else 'alloca'}() : {ROW}")
        w.line(f"memref.copy {source}, {buffer} : {ROW} to {ROW}")
        _statements(w, 3, depth)
        if on_heap:
            w.line(f"memref.dealloc {buffer} : {ROW}")


SHARED = "memref<4xi32>"
"""The type of the argument that a mixed program writes."""


def _mixed(write: Callable[[Writer, NamedValue], None]) -> Statement:
    def unless_racing(w: Writer) -> None:
        if not w.in_parallel and any(value.type == SHARED for value in w.scope):
            write(w, w.pick(SHARED))

    return Statement(unless_racing, nests=False)


def _snapshot(w: Writer, buffer: NamedValue) -> None:
    elements = [w.define(SCALAR, f"memref.load {buffer}[%c{at % 3}] : {SHARED}", visible=False) for at in range(4)]
    w.define(SHORT, f"tensor.from_elements {', '.join(map(str, elements))} : {SHORT}")


def _read_through_tensor(w: Writer, buffer: NamedValue) -> None:
    """`restrict` asks for a buffer that no other tensor has."""
    copy = w.define(SHARED, f"memref.alloc() : {SHARED}", visible=False)
    w.line(f"memref.copy {buffer}, {copy} : {SHARED} to {SHARED}")
    tensor = w.define(SHORT, f"bufferization.to_tensor {copy} restrict writable : {SHARED} to {SHORT}", visible=False)
    w.define(SHORT, f"bufferization.alloc_tensor() copy({tensor}) : {SHORT}")
    w.line(f"memref.dealloc {copy} : {SHARED}")


def _materialize(w: Writer, buffer: NamedValue) -> None:
    w.line(f"bufferization.materialize_in_destination {w.pick(SHORT)} in writable {buffer} : ({SHORT}, {SHARED}) -> ()")


def _read_through_buffer(w: Writer, buffer: NamedValue) -> None:
    view = w.define("", f"bufferization.to_buffer {w.pick(SHORT)} read_only : {SHORT} to {_VIEW}", visible=False)
    w.define(SCALAR, f"memref.load {view}[%c{w.choose(3)}] : {_VIEW}")


def _poke(w: Writer, buffer: NamedValue) -> None:
    w.line(f"memref.store {w.pick(SCALAR)}, {buffer}[%c{w.choose(3)}] : {SHARED}")


MIXED_STATEMENTS = [*map(_mixed, [_snapshot, _read_through_tensor, _materialize, _read_through_buffer, _poke])] * 3
