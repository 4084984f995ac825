"""The loops, branches, calls and functions of a random program."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.checking.programs.writer import (
    BOOL,
    INDEX,
    LONG,
    SCALAR,
    SHORT,
    TENSORS,
    Callee,
    NamedValue,
    ProgramText,
    Writer,
    bindings,
    declared,
    names,
    statement,
    typed,
    types,
)

_BODY_SIZE = 4
_MOST_HELPERS = 2


def function(program: ProgramText, name: str, size: int, others: Sequence[str] = ()) -> None:
    """`others` are the types of further arguments."""
    w = Writer(program)
    inputs, results = [*others, *TENSORS, w.one_of(TENSORS), SCALAR, BOOL], [SCALAR, *w.tensor_types(3)]
    arguments = [w.fresh(type) for type in inputs]
    visibility = "" if name == "main" else "private "
    w.line(f"func.func {visibility}@{name}({declared(arguments)}) -> ({', '.join(results)}) {{")
    with w.region([*arguments, NamedValue("%c0", INDEX), NamedValue("%c1", INDEX)], may_branch=True):
        for number in range(3):
            w.line(f"%c{number} = arith.constant {number} : index")
        w.define(INDEX, f"arith.index_castui {arguments[-1]} : i1 to index")
        w.statements(size)
        w.line(f"return {typed(w.passed_on(results))}")
    w.line("}")
    program.texts.append(w.text)
    program.callees.append(Callee(name, inputs, results))


def _carried(w: Writer) -> list[str]:
    return [SCALAR, *w.tensor_types(3)]


def _trip_count(w: Writer) -> str:
    """Picks a trip count of at most two, so that the induction variable is a valid index."""
    return w.one_of(["%c2", w.pick(INDEX).name])


def _body(w: Writer, terminator: str, yielded: list[str], arguments: list[NamedValue] | None = None) -> None:
    with w.region(arguments or ()):
        w.statements(_BODY_SIZE)
        w.line(f"{terminator} {typed(w.passed_on(yielded))}")


@statement(weight=2, nests=True)
def _if(w: Writer) -> None:
    yielded = _carried(w)
    results = [w.fresh(type) for type in yielded]
    w.line(f"{names(results)} = scf.if {w.pick(BOOL)} -> ({types(results)}) {{")
    _body(w, "scf.yield", yielded)
    w.line("} else {")
    _body(w, "scf.yield", yielded)
    w.line("}")
    w.scope += results


@statement(weight=3, nests=True)
def _for(w: Writer) -> None:
    carried, variable = _carried(w), w.fresh(INDEX)
    arguments, results = ([w.fresh(type) for type in carried] for _ in range(2))
    dialect, bounds = w.one_of([("scf", f"%c0 to {_trip_count(w)} step %c1"), ("affine", "0 to 2")])
    inits = bindings(arguments, w.picks(carried))
    w.line(f"{names(results)} = {dialect}.for {variable} = {bounds} iter_args({inits}) -> ({types(results)}) {{")
    _body(w, f"{dialect}.yield", carried, [variable, *arguments])
    w.line("}")
    w.scope += results


@statement(nests=True)
def _while(w: Writer) -> None:
    entering = _carried(w)
    leaving = entering if w.choose(3) else _carried(w)
    before, after, results = ([w.fresh(type) for type in (INDEX, *listed)] for listed in (entering, leaving, leaving))
    inits = bindings(before, [NamedValue("%c0", INDEX), *w.picks(entering)])
    w.line(f"{names(results)} = scf.while ({inits}) : ({types(before)}) -> ({types(results)}) {{")
    with w.region(before[1:]):
        w.statements(2)
        again = w.define(BOOL, f"arith.cmpi ult, {before[0]}, {_trip_count(w)} : index")
        w.line(f"scf.condition({again}) {typed([before[0], *w.passed_on(leaving)])}")
    w.line(f"}} do {{ ^bb0({declared(after)}):")
    with w.region(after):
        w.statements(_BODY_SIZE)
        following = w.define(INDEX, f"arith.addi {after[0]}, %c1 : index", visible=False)
        w.line(f"scf.yield {typed([following, *w.passed_on(entering)])}")
    w.line("}")
    w.scope += results[1:]


@statement(nests=True)
def _forall(w: Writer) -> None:
    """Writes a parallel loop, of which each iteration owns one half of the shared output."""
    thread, shared, result = w.fresh(INDEX), w.fresh(LONG), w.fresh(LONG)
    w.line(f"{result} = scf.forall ({thread}) in (2) shared_outs({shared} = {w.pick(LONG)}) -> ({LONG}) {{")
    with w.region([thread], parallel=True):
        offset = w.define(INDEX, f"affine.apply affine_map<(i) -> (4 * i)>({thread})", visible=False)
        w.define(SHORT, f"tensor.extract_slice {shared}[{offset}] [4] [1] : {LONG} to {SHORT}")
        w.statements(_BODY_SIZE)
        insertion = f"{w.pick(SHORT)} into {shared}[{offset}] [4] [1] : {SHORT} into {LONG}"
        w.line(f"scf.forall.in_parallel {{ tensor.parallel_insert_slice {insertion} }}")
    w.line("}")
    w.scope.append(result)


@statement(weight=3, nests=True)
def _call(w: Writer) -> None:
    """Writes a call. A helper is written at its first call, so that it goes when a shrinker removes that."""
    program = w.program
    if program.helpers_begun < _MOST_HELPERS and (not program.callees or w.choose(2)):
        program.helpers_begun += 1
        function(program, f"helper{program.helpers_begun}", (program.size + 1) // 2)
    if program.callees:
        callee = w.one_of(program.callees)
        arguments, results = w.picks(callee.inputs), [w.fresh(type) for type in callee.results]
        signature = f"({types(arguments)}) -> ({types(results)})"
        w.touch(arguments)
        w.line(f"{names(results)} = func.call @{callee.name}({names(arguments)}) : {signature}")
        w.scope += results


@statement(weight=2, nests=True)
def _branches(w: Writer) -> None:
    """Writes blocks and branches, within `scf.execute_region` where the current region may have only one block."""
    shape = w.one_of([_diamond, _cycle])
    if w.may_branch:
        shape(w)
        return
    results = [w.fresh(type) for type in _carried(w)]
    w.line(f"{names(results)} = scf.execute_region -> ({types(results)}) {{")
    with w.region():
        shape(w)
        w.line(f"scf.yield {typed(w.passed_on(result.type for result in results))}")
    w.line("}")
    w.scope += results


def _diamond(w: Writer) -> None:
    entering, leaving = _carried(w), _carried(w)
    arms, join = [w.label(), w.label()], w.label()
    w.line(f"cf.cond_br {w.pick(BOOL)}, " + ", ".join(f"{arm}({typed(w.picks(entering))})" for arm in arms))
    for arm in arms:
        arguments = [w.fresh(type) for type in entering]
        w.line(f"{arm}({declared(arguments)}):")
        with w.region(arguments):
            w.statements(_BODY_SIZE)
            w.line(f"cf.br {join}({typed(w.passed_on(leaving))})")
    merged = [w.fresh(type) for type in leaving]
    w.line(f"{join}({declared(merged)}):")
    w.scope += merged


def _cycle(w: Writer) -> None:
    carried, (head, body, end) = _carried(w), (w.label() for _ in range(3))
    variable, *arguments = (w.fresh(type) for type in (INDEX, *carried))
    w.line(f"cf.br {head}({typed([NamedValue('%c0', INDEX), *w.picks(carried)])})")
    w.line(f"{head}({declared([variable, *arguments])}):")
    w.scope += arguments
    again = w.define(BOOL, f"arith.cmpi ult, {variable}, {_trip_count(w)} : index")
    w.line(f"cf.cond_br {again}, {body}, {end}")
    w.line(f"{body}:")
    with w.region([variable]):
        w.statements(_BODY_SIZE)
        following = w.define(INDEX, f"arith.addi {variable}, %c1 : index", visible=False)
        w.line(f"cf.br {head}({typed([following, *w.passed_on(carried)])})")
    w.line(f"{end}:")
