"""The `gpu` dialect. The host waits for each op, whether or not it is `async`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import chain
from types import ModuleType
from typing import Any

from pyopt import ir
from pyopt.dialects import gpu
from pyopt.dialects.gpu import limits
from pyopt.interpreter import CannotRunError, Closure, Code, Machine, MemRef, emits, evaluates
from pyopt.interpreter.engine.threads import Lanes, Launch, Thread, emit_meeting, run_kernel, thread_in
from pyopt.interpreter.library.c import read_string
from pyopt.interpreter.library.formatted import format_as_c
from pyopt.interpreter.memory.descriptors import Descriptor
from pyopt.interpreter.ops.common.kernel_arguments import kernel_arguments
from pyopt.interpreter.values.poison import as_shaped, as_value
from pyopt.interpreter.values.shapes import filled_shape
from pyopt.interpreter.values.vectors import poison
from pyopt.ir.registry import dialect_of

NVIDIA_WARP, AMD_WAVE = 32, 64


def _token(op: gpu.AsyncOp) -> Any:
    """Returns the token of an `async` op, or else nothing."""
    return 0 if op.async_token else None


# The host.


@evaluates(gpu.Alloc)
def _alloc(machine: Machine, op: gpu.Alloc, dynamic_sizes: Sequence[int]) -> Any:
    type = op.memref.type
    buffer = MemRef.allocate(machine.memory, type, filled_shape(type, dynamic_sizes), op, "device")
    if not op.host_shared:
        buffer.allocation.hide_from_host()
    if machine.accelerator:
        if op.host_shared:
            raise CannotRunError("a 'host_shared' buffer can only be simulated")
        machine.accelerator.allocate(buffer)
    return (buffer, 0) if op.async_token else buffer


@evaluates(gpu.Dealloc)
def _dealloc(machine: Machine, op: gpu.Dealloc, memref: MemRef) -> Any:
    machine.memory.free(memref.allocation.address, op, "device")
    if machine.accelerator:
        machine.accelerator.free(memref)
    return _token(op)


@evaluates(gpu.Memcpy)
def _memcpy(machine: Machine, op: gpu.Memcpy, dst: MemRef, src: MemRef) -> Any:
    with machine.memory.on_device():
        if machine.accelerator:
            machine.accelerator.copy(src, dst, op)
        else:
            dst.copy_from(src, op)
    return _token(op)


@evaluates(gpu.Memset)
def _memset(machine: Machine, op: gpu.Memset, dst: MemRef, value: Any) -> Any:
    element = as_shaped(value, op.value.type)
    with machine.memory.on_device():
        if machine.accelerator:
            filled = MemRef.allocate(machine.memory, op.dst.type.replace(layout=None), dst.shape, op)
            filled.write(element, op)
            machine.accelerator.copy(filled, dst, op)
            machine.memory.free(filled.allocation.address, op, "heap")
        else:
            dst.write(element, op)
    return _token(op)


evaluates(gpu.Wait)(_token)


@evaluates(gpu.HostRegister, gpu.HostUnregister)
def _register(value: MemRef) -> None:
    """Checks only that the buffer is live, since a kernel can reach the host's memory in any case."""
    value.allocation.check(0, 0, write=False)


@evaluates(gpu.Launch)
def _launch(machine: Machine, op: gpu.Launch, body: Closure, operands: Sequence[Any]) -> Any:
    def start(thread: Thread) -> Any:
        arguments = *body.values, *thread.block.ids, *thread.ids, *launch.grid_size, *launch.block_size
        return machine.compiled(body.region, body.captured)((*arguments, *_attributions(machine, op, thread)))

    launch = _described(op, operands, _warp_size(op))
    run_kernel(machine, launch, start)
    return _token(op)


@evaluates(gpu.LaunchFunc)
def _launch_func(machine: Machine, op: gpu.LaunchFunc, kernel_operands: Sequence[Any], operands: Sequence[Any]) -> Any:
    kernel = machine.symbols.lookup(op, op.kernel)
    if not isinstance(kernel, ir.FunctionLike) or kernel.is_external:
        raise CannotRunError(f"the kernel {op.kernel} has no body to run")
    launch = _described(op, operands, _warp_size(kernel))
    _check_promises(kernel, launch)
    describe = machine.accelerator.describe if machine.accelerator else Descriptor.of
    body, arguments = kernel.regions[0], kernel_arguments(machine.memory, op, kernel, kernel_operands, describe)
    if machine.accelerator:
        machine.accelerator.launch(launch, kernel, arguments)
        return _token(op)

    def start(thread: Thread) -> Any:
        buffers = _attributions(machine, kernel, thread) if isinstance(kernel, gpu.Func) else []
        return machine.compiled(body)(arguments + buffers)

    run_kernel(machine, launch, start)
    return _token(op)


def _described(op: gpu.LaunchLike, operands: Sequence[Any], warp_size: int) -> Launch:
    if op.cluster_size:
        raise CannotRunError("a launch with clusters cannot be run")
    values = dict(zip(op.operands, operands, strict=True))
    grid, block = (tuple(int(values[size]) for size in sizes) for sizes in (op.grid_size, op.block_size))
    dynamic_bytes = 0 if op.dynamic_shared_memory_size is None else int(values[op.dynamic_shared_memory_size])
    hardware, name = (limits.AMD, "AMD's hardware") if warp_size == AMD_WAVE else (limits.NVIDIA, "NVIDIA's hardware")
    if violation := hardware.violation(grid, block, name):
        raise ir.Error(f"cannot launch {violation}")
    if not 0 <= dynamic_bytes <= hardware.shared_bytes:
        raise ir.Error(f"cannot launch with {dynamic_bytes} shared bytes: {name} allows 0 to {hardware.shared_bytes}")
    return Launch(op, grid, block, dynamic_bytes, warp_size)


