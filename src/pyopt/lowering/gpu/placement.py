"""Puts the buffers that kernels use on the device, and copies them only where the host needs their elements."""

from __future__ import annotations

from functools import reduce
from typing import cast

from pyopt import ir
from pyopt.dialects import arith, func, gpu, memref, scf
from pyopt.ir import Effect, Op, Value
from pyopt.ir.traits import ConstantLike
from pyopt.lowering.emitter import Emitter
from pyopt.lowering.gpu.devices import is_on_device, is_shared
from pyopt.lowering.gpu.flows import Flows
from pyopt.lowering.gpu.scalars import offload_scalar_work
from pyopt.rewrite.pool import ConstantPool

_MANAGES_MEMORY = (gpu.Alloc, gpu.Memcpy, gpu.Memset, gpu.HostRegister, gpu.LaunchFunc)


def place_buffers(root: Op) -> None:
    """Every function still takes and returns buffers of the host. One that manages the device itself is left alone."""
    symbols = ir.SymbolTables()
    for function in root.walk(func.Func):
        if function.is_external or is_on_device(function):
            continue
        if not any(isinstance(op, _MANAGES_MEMORY) for op in function.walk()):
            _gather_globals(function)
            offload_scalar_work(function)
            _Placement(function, symbols).run()


def _gather_globals(function: func.Func) -> None:
    """Leaves one `get_global` for each, at the start."""
    first: dict[str, memref.GetGlobal] = {}
    for op in function.walk(memref.GetGlobal):
        if (kept := first.setdefault(op.global_name, op)) is not op:
            op.replace_with(kept.results)
        elif op is not function.body.entry.first:
            op.move_to(function.body.entry, function.body.entry.first)


