"""The body of each `gpu.launch` becomes a `gpu.func`."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt import ir
from pyopt.analysis.alias import view_base
from pyopt.analysis.symbol_uses import referenced_symbols
from pyopt.dialects import builtin, func, gpu, memref
from pyopt.dialects.arith import constant_integer
from pyopt.ir import Op, Value
from pyopt.ir.graph.symbols import symbol_name, symbol_scope
from pyopt.ir.traits import ConstantLike
from pyopt.lowering.gpu.buffers.kernel_buffers import is_aligned, is_buffer
from pyopt.manager import Pass

_ALIGNMENT = 16
"""Every allocator of device memory gives at least this, which is what the widest load needs."""


class GPULaunchSinkIndexComputations(Pass, name="gpu-launch-sink-index-computations"):
    """Copy constants and sizes into each gpu.launch, so that they do not become arguments of its kernel."""

    def run(self, op: ir.Op) -> None:
        for launch in op.walk(gpu.Launch):
            for is_cheap in (_is_size, _is_constant):
                outside = launch.body.captured_values()
                for value in reversed(outside):
                    if value.op is not None and is_cheap(value.op, outside):
                        copy = value.op.clone()
                        launch.body.entry.insert(copy, launch.body.entry.first)
                        inside = set(launch.body.walk())
                        value.replace_uses(copy.results[0], inside.__contains__)


class GPUKernelOutlining(Pass, name="gpu-kernel-outlining"):
    """Turn each gpu.launch into a gpu.func in a gpu.module, and a gpu.launch_func."""

    def run(self, op: ir.Op) -> None:
        symbols = ir.SymbolTables()
        modules: dict[tuple[Op, str], gpu.Module] = {}
        for launch in op.walk(gpu.Launch):
            host, function = symbol_scope(launch), launch.enclosing(ir.FunctionLike)
            if not isinstance(host, builtin.Module) or function is None or any(map(_is_launch, launch.body.walk())):
                raise launch.error("can be outlined only from a function of the host, and with no launch within it")
            if launch.cluster_size:
                raise launch.error("has clusters, which are not supported")
            host.attributes[gpu.CONTAINER_MODULE] = ir.UNIT
            if (key := (host, launch.module or "kernels")) not in modules:  # by default, kernels share a module
                modules[key] = gpu.Module(key[1], ir.Block(), location=launch.location)
                symbols.nearest(host).insert(modules[key])
            table, operands = symbols.nearest(modules[key]), launch.body.captured_values()
            _copy_symbols(launch, table, symbols)
            name = table.insert(_kernel(launch, launch.function or f"{function.sym_name}_kernel", operands))
            call = gpu.LaunchFunc.of(
                ir.SymbolRefAttr(modules[key].sym_name, (name,)),
                launch.grid_size,
                launch.block_size,
                operands,
                dynamic_shared_memory_size=launch.dynamic_shared_memory_size,
                async_dependencies=launch.async_dependencies,
                async_token=gpu.ASYNC_TOKEN if launch.async_token else None,
            )
            launch.replace_with(ir.Builder.before(launch).insert(call).results)


def _is_size(op: Op, outside: Sequence[Value]) -> bool:
    return isinstance(op, memref.Dim) and op.operands[0] in outside and constant_integer(op.operands[1]) is not None


def _is_constant(op: Op, outside: Sequence[Value]) -> bool:
    return ConstantLike in op.traits


def _is_launch(op: Op) -> bool:
    return isinstance(op, gpu.LaunchLike)


def _copy_symbols(launch: gpu.Launch, table: ir.SymbolTable, symbols: ir.SymbolTables) -> None:
    pending = list(launch.body.walk())
    while pending:
        user = pending.pop()
        for symbol in referenced_symbols(user, symbols):
            is_constant = isinstance(symbol, memref.Global) and symbol.constant
            if not is_constant and not (isinstance(symbol, func.Func) and not symbol.is_external):
                raise user.error(f"is in a kernel, where @{symbol_name(symbol)} of the host cannot be used")
            if table.get(symbol_name(symbol) or "") is None:
                table.insert(symbol.clone())
                pending += symbol.walk()


def _kernel(launch: gpu.Launch, name: str, operands: list[Value]) -> gpu.Func:
    body, types = ir.Region().take_blocks(launch.body), tuple(value.type for value in operands)
    builder = ir.Builder(body.entry, body.entry.first, launch.location)
    for kind in (gpu.BlockId, gpu.ThreadId, gpu.GridDim, gpu.BlockDim):
        for axis in "xyz":
            if body.entry.arguments[0].uses:
                body.entry.arguments[0].replace_uses(builder.emit(kind(axis)))
            body.entry.erase_argument(0)
    passed = {value: body.entry.add_argument(value.type, launch.location, at) for at, value in enumerate(operands)}
    for op in list(body.walk()):
        if isinstance(op, gpu.Terminator):
            ir.Builder.before(op).insert(gpu.Return(()))
            op.erase()
        elif not passed.keys().isdisjoint(op.operands):
            op.set_operands([passed.get(value, value) for value in op.operands])
    kernel = gpu.Func(name, ir.FunctionType(types, ()), body, True, launch.workgroup_count, location=launch.location)
    kernel.known_block_size, kernel.known_grid_size = _known(launch.block_size), _known(launch.grid_size)
    kernel.set_argument_attributes(_promises(kernel, operands))
    return kernel


def _known(sizes: Sequence[Value]) -> tuple[int, ...] | None:
    numbers = tuple(number for number in map(constant_integer, sizes) if number is not None and 0 < number < 2**31)
    return numbers if len(numbers) == len(sizes) else None


def _promises(kernel: gpu.Func, operands: list[Value]) -> list[dict[str, ir.Attribute]]:
    """Marks what lets LLVM join and reorder loads: a fresh buffer is aligned, and overlaps no other.

    LLVM would move the accesses to a `noalias` buffer across a barrier, since it does not think of other threads.
    """
    origins = {value: view_base(value) for value in operands if is_buffer(value)}
    fresh = {value for value, source in origins.items() if isinstance(source.op, gpu.Alloc) and is_aligned(value)}
    promised: dict[str, ir.Attribute] = {"llvm.align": ir.IntegerAttr(_ALIGNMENT)}
    may_wait = any(
        effect is ir.Effect.UNKNOWN or buffer is None for op in kernel.body.walk() for effect, buffer in op.effects()
    )
    if len({origins[value] for value in fresh}) == len(origins) and not may_wait:
        promised["llvm.noalias"] = ir.UNIT
    return [promised if value in fresh else {} for value in operands]
