"""The helpers that `mlir-runner` links: printing, clocks and `memrefCopy`.

One that takes a memref has three forms: before lowering; after it, with a rank and a pointer; and behind the prefix
`_mlir_ciface_`, with one pointer.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from pyopt import ir
from pyopt.interpreter.descriptors import Descriptor, unranked_at
from pyopt.interpreter.library.routines import buffer_kind, provides
from pyopt.interpreter.memrefs import MemRef, dense_strides
from pyopt.interpreter.numbers import dtype_of, from_bits
from pyopt.interpreter.printing import PUNCTUATION, contents_text, layout_text, number_text
from pyopt.interpreter.values import Shaped, defined

if TYPE_CHECKING:
    from pyopt.interpreter.machine import Machine

_Printer: TypeAlias = Callable[["Machine", ir.Op, MemRef | Shaped], None]

_ELEMENTS: dict[str, ir.Type] = {
    "I8": ir.I8, "I16": ir.I16, "I32": ir.I32, "I64": ir.I64, "Ind": ir.INDEX, "F16": ir.F16, "BF16": ir.BF16,
    "F32": ir.F32, "F64": ir.F64, "C32": ir.ComplexType(ir.F32), "C64": ir.ComplexType(ir.F64),
}  # fmt: skip
_MAX_PRINTED_RANK = 4


def _prints(name: str, takes: str, text: Callable[..., str]) -> None:
    provides(name, takes)(lambda machine, _, *arguments: machine.output.write(text(*arguments)))


def _half_text(type: ir.Type, bits: int) -> str:
    return number_text(from_bits(np.array([bits % (1 << 16)]), type).item())


_prints("printI64", "word", lambda number: number_text(int(number)))
_prints("printU64", "word", lambda number: number_text(number % (1 << 64)))
for _suffix in "F16", "BF16", "F32", "F64":
    _prints(f"print{_suffix}", str(_ELEMENTS[_suffix]), lambda number: number_text(float(number)))
for _suffix in "F16", "BF16":
    _prints(f"print{_suffix}", "word", partial(_half_text, _ELEMENTS[_suffix]))
for _mark in "newline", "comma", "open", "close":
    _prints(f"print{_mark.title()}", "", partial(PUNCTUATION.__getitem__, _mark))


@provides("printFlops", "f64")
def _print_flops(_: Machine, call: ir.Op, flops: float) -> None:
    """Upstream writes this to standard error, so it is no part of the program's output."""
    ir.emit(ir.Error(f"{flops / 1e9:f} GFLOPS", call.location).diagnostic._replace(severity="remark"))


provides("rtclock", "", "f64")(lambda *_: time.time())
provides("nanoTime", "", "word")(lambda *_: time.time_ns())
provides("_mlir_ciface_nanoTime", "", "word")(lambda *_: time.time_ns())


@provides("memrefCopy", "word word word")
def _memref_copy(machine: Machine, call: ir.Op, size: int, *addresses: int) -> None:
    memory = machine.memory
    source, target = (Descriptor.load(memory, *unranked_at(memory, at, call), call) for at in addresses)
    if source.sizes != target.sizes:
        raise ir.Error(f"cannot copy the shape {source.sizes} to the shape {target.sizes}")
    if 0 in (size, *source.sizes):
        return
    word = math.gcd(size, 8)
    count = size // word

    def words(descriptor: Descriptor) -> MemRef:
        strides = [*(count * stride for stride in descriptor.strides), 1]
        address = descriptor.aligned + descriptor.offset * size
        return MemRef.at(memory, address, ir.IntegerType(8 * word), [*descriptor.sizes, count], strides)

    words(target).copy_from(words(source), call)


def _print_buffer(title: str, element: ir.Type | None, machine: Machine, call: ir.Op, buffer: MemRef | Shaped) -> None:
    """Only the layout, if there is no `element`."""
    if isinstance(buffer, MemRef):
        text = layout_text(buffer.offset, buffer.shape, buffer.strides)
    else:
        text = layout_text(0, buffer.shape, dense_strides(buffer.shape))
    if element is not None:
        array = defined(buffer.read(call) if isinstance(buffer, MemRef) else buffer)
        text += f" data = \n{contents_text(array.view(np.uint64 if element is ir.INDEX else dtype_of(element)))}"
    machine.output.write(f"{title} {text}\n")


def _provide_printer(name: str, element: ir.Type, rank: int | None, printer: _Printer) -> None:
    def by_rank(machine: Machine, call: ir.Op, rank: int, address: int) -> None:
        printer(machine, call, Descriptor.load(machine.memory, rank, address, call).view(machine.memory, element))

    def by_pointer(machine: Machine, call: ir.Op, address: int) -> None:
        by_rank(machine, call, *(unranked_at(machine.memory, address, call) if rank is None else (rank, address)))

    provides(name, buffer_kind(element))(printer)
    provides(f"_mlir_ciface_{name}", "word")(by_pointer)
    if rank is None:
        provides(name, "word word")(by_rank)


for _suffix, _type in _ELEMENTS.items():
    _provide_printer(f"printMemref{_suffix}", _type, None, partial(_print_buffer, "Unranked Memref", _type))
    _provide_printer(f"printMemrefShape{_suffix}", _type, None, partial(_print_buffer, "Unranked Memref", None))
    for _rank in range(_MAX_PRINTED_RANK + 1):
        _provide_printer(f"printMemref{_rank}d{_suffix}", _type, _rank, partial(_print_buffer, "Memref", _type))