class _Placement:
    def __init__(self, function: func.Func, symbols: ir.SymbolTables) -> None:
        self._function, self._symbols = function, symbols
        self._flows, self._pool = Flows(function), ConstantPool(function)
        self._mirrors: dict[Value, Value] = {}
        """For each argument and global that kernels use, its copy on the device."""
        self._written: list[Value] = []

    def run(self) -> None:
        on_device = self._flows.on_device
        for value in on_device:
            element = ir.element_of(value.type)
            if isinstance(element, ir.VectorType) and (element.static_shape or (1,))[-1].bit_count() != 1:
                raise ir.Error(f"a kernel would pad the rows of {element}, so it cannot share them", value.location)
        ops = [op for op in self._function.walk() if not is_on_device(op)]
        variables = [op.result for op in ops if isinstance(op, memref.GetGlobal)]
        for value in (*self._function.body.entry.arguments, *variables):
            if value in on_device:
                self._mirror(value)
        for op in ops:
            if isinstance(op, func.Return):
                self._return(op, Emitter(op, self._pool))
            elif any(value in on_device for value in op.operands) and not isinstance(op, gpu.Launch):
                self._use(op, Emitter(op, self._pool))
        for op in ops:
            if not op.erased:
                self._define(op)

    # Arguments and globals.

    def _mirror(self, host: Value) -> None:
        for op in self._flows.users(host, Effect.FREE):
            if self._flows.roots(op.operands[0]) == [host]:
                raise op.error("frees a buffer that kernels use, but that this function did not allocate")
        if self._may_change(host):
            self._written.append(host)
        users = set(host.users)
        start = (
            host.op.next if host.op else next(op for op in self._function.body.entry if ConstantLike not in op.traits)
        )
        assert start is not None
        emitter = Emitter(start, self._pool)
        mirror = _as_type(emitter, _allocate_like(emitter, gpu.Alloc, host), host.type)
        _transfer(emitter, host, mirror, to_device=True)
        host.replace_uses(mirror, users.__contains__)
        self._mirrors[host] = mirror
        self._flows.rename(host, mirror)

    def _may_change(self, host: Value) -> bool:
        if isinstance(host.op, memref.GetGlobal):
            variable = self._symbols.lookup(host.op, host.op.global_name)
            if isinstance(variable, memref.Global) and variable.constant:
                return False
            for call in self._function.walk(func.Call):
                callee = self._symbols.lookup(call, call.callee)
                if not (isinstance(callee, func.Func) and callee.is_external):
                    raise call.error(f"may use @{host.op.global_name} while it is on the device; inline the call")
        return any(True for _ in self._flows.users(host, Effect.WRITE, Effect.UNKNOWN))

    def _return(self, op: func.Return, emitter: Emitter) -> None:
        hosts = {mirror: host for host, mirror in self._mirrors.items()}
        fetched = [value for value in dict.fromkeys(op.values) if value in self._flows.on_device and value not in hosts]
        hosts |= {value: _as_type(emitter, _fetch(emitter, value), value.type) for value in fetched}
        for host in self._written:
            _transfer(emitter, self._mirrors[host], host, to_device=False)
        mirrors = list(self._mirrors.values())
        roots = {value: set(self._flows.roots(value)) for value in fetched + mirrors}
        for index, value in enumerate(fetched):
            if not roots[value].issubset(mirrors):
                _free(emitter, value, [other for other in mirrors + fetched[:index] if roots[other] & roots[value]])
        for mirror in mirrors:
            _free(emitter, mirror, [])
        op.set_operands([hosts.get(value, value) for value in op.values])

    # The ops of the host.

    def _define(self, op: Op) -> None:
        if isinstance(op, memref.AllocLike) and is_shared(op.result.type):
            raise op.error("is in workgroup memory, so it must be within a loop over blocks")
        if not any(value in self._flows.on_device and self._flows.roots(value) == [value] for value in op.results):
            return
        if not isinstance(op, memref.AllocLike):
            raise op.error("gives a buffer that kernels use, but that cannot be moved to the device")
        builder = ir.Builder.before(op)
        buffer = builder.emit(gpu.Alloc((), op.dynamic_sizes, op.symbol_operands, memref=op.result.type))
        if isinstance(op, memref.Alloca):
            if not op.block.region.has_one_block or any(user is op.block.last for user in op.result.users):
                raise op.error("outlives its block, so it cannot be moved to the device; use 'memref.alloc'")
            builder.at(op.block, op.block.last).insert(gpu.Dealloc(memref=buffer))
        op.replace_with([buffer])

    def _use(self, op: Op, emitter: Emitter) -> None:
        if isinstance(op, memref.Dealloc):
            emitter.replace(op, gpu.Dealloc(memref=_ranked(emitter, op.memref)))
        elif isinstance(op, memref.Copy):
            emitter.replace(op, gpu.Memcpy(dst=_dense(emitter, op.operands[1]), src=_dense(emitter, op.operands[0])))
        elif isinstance(op, memref.Load | memref.Store):
            self._access(op, emitter)
        elif isinstance(op, ir.CallLike):
            self._call(op, emitter)
        elif op.effects():
            raise op.error("cannot run on the host with a buffer that kernels use")

    def _access(self, op: memref.Load | memref.Store, emitter: Emitter) -> None:
        ones = [1] * len(op.indices)
        element = emitter.emit(memref.SubView.of(op.memref, op.indices, ones, ones, ())) if ones else op.memref
        entry = self._function.body.entry
        cell = emitter.at(entry, entry.first).emit(memref.Alloca((), ir.MemRefType((), op.memref.type.element)))
        if isinstance(op, memref.Load):
            emitter.insert(gpu.Memcpy(dst=cell, src=element))
            emitter.replace(op, memref.Load(cell, ()))
        else:
            emitter.insert(memref.Store(op.value, cell, ()))
            emitter.replace(op, gpu.Memcpy(dst=element, src=cell))

    def _call(self, op: Op, emitter: Emitter) -> None:
        """The callee gets copies, which it may change."""
        after, copies = emitter.at(op.block, op.next), {}
        for value in dict.fromkeys(op.operands):
            if value in self._flows.on_device:
                buffer = _ranked(emitter, value)
                copy = _fetch(emitter, buffer)
                copies[value] = _as_type(emitter, copy, value.type)
                after.insert(gpu.Memcpy(dst=buffer, src=copy))
                after.insert(memref.Dealloc(copy))
        if any(isinstance(type, ir.MEMREF_TYPES) for type in op.result_types):
            raise op.error("takes a buffer that kernels use and may return it; inline the call")
        op.set_operands([copies.get(value, value) for value in op.operands])


