"""The statements of a random program that hold no other statements, simplest first."""

from __future__ import annotations

from pyopt.checking.programs.writer import (
    BOOL,
    INDEX,
    LONG,
    SCALAR,
    SHORT,
    SQUARE,
    TENSORS,
    NamedValue,
    Writer,
    names,
    statement,
    typed,
)

_GENERICS = (
    (SHORT, "(i) -> (3 - i)", SHORT, "(i) -> (i)", '"parallel"'),
    (SHORT, "(i) -> (i)", LONG, "(i) -> (2 * i)", '"parallel"'),
    (SQUARE, "(i, j) -> (j, i)", SQUARE, "(i, j) -> (i, j)", '"parallel", "parallel"'),
    (SQUARE, "(i) -> (0, i)", SQUARE, "(i) -> (i, i)", '"parallel"'),
    (LONG, "(i, j) -> (j)", SHORT, "(i, j) -> (i)", '"parallel", "reduction"'),
)
"""Reversals, broadcasts, reductions, and outputs that are only partly written."""


def _position(w: Writer, type: str) -> str:
    return names(w.picks([INDEX] * (2 if type == SQUARE else 1)))


def _slice(w: Writer) -> str:
    """Picks four of eight elements."""
    offset, stride = w.one_of([("0", 1), ("4", 1), ("2", 1), ("0", 2), ("1", 2), (w.pick(INDEX).name, 1)])
    return f"[{offset}] [4] [{stride}]"


def _structured(w: Writer, op: str, inputs: list[NamedValue], output: NamedValue) -> NamedValue:
    return w.define(output.type, f"linalg.{op} ins({typed(inputs)}) outs({typed([output])}) -> {output.type}")


@statement(weight=4)
def _extract(w: Writer) -> None:
    source = w.pick(w.one_of(TENSORS))
    w.define(SCALAR, f"tensor.extract {source}[{_position(w, source.type)}] : {source.type}")


@statement(weight=4)
def _insert(w: Writer) -> None:
    dest = w.pick(w.one_of(TENSORS))
    w.define(dest.type, f"tensor.insert {w.pick(SCALAR)} into {dest}[{_position(w, dest.type)}] : {dest.type}")


@statement(weight=2)
def _empty(w: Writer) -> None:
    type = w.one_of(TENSORS)
    w.define(type, f"tensor.empty() : {type}", defined=False)


@statement()
def _constant(w: Writer) -> None:
    w.define(SHORT, f"arith.constant dense<{w.one_of(['7', '[2, 3, 5, 7]'])}> : {SHORT}")


@statement(weight=2)
def _fill(w: Writer) -> None:
    _structured(w, "fill", [w.pick(SCALAR)], w.pick(w.one_of(TENSORS), to_overwrite=True))


@statement(weight=4)
def _elementwise(w: Writer) -> None:
    type, (op, arity) = w.one_of(TENSORS), w.one_of([("add", 2), ("sub", 2), ("mul", 2), ("copy", 1)])
    _structured(w, op, w.picks([type] * arity), w.pick(type, to_overwrite=True))


@statement()
def _matmul(w: Writer) -> None:
    _structured(w, "matmul", w.picks([SQUARE] * 2), w.pick(SQUARE))


@statement()
def _transpose(w: Writer) -> None:
    source, dest = w.pick(SQUARE), w.pick(SQUARE, to_overwrite=True)
    w.define(SQUARE, f"linalg.transpose ins({typed([source])}) outs({typed([dest])}) permutation = [1, 0]")


