"""Random arithmetic on scalars, with constants at the edges of their types. Some arguments may make it fault."""

from __future__ import annotations

from collections.abc import Callable

from pyopt.checking.programs.writer import NamedValue, ProgramText, Writer, declared, typed, types

_WIDTHS = {"i1": 1, "i8": 8, "i32": 32, "i64": 64, "index": 64}
_FLOATS = {
    "f32": ("0x7F800000", "0xFF800000", "0x7FC00000"),
    "f64": ("0x7FF0000000000000", "0xFFF0000000000000", "0x7FF8000000000000"),
}
_INTEGER_OPS = ["addi", "subi", "muli", "andi", "ori", "xori", "maxsi", "minsi", "maxui", "minui", "addi", "subi"]
_PARTIAL_OPS = ["divsi", "divui", "remsi", "remui", "ceildivsi", "ceildivui", "floordivsi", "shli", "shrsi", "shrui"]
_FLOAT_OPS = ["addf", "subf", "mulf", "divf", "maximumf", "minimumf", "maxnumf", "minnumf", "remf"]
_FLOAT_FUNCTIONS = [
    "arith.negf",
    "math.absf",
    "math.ceil",
    "math.floor",
    "math.trunc",
    "math.round",
    "math.roundeven",
    "math.sqrt",
    "math.exp",
    "math.log",
    "math.tanh",
]
_PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
_FLOAT_PREDICATES = ["oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ueq", "ugt", "uge", "ult", "ule", "une", "uno"]


def scalar_function(program: ProgramText) -> str:
    w = Writer(program)
    integers = list(
        dict.fromkeys(["i1", w.one_of(["i32", "i8", "i64", "index"]), w.one_of(["i32", "i8", "i64", "index"])])
    )
    floats = [["f32"], [], ["f64"], ["f32", "f64"]][w.choose(4)]
    arguments = [w.fresh(type) for type in [*integers, integers[-1], *floats, *floats[:1]]]
    with w.region(arguments):
        for _ in range(2 + w.choose(2 * program.size)):
            if floats and w.choose(2):
                w.one_of(_FLOAT_STATEMENTS)(w, w.one_of(floats), w.one_of(integers[1:]))
            else:
                w.one_of(_INTEGER_STATEMENTS)(w, w.one_of(integers[1:] * 3 + integers), w.one_of(integers))
        results = w.unused()[-4:] or [w.scope[-1]]
        w.line(f"return {typed(results)}")
    return f"func.func @main({declared(arguments)}) -> ({types(results)}) {{\n{w.text}}}\n"


def _operand(w: Writer, type: str) -> NamedValue:
    return w.pick(type) if w.choose(3) else _constant(w, type)


def _constant(w: Writer, type: str) -> NamedValue:
    if type == "i1":
        return w.define(type, f"arith.constant {w.one_of(['true', 'false'])}", visible=False)
    if type in _FLOATS:
        number = w.one_of(
            ["0.0", "-0.0", "1.0", "-1.0", "2.0", "0.5", "3.0", "-2.5", "1.0e-40", "1.0e30", *_FLOATS[type]]
        )
    else:
        sign = 1 << _WIDTHS[type] - 1
        number = str(w.one_of([0, 1, -1, 2, 3, 4, 7, -2, -8, _WIDTHS[type] - 1, sign - 1, -sign, sign >> 1]))
    return w.define(type, f"arith.constant {number} : {type}", visible=False)


def _integer(w: Writer, type: str, _: str) -> None:
    name = w.one_of(_INTEGER_OPS)
    flags = w.one_of(["", "", "", "", " overflow<nsw>", " overflow<nuw>"]) if name in ("addi", "subi", "muli") else ""
    w.define(type, f"arith.{name} {_operand(w, type)}, {_operand(w, type)}{flags} : {type}")