def _refusal(emitter: Emitter, type: ir.Type) -> ir.Error:
    return ir.Error(f"a buffer of type {type} cannot be copied to or from the device", emitter.location)


def _ranked(emitter: Emitter, buffer: Value) -> Value[ir.MemRefType]:
    while isinstance(buffer.op, memref.Cast):
        buffer = buffer.op.source
    if not isinstance(buffer.type, ir.MemRefType):
        raise _refusal(emitter, buffer.type)
    return cast("Value[ir.MemRefType]", buffer)


def _dense(emitter: Emitter, buffer: Value) -> Value:
    ranked = _ranked(emitter, buffer)
    if not memref.is_contiguous(ranked.type):
        raise _refusal(emitter, buffer.type)
    return ranked


def _as_type(emitter: Emitter, buffer: Value, type: ir.Type) -> Value:
    if buffer.type is not type and not memref.can_cast(buffer.type, type):
        raise _refusal(emitter, type)
    return buffer if buffer.type is type else emitter.emit(memref.Cast(buffer, type))


def _allocate_like(emitter: Emitter, kind: type[gpu.Alloc | memref.Alloc], model: Value) -> Value:
    """A dense buffer."""
    model = _ranked(emitter, model)
    type = model.type.replace(layout=None)
    sizes = emitter.values(emitter.size(model, dim) for dim, size in enumerate(type.shape) if size is None)
    return emitter.emit(gpu.Alloc(dynamic_sizes=sizes, memref=type) if kind is gpu.Alloc else memref.Alloc(sizes, type))


def _fetch(emitter: Emitter, buffer: Value) -> Value:
    """A copy on the host."""
    copy = _allocate_like(emitter, memref.Alloc, buffer)
    emitter.insert(gpu.Memcpy(dst=copy, src=_dense(emitter, buffer)))
    return copy


def _transfer(emitter: Emitter, source: Value, target: Value, *, to_device: bool) -> None:
    """Between a buffer of the host, with any layout, and its mirror."""
    host, mirror = (source, target) if to_device else (target, source)
    mirror = _ranked(emitter, mirror)
    staged = host if memref.is_contiguous(_ranked(emitter, host).type) else _allocate_like(emitter, memref.Alloc, host)
    if staged is not host and to_device:
        emitter.insert(memref.Copy(host, staged))
    emitter.insert(gpu.Memcpy(dst=mirror, src=staged) if to_device else gpu.Memcpy(dst=staged, src=mirror))
    if staged is not host:
        if not to_device:
            emitter.insert(memref.Copy(staged, host))
        emitter.insert(memref.Dealloc(staged))


def _free(emitter: Emitter, buffer: Value, others: list[Value]) -> None:
    """Frees the allocation behind `buffer`, unless it is also that behind one of the `others`."""
    if others:
        own, *rest = (emitter.emit(memref.ExtractAlignedPointerAsIndex(value)) for value in (buffer, *others))
        tests = [emitter.emit(arith.CmpI("ne", own, other)) for other in rest]
        block = ir.Block(ops=[scf.Yield()])
        emitter.insert(scf.If(reduce(lambda a, b: emitter.emit(arith.AndI(a, b)), tests), (), block, None))
        emitter = emitter.at(block, block.last)
    buffer = _ranked(emitter, buffer)
    if not isinstance(buffer.op, gpu.Alloc | memref.Alloc):
        buffer = emitter.insert(memref.ExtractStridedMetadata(buffer)).base_buffer
    emitter.insert(gpu.Dealloc(memref=buffer))