def _warp_size(kernel: ir.Op) -> int:
    """Returns NVIDIA's warp size, unless the kernel's target, attributes or ops are AMD's."""
    module = kernel.enclosing(gpu.Module)
    targets = (module.targets if module else None) or ()
    names = chain(map(str, targets), kernel.attributes, (op.name for op in kernel.walk()))
    return AMD_WAVE if any(dialect_of(name) == "rocdl" for name in names) else NVIDIA_WARP


def _check_promises(kernel: ir.FunctionLike, launch: Launch) -> None:
    """Checks a launch against the sizes that its kernel states, on which a compiler relies."""
    for key, attribute in {**kernel.properties, **kernel.attributes}.items():
        if not isinstance(attribute, ir.DenseArrayAttr):
            continue
        stated, name = (*attribute.values, 1, 1)[:3], key.rpartition(".")[2]
        actual = launch.grid_size if name == "known_grid_size" else launch.block_size
        exact = name in ("known_grid_size", "known_block_size", "reqd_work_group_size", "reqntid")
        if (exact and stated != actual) or (name == "maxntid" and math.prod(actual) > math.prod(stated)):
            raise ir.Error(f"@{kernel.sym_name} has '{key}' {stated}, but is launched with {actual}")


def _attributions(machine: Machine, op: gpu.AttributingOp, thread: Thread) -> list[MemRef]:
    buffers = []
    for position, argument in enumerate(op.body.entry.arguments[op.first_attribution :]):
        type = argument.type
        if not isinstance(type, ir.MemRefType) or None in type.shape:
            raise CannotRunError(f"an attribution needs a static shape, unlike {type}")
        if position < op.workgroup_count:
            buffers.append(thread.block.shared(argument, type, type.static_shape, op))
        else:
            buffers.append(MemRef.allocate(machine.memory, type, type.static_shape, op, "stack"))
    return buffers


# The device.

_REGISTERS = {
    "ThreadId": "{0}.ids[{1}]",
    "BlockId": "{0}.block.ids[{1}]",
    "BlockDim": "{0}.block.launch.block_size[{1}]",
    "GridDim": "{0}.block.launch.grid_size[{1}]",
}
"""By the name of the op's class, an expression in a thread and an axis."""
_GLOBAL_ID = "{BlockId} * {BlockDim} + {ThreadId}".format(**_REGISTERS)


def _read_register(register: str, axis: int, code: Code, op: ir.Op) -> None:
    code.assign(op.results[0], register.format(thread_in(code, op), axis))


def reads_registers(dialect: ModuleType) -> None:
    """Registers a vendor's ops for the ids and the sizes, which come in threes, such as `ThreadIdX`."""
    for name, register in _REGISTERS.items():
        for axis, letter in enumerate("XYZ"):
            emits(getattr(dialect, name + letter))(partial(_read_register, register, axis))


@emits(gpu.IndexOp)
def _index(code: Code, op: gpu.IndexOp) -> None:
    register = _GLOBAL_ID if isinstance(op, gpu.GlobalId) else _REGISTERS[type(op).__name__]
    _read_register(register, "xyz".index(op.dimension), code, op)


@emits(gpu.LaneId)
def lane_id(code: Code, op: ir.Op) -> None:
    code.assign(op.results[0], f"{thread_in(code, op)}.lane")


emits(gpu.Barrier)(emit_meeting)


@emits(gpu.DynamicSharedMemory)
def _dynamic_shared_memory(code: Code, op: gpu.DynamicSharedMemory) -> None:
    code.assign(op.result, f"{thread_in(code, op)}.block.dynamic_bytes()")


@emits(gpu.Shuffle)
def _shuffle(code: Code, op: gpu.Shuffle) -> None:
    emit_meeting(code, op, _shuffled, f"{code.bind(_first_lanes)}({thread_in(code, op)}, {code.name(op.width)})")


def _first_lanes(thread: Thread, width: int) -> int:
    if not 0 <= width <= (size := thread.block.launch.warp_size):
        raise ir.Error(f"a shuffle cannot be {width} lanes wide in a warp of {size}")
    return (1 << width) - 1 if thread.lane < width else 0


def _shuffled(op: gpu.Shuffle, lanes: Lanes) -> list[tuple[Any, bool]]:
    results, missing = [], as_value(poison(op.value.type, op), op.value.type)
    for lane, (_, offset, width) in lanes.items():
        source = {"xor": lane ^ offset, "up": lane - offset, "down": lane + offset, "idx": offset}[op.mode]
        valid = lane < width and 0 <= source < width
        results.append((lanes[source][0] if valid and source in lanes else missing, valid))
    return results


@evaluates(gpu.Printf)
def _printf(machine: Machine, op: gpu.Printf, args: Sequence[Any]) -> None:
    machine.output.write(format_as_c(op.format_string, args, lambda address: read_string(machine.memory, address, op)))