def _partial(w: Writer, type: str, _: str) -> None:
    """The second operand is most often one for which the op is defined."""
    name, first = w.one_of(_PARTIAL_OPS), w.pick(type)
    if type == "i1" or not w.choose(4):
        second = w.pick(type)
    else:
        number = w.one_of([1, 2, 3, 4, 7, *([0, _WIDTHS[type] - 1] if name.startswith("sh") else [-1, -2, -4, 100])])
        second = w.define(type, f"arith.constant {number} : {type}", visible=False)
    w.define(type, f"arith.{name} {first}, {second} : {type}")


def _compare(w: Writer, type: str, _: str) -> None:
    name, predicates = ("cmpf", _FLOAT_PREDICATES) if type in _FLOATS else ("cmpi", _PREDICATES)
    w.define("i1", f"arith.{name} {w.one_of(predicates)}, {_operand(w, type)}, {_operand(w, type)} : {type}")


def _select(w: Writer, type: str, _: str) -> None:
    condition, a, b = w.pick("i1"), _operand(w, type), _operand(w, type)
    branches = f"scf.if {condition} -> {type} {{ scf.yield {a} : {type} }} else {{ scf.yield {b} : {type} }}"
    w.define(type, f"arith.select {condition}, {a}, {b} : {type}" if w.choose(3) else branches)


def _resize(w: Writer, old: str, new: str) -> None:
    if "index" in (old, new):
        name = w.one_of(["index_cast", "index_castui"])
    else:
        name = "trunci" if _WIDTHS[new] < _WIDTHS[old] else w.one_of(["extsi", "extui"])
    if old != new:
        w.define(new, f"arith.{name} {w.pick(old)} : {old} to {new}")


def _bits(w: Writer, type: str, _: str) -> None:
    if type == "index":
        expression = w.one_of(
            ["a floordiv 4", "a ceildiv 3", "a mod 8", "a + b", "a * 3 - b", "a mod 6 mod 3", "(a floordiv 2) * 2"]
        )
        w.define(type, f"affine.apply affine_map<(a, b) -> ({expression})>({w.pick(type)}, {w.pick(type)})")
    elif w.choose(2):
        w.define(type, f"math.{w.one_of(['absi', 'ctlz', 'cttz', 'ctpop'])} {w.pick(type)} : {type}")
    else:
        low, high, name = w.fresh(type), w.fresh(type), w.one_of(["mulsi", "mului"])
        w.line(f"{low}, {high} = arith.{name}_extended {w.pick(type)}, {_operand(w, type)} : {type}")
        w.scope += [low, high]


def _float(w: Writer, type: str, _: str) -> None:
    w.define(type, f"arith.{w.one_of(_FLOAT_OPS)} {_operand(w, type)}, {_operand(w, type)} : {type}")


def _function(w: Writer, type: str, _: str) -> None:
    w.define(type, f"{w.one_of(_FLOAT_FUNCTIONS)} {_operand(w, type)} : {type}")


def _convert(w: Writer, type: str, integer: str) -> None:
    if integer != "index" and w.choose(3):
        w.define(type, f"arith.{w.one_of(['sitofp', 'uitofp'])} {_operand(w, integer)} : {integer} to {type}")
    elif integer != "index" and w.choose(2):
        w.define(integer, f"arith.{w.one_of(['fptosi', 'fptoui'])} {_operand(w, type)} : {type} to {integer}")
    else:
        narrow = w.define(
            "", f"arith.truncf {w.pick(type)} : {type} to {(other := w.one_of(['f16', 'bf16']))}", visible=False
        )
        w.define(type, f"arith.extf {narrow} : {other} to {type}")


_Statement = Callable[[Writer, str, str], None]
_INTEGER_STATEMENTS: list[_Statement] = [
    _integer,
    _integer,
    _integer,
    _partial,
    _partial,
    _compare,
    _select,
    _resize,
    _bits,
]
_FLOAT_STATEMENTS: list[_Statement] = [_float, _float, _function, _compare, _select, _convert]
