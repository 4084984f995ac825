"""Statements as a model importer writes them: each op has a new destination, and most results have one user."""

from __future__ import annotations

from pyopt.checking.programs.writer import (
    INDEX,
    LONG,
    SCALAR,
    SHORT,
    SQUARE,
    TENSORS,
    NamedValue,
    Writer,
    bindings,
    declared,
    names,
    statement,
    typed,
    types,
)

_PAIR, _BATCH = "tensor<2xi32>", "tensor<1x2x2xi32>"


def _step(w: Writer, type: str, text: str) -> NamedValue:
    """Defines a value, which now and then a later statement may use too."""
    return w.define(type, text, visible=type in TENSORS and w.choose(4) == 3)


def _anew(w: Writer, op: str, inputs: list[NamedValue], type: str, ending: str = "") -> NamedValue:
    empty = w.define(type, f"tensor.empty() : {type}", visible=False)
    return _step(w, type, f"linalg.{op} ins({typed(inputs)}) outs({typed([empty])}) {ending or f'-> {type}'}")


def _rearranged(w: Writer, source: NamedValue) -> NamedValue:
    """Writes a square that is a transpose, a batch of one transposed, or a row broadcast."""
    if (kind := w.choose(3)) == 0:
        return _anew(w, "transpose", [source], SQUARE, "permutation = [1, 0]")
    if kind == 1:
        row = _step(w, _PAIR, f"tensor.extract_slice {source}[1, 0] [1, 2] [1, 1] : {SQUARE} to {_PAIR}")
        return _anew(w, "broadcast", [row], SQUARE, f"dimensions = [{w.choose(2)}]")
    groups = "[[0, 1], [2]]"
    batch = _step(w, _BATCH, f"tensor.expand_shape {source} {groups} output_shape [1, 2, 2] : {SQUARE} into {_BATCH}")
    turned = _anew(w, "transpose", [batch], _BATCH, "permutation = [0, 2, 1]")
    return _step(w, SQUARE, f"tensor.collapse_shape {turned} {groups} : {_BATCH} into {SQUARE}")


def _derived(w: Writer, value: NamedValue) -> NamedValue:
    """Writes a few ops in a row, each of which reads the last."""
    type = value.type
    for _ in range(1 + w.choose(3)):
        other = _anew(w, "fill", [w.pick(SCALAR)], type) if w.choose(4) == 3 else w.pick(type)
        if type == SQUARE and w.choose(2):
            value = _rearranged(w, value)
        if type == SQUARE and w.choose(3) == 2:
            start = _anew(w, "fill", [w.pick(SCALAR)], type)
            value = _step(w, type, f"linalg.matmul ins({typed([other, value])}) outs({typed([start])}) -> {type}")
        else:
            value = _anew(w, w.one_of(["add", "sub", "mul"]), [other, value], type)
    return value


@statement(weight=3)
def _layers(w: Writer) -> None:
    w.scope.append(_derived(w, w.pick(w.one_of(TENSORS))))


@statement(weight=2)
def _pieces(w: Writer) -> None:
    first = _derived(w, w.pick(SHORT))
    if (kind := w.choose(3)) == 0:
        pieces = [first, _derived(w, w.one_of([first, w.pick(SHORT)]))][:: w.one_of([1, -1])]
        w.define(LONG, f"tensor.concat dim(0) {names(pieces)} : ({types(pieces)}) -> {LONG}")
    elif kind == 1:
        border = f"{{ ^bb0({w.fresh(INDEX)}: index): tensor.yield {w.pick(SCALAR)} : i32 }}"
        w.define(LONG, f"tensor.pad {first} low[3] high[1] {border} : {SHORT} to {LONG}")
    else:
        dest, offset = w.pick(LONG), w.pick(INDEX)
        w.define(LONG, f"tensor.insert_slice {first} into {dest}[{offset}] [4] [2] : {SHORT} into {LONG}")


@statement(weight=2, nests=True)
def _recurrence(w: Writer) -> None:
    """Writes a loop of three iterations, each of which makes a new state from the last two."""
    type, variable = w.one_of(TENSORS), w.fresh(INDEX)
    carried, before, results = ([w.fresh(type), w.fresh(type)] for _ in range(3))
    inits, end = w.picks([type] * 2), w.define(INDEX, "arith.constant 3 : index", visible=False)
    is_while = w.choose(2)
    bound = bindings(before if is_while else carried, inits)
    if is_while:
        tested, last, again = w.fresh(INDEX), w.fresh(INDEX), w.fresh("i1")
        signature = f"({types([*before, tested])})"
        w.line(f"{names([*results, last])} = scf.while ({bound}, {tested} = %c0) : {signature} -> {signature} {{")
        w.line(f"  {again} = arith.cmpi ult, {tested}, {end} : index")
        w.line(f"  scf.condition({again}) {typed([*before, tested])}")
        w.line(f"}} do {{ ^bb0({declared([*carried, variable])}):")
    else:
        bounds = f"{variable} = %c0 to {end} step %c1"
        w.line(f"{names(results)} = scf.for {bounds} iter_args({bound}) -> ({types(results)}) {{")
    with w.region(carried):
        older = w.one_of([carried[1], carried[0]]) if w.choose(2) else _derived(w, carried[0])
        yielded = [older, _derived(w, carried[1])]
        if is_while:
            yielded.append(w.define(INDEX, f"arith.addi {variable}, %c1 : index", visible=False))
        w.line(f"scf.yield {typed(yielded)}")
    w.line("}")
    w.scope += results


@statement()
def _shared_start(w: Writer) -> None:
    """Writes two products that accumulate onto one fill, and an elementwise op in which both may die."""
    start = _anew(w, "fill", [w.pick(SCALAR)], SQUARE)
    ending = f"outs({typed([start])}) -> {SQUARE}"
    products = [_step(w, SQUARE, f"linalg.matmul ins({typed(w.picks([SQUARE] * 2))}) {ending}") for _ in range(2)]
    w.scope.append(_anew(w, "sub", products, SQUARE))