@statement(weight=2)
def _generic(w: Writer) -> None:
    source_type, source_map, dest_type, dest_map, loops = w.one_of(_GENERICS)
    source, dest, other = w.pick(source_type), w.pick(dest_type), w.pick(SHORT)
    x, old, y, total = (w.fresh(SCALAR) for _ in range(4))
    maps = f"indexing_maps = [affine_map<{source_map}>, affine_map<{dest_map}>], iterator_types = [{loops}]"
    body = f"{y} = tensor.extract {other}[{w.pick(INDEX)}] : {SHORT}"
    body += f" {total} = arith.addi {x}, {w.one_of([x, old, y])} : i32 linalg.yield {total} : i32"
    operands = f"ins({typed([source])}) outs({typed([dest])})"
    w.define(dest_type, f"linalg.generic {{{maps}}} {operands} {{ ^bb0({x}: i32, {old}: i32): {body} }} -> {dest_type}")


def _extract_slice(w: Writer, source: NamedValue, part: str) -> NamedValue:
    return w.define(SHORT, f"tensor.extract_slice {source}{part} : {LONG} to {SHORT}", defined=source.defined)


@statement(weight=3)
def _view(w: Writer) -> None:
    _extract_slice(w, w.pick(LONG, to_overwrite=True), _slice(w))


@statement(weight=3)
def _insert_slice(w: Writer) -> None:
    w.define(LONG, f"tensor.insert_slice {w.pick(SHORT)} into {w.pick(LONG)}{_slice(w)} : {SHORT} into {LONG}")


@statement(weight=3, nests=True)
def _update_slice(w: Writer) -> None:
    """Take a slice, do other things, and put it or something else back."""
    whole, part = w.pick(LONG), _slice(w)
    view = _extract_slice(w, whole, part)
    _structured(w, *w.one_of([("fill", [w.pick(SCALAR)]), ("add", [view, view])]), view)
    if w.choose(2):
        w.one_of([_extract, _insert, _elementwise, _view])(w)
    w.define(LONG, f"tensor.insert_slice {w.pick(SHORT)} into {whole}{part} : {SHORT} into {LONG}")


@statement(weight=2)
def _reshape(w: Writer) -> None:
    if w.choose(2):
        w.define(SHORT, f"tensor.collapse_shape {w.pick(SQUARE)} [[0, 1]] : {SQUARE} into {SHORT}")
    else:
        w.define(SQUARE, f"tensor.expand_shape {w.pick(SHORT)} [[0, 1]] output_shape [2, 2] : {SHORT} into {SQUARE}")


@statement()
def _through_dynamic_size(w: Writer) -> None:
    source, dynamic = w.pick(w.one_of([SHORT, LONG])), "tensor<?xi32>"
    cast = w.define(dynamic, f"tensor.cast {source} : {source.type} to {dynamic}")
    updated = _structured(w, "add", [cast, cast], cast) if w.choose(2) else cast
    w.define(source.type, f"tensor.cast {updated} : {dynamic} to {source.type}")


@statement()
def _select(w: Writer) -> None:
    type = w.one_of(TENSORS)
    w.define(type, f"arith.select {w.pick(BOOL)}, {names(w.picks([type] * 2))} : {type}")


@statement()
def _compare(w: Writer) -> None:
    w.define(BOOL, f"arith.cmpi slt, {names(w.picks([SCALAR] * 2))} : i32")


@statement()
def _assemble(w: Writer) -> None:
    first, second = w.picks([SHORT] * 2)
    padding = f"{{ ^bb0({w.fresh(INDEX)}: index): tensor.yield {w.pick(SCALAR)} : i32 }}"
    concat = f"tensor.concat dim(0) {first}, {second} : ({SHORT}, {SHORT}) -> {LONG}"
    w.define(LONG, w.one_of([concat, f"tensor.pad {first} low[1] high[3] {padding} : {SHORT} to {LONG}"]))


@statement()
def _transfer(w: Writer) -> None:
    source, dest = (w.pick(w.one_of([SHORT, LONG])) for _ in range(2))
    read = f"vector.transfer_read {source}[{w.pick(INDEX)}], {w.pick(SCALAR)} : {source.type}, vector<4xi32>"
    lanes = w.define("vector<4xi32>", read)
    w.define(dest.type, f"vector.transfer_write {lanes}, {dest}[{w.pick(INDEX)}] : vector<4xi32>, {dest.type}")
