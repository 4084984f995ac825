"""Random networks on floats: products, windows, reductions and elementwise ops, of ragged sizes.

Every element is a whole number that even an f16 holds exactly, so no order of summation and no fused multiply-add can
change it. Only the last op may round, and nothing amplifies its error.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

from pyopt.checking.programs.writer import INDEX, NamedValue, ProgramText, Writer, declared, names, typed, types

_EXACT = 2048
_SMALL = 3
"""The largest magnitude of a new or a tamed element."""
_USUAL_SIZES = (4, 8, 16, 1)

_Shape = Sequence[int]
_Loops = Sequence[int]


class _Tensor(NamedTuple):
    value: NamedValue
    shape: _Shape
    bound: int
    """On the magnitude of its elements."""


class _Network:
    """Writes the body of a function, and makes up its arguments on the way."""

    def __init__(self, program: ProgramText) -> None:
        self.w = Writer(program)
        self.element = self.w.one_of(["f32", "f32", "f32", "f64", "f16"])
        self.most_work = 40 * program.size**2
        """Roughly, the iterations of one op."""
        self.arguments: list[NamedValue] = []
        self.tensors: list[_Tensor] = []

    def extent(self, *others: int) -> int:
        """Picks the size of a loop that runs within `others`."""
        most = max(1, min(self.most_work // prod(others), 6 * self.w.program.size, _EXACT // _SMALL**3))
        return min(most, self.w.one_of(_USUAL_SIZES)) if self.w.choose(3) == 2 else 1 + self.w.choose(most)

    def type(self, shape: Sequence[int | str], element: str | None = None) -> str:
        return f"tensor<{''.join(f'{size}x' for size in shape)}{element or self.element}>"

    def define(self, shape: _Shape, bound: int, text: str) -> _Tensor:
        """Defines a tensor. `text` ends where the type of the result goes."""
        return _Tensor(self.w.define(self.type(shape), f"{text} {self.type(shape)}"), shape, bound)

    def number(self, number: int) -> NamedValue:
        return self.w.define(self.element, f"arith.constant {number}.0 : {self.element}")

    def empty(self, shape: _Shape) -> _Tensor:
        return self.define(shape, 0, "tensor.empty() :")

    def structured(self, op: str, inputs: Sequence[NamedValue], output: _Tensor, bound: int, body: str = "") -> _Tensor:
        text = f"linalg.{op} ins({typed(inputs)}) outs({typed([output.value])}) {body}->"
        return self.define(output.shape, bound, text)

    def generic(self, ins: list[NamedValue], maps: list[_Loops], output: _Tensor, bound: int, *lines: str) -> _Tensor:
        """Writes a `linalg.generic`.

        `maps` lists the loops of each operand. `lines` compute `%y` from `%x0`, `%x1`, ... and `%old`.
        """
        loops = sorted({loop for map in maps for loop in map})
        written = [f"affine_map<({_loops(loops)}) -> ({_loops(map)})>" for map in maps]
        kinds = ['"parallel"' if loop in maps[-1] else '"reduction"' for loop in loops]
        op = f"generic {{indexing_maps = [{', '.join(written)}], iterator_types = [{', '.join(kinds)}]}}"
        scalars = [f"%x{n}: {value.type[:-1].rpartition('x')[2]}" for n, value in enumerate(ins)]
        body = f"{{ ^bb0({', '.join(scalars)}, %old: FLOAT): {' '.join(lines)} linalg.yield %y : FLOAT }} "
        return self.structured(op, ins, output, bound, body.replace("FLOAT", self.element))

    def mapped(self, source: NamedValue, shape: _Shape, bound: int, *lines: str) -> _Tensor:
        return self.generic([source], [range(len(shape))] * 2, self.empty(shape), bound, *lines)

    def _remainders(self, source: NamedValue, shape: _Shape, whole: str, *lines: str) -> _Tensor:
        remainder = f"%m = arith.constant {_SMALL + 1} : i32 %r = arith.remsi {whole}, %m : i32"
        return self.mapped(source, shape, _SMALL, *lines, remainder, "%y = arith.sitofp %r : i32 to FLOAT")

    def new(self, shape: _Shape) -> _Tensor:
        """Makes a tensor from a new argument, or else a constant."""
        if self.w.choose(3) == 2:
            step = 1 + self.w.choose(10)
            elements = [f"{n * step % 11 % (2 * _SMALL + 1) - _SMALL}.0" for n in range(prod(shape))]
            for size in reversed(shape):
                elements = [f"[{', '.join(elements[n : n + size])}]" for n in range(0, len(elements), size)]
            return self.define(shape, _SMALL, f"arith.constant dense<{elements[0]}> :")
        self.arguments.append(self.w.fresh(self.type(shape, "i32")))
        return self._remainders(self.arguments[-1], shape, "%x0")

    def tamed(self, x: _Tensor, most: int) -> _Tensor:
        if x.bound <= most:
            return x
        return self._remainders(x.value, x.shape, "%i", "%i = arith.fptosi %x0 : FLOAT to i32")

    def operand(self, shape: _Shape, most: int) -> _Tensor:
        """Picks an earlier tensor of that shape, or a new one."""
        known = [x for x in self.tensors if list(x.shape) == list(shape)]
        return self.tamed(self.w.one_of(known), most) if known and self.w.choose(4) else self.new(shape)

    def start(self, shape: _Shape) -> _Tensor:
        """Picks what a reduction accumulates onto."""
        if self.w.choose(4) == 3:
            return self.operand(shape, _EXACT // 2)
        return self.structured("fill", [self.number(self.w.one_of([0, 0, 1]))], self.empty(shape), 1)

    def shuffled(self, items: Sequence[int]) -> list[int]:
        """Shuffles the items one time in three."""
        rest = list(items)
        return [rest.pop(self.w.choose(len(rest))) for _ in items] if self.w.choose(3) == 2 else rest


def _loops(loops: Sequence[int]) -> str:
    return ", ".join(f"d{loop}" for loop in loops)


def _sizes(shape: _Shape, loops: Sequence[int]) -> list[int]:
    return [shape[loop] for loop in loops]


def _unary(n: _Network, x: _Tensor) -> _Tensor:
    relu = "%z = arith.constant 0.0 : FLOAT %c = arith.cmpf ugt, %x0, %z : FLOAT %y = arith.select %c, %x0, %z : FLOAT"
    return n.mapped(x.value, x.shape, x.bound, n.w.one_of(["%y = arith.negf %x0 : FLOAT", relu]))


def _binary(n: _Network, x: _Tensor) -> _Tensor:
    """Writes an elementwise op, whose second operand may be transposed or broadcast."""
    op, loops = n.w.one_of(["addf", "subf", "mulf", "maximumf", "minnumf"]), range(len(x.shape))
    others = n.shuffled(loops)
    if len(others) > 1 and n.w.choose(2):
        others.pop(n.w.choose(len(others)))
    x = n.tamed(x, _EXACT // _SMALL)
    y = n.operand(_sizes(x.shape, others), _EXACT // x.bound if op == "mulf" else _EXACT - x.bound)
    output = x if n.w.choose(4) == 3 else n.empty(x.shape)
    bound = x.bound * y.bound if op == "mulf" else x.bound + y.bound
    return n.generic([x.value, y.value], [loops, others, loops], output, bound, f"%y = arith.{op} %x0, %x1 : FLOAT")


def _reduced(n: _Network, x: _Tensor, kept: Sequence[int]) -> _Tensor:
    op, shape = n.w.one_of(["addf", "maximumf"]), _sizes(x.shape, kept)
    terms = prod(x.shape) // prod(shape)
    if terms * _SMALL > _EXACT // 4:
        op, terms = "maximumf", 1
    x, start = n.tamed(x, _EXACT // 4 // terms), n.start(shape)
    maps = [range(len(x.shape)), kept]
    return n.generic([x.value], maps, start, start.bound + terms * x.bound, f"%y = arith.{op} %x0, %old : FLOAT")


def _reduction(n: _Network, x: _Tensor) -> _Tensor:
    """Alone, or taken from its source as a layer norm takes the mean."""
    loops = range(len(x.shape))
    if len(loops) == 1:
        return _unary(n, x)
    x, kept = n.tamed(x, _EXACT // 4), n.shuffled(loops)[: 1 + n.w.choose(len(loops) - 1)]
    total = _reduced(n, x, kept)
    if n.w.choose(2):
        return total
    inputs, line = [x.value, total.value], "%y = arith.subf %x0, %x1 : FLOAT"
    return n.generic(inputs, [loops, kept, loops], n.empty(x.shape), x.bound + total.bound, line)


def _product(n: _Network, x: _Tensor) -> _Tensor:
    """Sums over one dimension of `x`. A dimension of both factors and the result makes a batch."""
    loops, column = list(range(len(x.shape))), len(x.shape)
    *rows, depth = n.shuffled(loops)
    sizes, batch = [*x.shape, n.extent(*x.shape)], rows[: n.w.choose(2)] if len(rows) > 1 else []
    if sizes[depth] * _SMALL**2 > _EXACT // 2:
        return _reduction(n, x)
    right, result = n.shuffled([*batch, depth, column]), n.shuffled([*rows, column])
    x = n.tamed(x, _EXACT // 2 // _SMALL // sizes[depth])
    y, start = n.operand(_sizes(sizes, right), _SMALL), n.start(_sizes(sizes, result))
    inputs, bound = [x.value, y.value], start.bound + sizes[depth] * x.bound * y.bound
    if (right, result) == ([1, 2], [0, 2]):
        return _matmul(n, inputs, start, bound)
    lines = ["%p = arith.mulf %x0, %x1 : FLOAT", "%y = arith.addf %old, %p : FLOAT"]
    return n.generic(inputs, [loops, right, result], start, bound, *lines)


def _matmul(n: _Network, inputs: Sequence[NamedValue], start: _Tensor, bound: int) -> _Tensor:
    """Writes a `linalg.matmul`, now and then with dynamic sizes."""
    if n.w.choose(4) < 3:
        return n.structured("matmul", inputs, start, bound)
    type = n.type("??")
    *inputs, output = (n.w.define(type, f"tensor.cast {typed([value])} to {type}") for value in (*inputs, start.value))
    product = n.w.define(type, f"linalg.matmul ins({typed(inputs)}) outs({typed([output])}) -> {type}")
    return n.define(start.shape, bound, f"tensor.cast {typed([product])} to")


def _windows(n: _Network, x: _Tensor) -> _Tensor:
    """Writes a convolution or a pooling of a matrix, taken as the channels of a line."""
    if len(x.shape) != 2:
        return _rearranged(n, x)
    is_pooling, channels_last = n.w.choose(3) == 2, n.w.choose(2)
    channels, width = x.shape[:: -1 if channels_last else 1]
    window, stride, dilation = 1 + n.w.choose(3), 1 + n.w.choose(2), 1 + n.w.choose(2)
    places, terms = (width - dilation * (window - 1) - 1) // stride + 1, channels * window
    if places < 1 or terms * _SMALL**2 > _EXACT // 2:
        return _unary(n, x)
    filters = channels if is_pooling else n.extent(places, terms)
    x = _reshaped(n, n.tamed(x, _EXACT // 2 // _SMALL // terms), [1, *x.shape])
    start = n.start([1, places, filters] if channels_last else [1, filters, places])
    if is_pooling:
        op, filter = f"pooling_{'nwc' if channels_last else 'ncw'}_{n.w.one_of(['sum', 'max'])}", n.empty([window])
    else:
        op = "conv_1d_nwc_wcf" if channels_last else "conv_1d_ncw_fcw"
        filter = n.new([filters, channels, window][:: -1 if channels_last else 1])
    op += f" {{strides = dense<{stride}> : tensor<1xi64>, dilations = dense<{dilation}> : tensor<1xi64>}}"
    result = n.structured(op, [x.value, filter.value], start, start.bound + terms * x.bound * _SMALL)
    return _reshaped(n, result, start.shape[1:])


def _reshaped(n: _Network, x: _Tensor, shape: _Shape) -> _Tensor:
    """Splits the first dimension in two, or merges the first two."""
    groups = [[0, 1], *([dim] for dim in range(2, max(len(shape), len(x.shape))))]
    op, sizes = ("expand", f"output_shape {list(shape)}") if len(shape) > len(x.shape) else ("collapse", "")
    return n.define(shape, x.bound, f"tensor.{op}_shape {x.value} {groups} {sizes} : {x.value.type} into")


def _rearranged(n: _Network, x: _Tensor) -> _Tensor:
    loops, (first, *rest) = range(len(x.shape)), x.shape
    if n.w.choose(2) and rest:
        order = n.shuffled(loops[::-1])
        output = n.empty(_sizes(x.shape, order))
        return n.generic([x.value], [loops, order], output, x.bound, "%y = math.absf %x0 : FLOAT")
    if len(rest) > 1:
        return _reshaped(n, x, [first * rest[0], *rest[1:]])
    factor = n.w.one_of([factor for factor in (2, 3, 1) if first % factor == 0])
    return _reshaped(n, x, [factor, first // factor, *rest])


def _resized(n: _Network, x: _Tensor) -> _Tensor:
    """Writes a slice, a border, or a concatenation."""
    dim, kind = n.w.choose(len(x.shape)), n.w.choose(3)
    size, source = x.shape[dim], x.value

    def along(value: int, others: _Shape) -> list[int]:
        return [value if other == dim else others[other] for other in range(len(x.shape))]

    zeros, ones = [0] * len(x.shape), [1] * len(x.shape)
    if kind == 0 or prod(x.shape) > n.most_work // 4:
        offset, stride = n.w.choose(min(size, 3)), 1 + n.w.choose(3)
        shape = along(len(range(offset, size, stride)), x.shape)
        part = f"{along(offset, zeros)} {shape} {along(stride, ones)}"
        return n.define(shape, x.bound, f"tensor.extract_slice {source}{part} : {source.type} to")
    if kind == 1:
        border = f"{{ ^bb0({declared(n.w.fresh(INDEX) for _ in x.shape)}): tensor.yield {typed([n.number(1)])} }}"
        text = f"tensor.pad {source} low{along(1, zeros)} high{along(2, zeros)} {border} : {source.type} to"
        return n.define(along(size + 3, x.shape), x.bound, text)
    other = n.operand(x.shape, _EXACT)
    text = f"tensor.concat dim({dim}) {names([source, other.value])} : ({types([source, other.value])}) ->"
    return n.define(along(2 * size, x.shape), max(x.bound, other.bound), text)


def _activation(n: _Network, x: _Tensor) -> _Tensor:
    """Writes the one op that rounds."""
    x, op = n.tamed(x, 8), n.w.one_of(["tanh", "exp", "erf", "softmax"])
    if op == "softmax":
        return n.structured(f"softmax dimension({n.w.choose(len(x.shape))})", [x.value], n.empty(x.shape), 1)
    return n.mapped(x.value, x.shape, _EXACT, f"%y = math.{op} %x0 : FLOAT")


_LAYERS: Sequence[Callable[[_Network, _Tensor], _Tensor]] = (
    *(_unary, _binary, _binary, _reduction, _reduction),
    *(_rearranged, _resized, _product, _product, _product, _windows),
)


def network(program: ProgramText) -> str:
    n = _Network(program)
    with n.w.region():
        rows = n.extent(4, 8)
        n.tensors.append(n.new([rows, n.extent(rows, 8)]))
        for _ in range(1 + n.w.choose(program.size)):
            n.tensors.append(n.w.one_of(_LAYERS)(n, n.tensors[-1] if n.w.choose(4) < 3 else n.w.one_of(n.tensors)))
        results = [_activation(n, n.tensors[-1]) if n.w.choose(3) == 2 else n.tensors[-1]]
        results += [n.w.one_of(n.tensors) for _ in range(n.w.choose(3))]
        values = [result.value for result in results]
        n.w.line(f"return {typed(values)}")
    return f"func.func @main({declared(n.arguments)}) -> ({types(values)}) {{\n{n.w.text}}}\n"
