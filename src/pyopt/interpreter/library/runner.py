"""The helpers that `mlir-runner` links: printing, clocks and `memrefCopy`.

One that takes a memref has three forms: before lowering; after it, with a rank and a pointer; and behind the prefix
`_mlir_ciface_`, with one pointer.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from functools import partial

from pyopt import ir
from pyopt.interpreter import Machine, MemRef
from pyopt.interpreter.library.routines import buffer_kind, provides
from pyopt.interpreter.memory.descriptors import Descriptor, unranked_at
from pyopt.interpreter.values.poison import Shaped, defined
from pyopt.runtime.layouts import dense_strides
from pyopt.runtime.printing import (
    PUNCTUATION_HELPERS,
    VERIFIERS,
    MemRefPrinter,
    count_mismatches,
    half_text,
    memref_printers,
    number_text,
    report_flops,
)


def _prints(name: str, takes: str, text: Callable[..., str]) -> None:
    provides(name, takes)(lambda machine, _, *arguments: machine.output.write(text(*arguments)))


_prints("printI64", "word", lambda number: number_text(int(number)))
_prints("printU64", "word", lambda number: number_text(number % (1 << 64)))
for _type in ir.F16, ir.BF16, ir.F32, ir.F64:
    _prints(f"print{_type.name.upper()}", _type.name, lambda number: number_text(float(number)))
for _type in ir.F16, ir.BF16:
    _prints(f"print{_type.name.upper()}", "word", partial(half_text, _type))
for _name, _mark in PUNCTUATION_HELPERS.items():
    _prints(_name, "", partial(str, _mark))

provides("printFlops", "f64")(lambda _, call, flops: report_flops(flops, call.location))
provides("rtclock", "", "f64")(lambda *_: time.time())
provides("nanoTime _mlir_ciface_nanoTime", "", "word")(lambda *_: time.time_ns())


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


def _provide(printer: MemRefPrinter) -> None:
    def unlowered(machine: Machine, call: ir.Op, buffer: MemRef | Shaped) -> None:
        if isinstance(buffer, MemRef):
            text = printer.text(buffer.offset, buffer.shape, buffer.strides, lambda: defined(buffer.read(call)))
        else:
            text = printer.text(0, buffer.shape, dense_strides(buffer.shape), partial(defined, buffer))
        machine.output.write(text)

    def by_rank(machine: Machine, call: ir.Op, rank: int, address: int) -> None:
        descriptor = Descriptor.load(machine.memory, rank, address, call)
        unlowered(machine, call, descriptor.view(machine.memory, printer.element))

    def by_pointer(machine: Machine, call: ir.Op, address: int) -> None:
        ranked = unranked_at(machine.memory, address, call) if printer.rank is None else (printer.rank, address)
        by_rank(machine, call, *ranked)

    provides(printer.name, buffer_kind(printer.element))(unlowered)
    provides(f"_mlir_ciface_{printer.name}", "word")(by_pointer)
    if printer.rank is None:
        provides(printer.name, "word word")(by_rank)


for _printer in memref_printers():
    _provide(_printer)


def _provide_verifier(name: str, element: ir.Type) -> None:
    def unlowered(machine: Machine, call: ir.Op, *buffers: MemRef | Shaped) -> int:
        return count_mismatches(*(defined(each.read(call) if isinstance(each, MemRef) else each) for each in buffers))

    def by_pointer(machine: Machine, call: ir.Op, *addresses: int) -> int:
        memory = machine.memory
        descriptors = (Descriptor.load(memory, *unranked_at(memory, at, call), call) for at in addresses)
        return unlowered(machine, call, *(each.view(memory, element) for each in descriptors))

    provides(name, f"{buffer_kind(element)} {buffer_kind(element)}", "word")(unlowered)
    provides(f"_mlir_ciface_{name}", "word word", "word")(by_pointer)


for _name, _element in VERIFIERS.items():
    _provide_verifier(_name, _element)
