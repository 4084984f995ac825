"""Puts the buffers that kernels use on the device, and copies them only where the host needs their elements.

Every function still takes and returns buffers of the host: an argument or a global gets a *mirror* on the device for
the length of the call. A function that manages the device itself is left alone.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from pyopt import ir
from pyopt.analysis import AliasAnalysis, get_analysis
from pyopt.analysis.alias import precedes_function
from pyopt.analysis.graphs import closure
from pyopt.dialects import arith, builtin, func, gpu, llvm, memref, scf
from pyopt.ir import Effect, Op, Value
from pyopt.ir.traits import ConstantLike
from pyopt.lowering.gpu.buffers import host_copies
from pyopt.lowering.gpu.buffers.disjointness import assert_disjoint, assert_one_to_one
from pyopt.lowering.gpu.buffers.kernel_buffers import device_buffers, is_buffer
from pyopt.lowering.gpu.devices import is_shared
from pyopt.lowering.gpu.host import host_ops, is_on_device
from pyopt.lowering.gpu.kernels.scalars import offload_scalar_work
from pyopt.lowering.gpu.options import Trusting
from pyopt.rewrite.constant_pool import ConstantPool
from pyopt.rewrite.emit.arithmetic import (
    compare,
    emit,
    insert,
)
from pyopt.rewrite.emit.control import current_rewriter, within
from pyopt.rewrite.emit.emitter import Emitter

_MANAGES_MEMORY = (gpu.Alloc, gpu.Memcpy, gpu.Memset, gpu.HostRegister, gpu.LaunchFunc)


class GPUPlaceBuffers(Trusting, name="gpu-place-buffers"):
    """Keep the buffers that launches use on the device, and move the host's float arithmetic there too."""

    def run(self, op: ir.Op) -> None:
        symbols = ir.SymbolTables()
        for function in host_ops(op):
            if isinstance(function, func.Func) and not (function.is_external or manages_memory(function)):
                _gather_globals(function)
                offload_scalar_work(function)
                _Placement(function, symbols, self.assume_disjoint).run()


def manages_memory(root: Op) -> bool:
    """Whether the code has its own way of getting buffers to its kernels."""
    return any(isinstance(op, _MANAGES_MEMORY) for op in root.walk())


def _gather_globals(function: func.Func) -> None:
    """Leave one `get_global` for each, at the start."""
    first: dict[str, memref.GetGlobal] = {}
    for op in function.walk(memref.GetGlobal):
        if (kept := first.setdefault(op.global_name, op)) is not op:
            op.replace_with(kept.results)
        elif op is not function.body.entry.first:
            op.move_to(function.body.entry, function.body.entry.first)


def _makes_pointer(op: Op) -> bool:
    """Whether the address of a buffer reaches host code that may follow it. Arithmetic and comparisons do no harm."""
    if not isinstance(op, memref.ExtractAlignedPointerAsIndex):
        return isinstance(op, builtin.UnrealizedConversionCast)
    pending: list[Op] = [op]
    reached = set(pending)
    while pending:
        users = {user for result in pending.pop().results for user in result.users if not is_on_device(user)} - reached
        if any(isinstance(user, llvm.IntToPtr | ir.CallLike | func.Return) for user in users):
            return True
        reached |= users
        pending += (user for user in users if not isinstance(user, arith.CmpI))
    return False


class _Placement:
    def __init__(self, function: func.Func, symbols: ir.SymbolTables, assume_disjoint: bool) -> None:
        self._function, self._symbols, self._assume_disjoint = function, symbols, assume_disjoint
        self._aliases = get_analysis(AliasAnalysis, function)
        self._on_device, self._pool = device_buffers(self._aliases), ConstantPool(function)
        self._mirrors: dict[Value, Value] = {}
        """For each argument and global that kernels use, its copy on the device."""
        self._written: set[Value] = set()

    def run(self) -> None:
        on_device = self._on_device
        for value in on_device:
            element = ir.element_of(value.type)
            if isinstance(element, ir.VectorType) and (element.static_shape or (1,))[-1].bit_count() != 1:
                raise ir.Error(f"a kernel would pad the rows of {element}, so it cannot share them", value.location)
        ops = [op for op in self._function.walk() if not is_on_device(op)]
        self._take_in([op for op in ops if isinstance(op, memref.GetGlobal)])
        for op in ops:
            if isinstance(op, func.Return):
                with Emitter(op, self._pool):
                    self._return(op)
            elif any(value in on_device for value in op.operands) and not isinstance(op, gpu.Launch):
                with Emitter(op, self._pool):
                    self._use(op)
        for op in ops:
            if not op.erased:
                self._define(op)

    def _roots(self, value: Value) -> list[Value]:
        """The origins of a memref, with mirrors in place of the arguments and globals that they have replaced."""
        return [self._mirrors.get(origin, origin) for origin in self._aliases.origins(value)]

    def _users(self, value: Value, *effects: Effect) -> Iterator[Op]:
        """Yield the ops that may have one of these effects on the buffer."""
        for alias in closure([value], self._aliases.merged_into):
            for user in alias.users:
                if any(effect in effects and target in (None, alias) for effect, target in user.effects()):
                    yield user

    # Arguments and globals.

    def _take_in(self, variables: list[memref.GetGlobal]) -> None:
        entry = self._function.body.entry
        arguments = list(filter(is_buffer, entry.arguments))
        owner = f"@{self._function.sym_name}"
        names: dict[Value, str] = {value: f"argument {value.index} of {owner}" for value in arguments}
        names.update((op.result, f"@{op.global_name}") for op in variables if not self._is_constant(op))
        self._written = {host for host in names if any(self._users(host, Effect.WRITE, Effect.UNKNOWN))}
        start = next(op for op in entry if ConstantLike not in op.traits and op not in variables)
        self._require_fixed_layouts()
        for host in (*arguments, *(op.result for op in variables)):
            if host in self._on_device:
                self._mirror(host)
        if arguments and not self._assume_disjoint:
            copied = names.keys() & self._mirrors.keys()
            with Emitter(start, self._pool) as emitter:
                emitter.location = self._function.location
                assert_disjoint(names, f"another buffer that {owner} uses", written=self._written, copied=copied)
                for host in arguments:
                    if host in self._written and host in copied:
                        assert_one_to_one(host, names[host])

    def _is_constant(self, op: memref.GetGlobal) -> bool:
        variable = self._symbols.lookup(op, op.global_name)
        return isinstance(variable, memref.Global) and variable.constant

    def _mirror(self, host: Value) -> None:
        self._require_movable(host)
        users = set(host.users)
        start = host.op.next if host.op else next(op for op in host.block if ConstantLike not in op.traits)
        assert start is not None
        with Emitter(start, self._pool):
            mirror = host_copies.as_type(host_copies.allocate_like(gpu.Alloc, host), host.type)
            host_copies.transfer(host, mirror, to_device=True)
        host.replace_uses(mirror, users.__contains__)
        self._mirrors[host] = mirror
        del self._on_device[host]
        self._on_device[mirror] = None

    def _require_movable(self, host: Value) -> None:
        for op in self._users(host, Effect.FREE):
            if self._roots(op.operands[0]) == [host]:
                raise op.error("frees a buffer that kernels use, but that this function did not allocate")
        if isinstance(host.op, memref.GetGlobal) and not self._is_constant(host.op):
            for call in (op for op in self._function.walk() if isinstance(op, func.Call | func.CallIndirect)):
                callee = call.target and self._symbols.lookup(call, call.target)
                if not (isinstance(callee, func.Func) and callee.is_external):
                    raise call.error(f"may use @{host.op.global_name} while it is on the device; run --inline first")

    def _require_fixed_layouts(self) -> None:
        for op in self._function.walk(memref.ReinterpretCast):
            if op.source in self._on_device and not isinstance(op.source.op, memref.ExtractStridedMetadata):
                for host in filter(precedes_function, self._roots(op.source)):
                    if isinstance(host.type, ir.MemRefType) and host.type.layout is not None:
                        raise op.error(f"depends on the layout of a {host.type}, whose copy on the device is dense")

    def _return(self, op: func.Return) -> None:
        hosts = {mirror: host for host, mirror in self._mirrors.items()}
        fetched = [value for value in dict.fromkeys(op.values) if value in self._on_device and value not in hosts]
        sharers = self._sharers(fetched)
        if not self._assume_disjoint:
            hosts |= self._fetch_shared(op, {root: it for root, it in sharers.items() if root not in hosts})
        hosts |= {value: self._on_host(value, self._roots(value), hosts) for value in fetched}
        for host, mirror in self._mirrors.items():
            if host in self._written:
                host_copies.transfer(mirror, host, to_device=False)
        mirrors = dict.fromkeys(self._mirrors.values())
        for value in fetched:
            roots = self._roots(value)
            if not all(root in mirrors for root in roots):
                earlier = (other for root in roots for other in sharers[root][: sharers[root].index(value)])
                host_copies.free(value, [*(root for root in roots if root in mirrors), *dict.fromkeys(earlier)])
        for mirror in mirrors:
            host_copies.free(mirror)
        op.set_operands([hosts.get(value, value) for value in op.values])

    def _sharers(self, values: Sequence[Value]) -> dict[Value, list[Value]]:
        """Group the values by each allocation that they may be views of."""
        groups = defaultdict(list)
        for value in values:
            for root in self._roots(value):
                groups[root].append(value)
        return groups

    def _fetch_shared(self, op: func.Return, sharers: Mapping[Value, list[Value]]) -> dict[Value, Value]:
        """Copy each allocation of which several results are sure to be views, so that they stay views of one buffer.

        Results that only may share one are copied apart, after an assertion that they do not overlap.
        """
        copies: dict[Value, Value] = {}
        names: dict[Value, str] = {}
        for root, views in sharers.items():
            if len(views) < 2:
                continue
            is_in_scope = root.block in (op.block, self._function.body.entry)
            if is_in_scope and all(self._roots(it) == [root] and host_copies.can_view(it, root) for it in views):
                copies[root] = host_copies.fetch(root)
            else:
                names |= {view: f"result {op.operands.index(view)}" for view in views}
        assert_disjoint(names, "another result", written=names, copied=names)
        return copies

    def _on_host(self, result: Value, roots: list[Value], hosts: Mapping[Value, Value]) -> Value:
        """A copy of a result, unless it turns out to be a view of one of the mirrors in `hosts`."""
        mirror = next((root for root in roots if root in hosts), None)
        if mirror is None:
            return host_copies.fetch_result(result)
        if len(roots) == 1:
            return host_copies.view_on_host(result, mirror, hosts[mirror])
        pointers = (emit(memref.ExtractAlignedPointerAsIndex(value)) for value in (result, mirror))
        choice = insert(scf.If.build(compare("eq", *pointers), [result.type]))
        for region, possible in zip(choice.regions, ([mirror], [it for it in roots if it is not mirror]), strict=True):
            with within(region.entry):
                insert(scf.Yield([self._on_host(result, possible, hosts)]))
        return choice.results[0]

    # The ops of the host.

    def _define(self, op: Op) -> None:
        if isinstance(op, memref.AllocLike) and is_shared(op.result.type):
            raise op.error("is in workgroup memory, so it must be within a loop over blocks")
        if not any(value in self._on_device and self._roots(value) == [value] for value in op.results):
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

    def _use(self, op: Op) -> None:
        if isinstance(op, memref.Store) and op.value in self._on_device:
            raise op.error("stores a buffer that kernels use, which the host could then no longer read")
        if _makes_pointer(op):
            raise op.error("gives the host a pointer to a buffer that kernels use, which is on the device")
        if isinstance(op, memref.Dealloc):
            current_rewriter().replace(op, gpu.Dealloc(memref=host_copies.ranked(op.memref)))
        elif isinstance(op, memref.Copy):
            current_rewriter().replace(
                op, gpu.Memcpy(dst=host_copies.dense(op.target), src=host_copies.dense(op.source))
            )
        elif isinstance(op, memref.Load | memref.Store):
            self._access(op)
        elif isinstance(op, ir.CallLike):
            self._call(op)
        elif op.effects():
            raise op.error("cannot run on the host with a buffer that kernels use")

    def _access(self, op: memref.Load | memref.Store) -> None:
        ones = [1] * len(op.indices)
        element = emit(memref.SubView.of(op.memref, op.indices, ones, ones, ())) if ones else op.memref
        entry = self._function.body.entry
        with ir.Builder(entry, entry.first, op.location):
            cell = emit(memref.Alloca((), ir.MemRefType((), op.memref.type.element)))
        if isinstance(op, memref.Load):
            insert(gpu.Memcpy(dst=cell, src=element))
            current_rewriter().replace(op, memref.Load(cell, ()))
        else:
            insert(memref.Store(op.value, cell, ()))
            current_rewriter().replace(op, gpu.Memcpy(dst=element, src=cell))

    def _call(self, op: Op) -> None:
        """Give the callee copies on the host, and copy back what it may have changed."""
        if any(isinstance(type, ir.MEMREF_TYPES) for type in op.result_types):
            raise op.error("takes a buffer that kernels use and may return it; run --inline first")
        buffers = {at: host_copies.ranked(value) for at, value in enumerate(op.operands) if value in self._on_device}
        names: dict[Value, str] = {buffer: f"operand {at} of this call" for at, buffer in buffers.items()}
        groups = self._sharers([op.operands[at] for at in buffers]).values()
        shared = {host_copies.ranked(value) for group in groups if len(group) > 1 for value in group}
        doubtful = {buffer: name for buffer, name in names.items() if buffer in shared}
        assert_disjoint(doubtful, "another operand", written=doubtful, copied=doubtful)
        after, copies = ir.Builder.after(op), {buffer: host_copies.fetch(buffer) for buffer in names}
        for buffer, copy in copies.items():
            after.insert(gpu.Memcpy(dst=buffer, src=copy))
            after.insert(memref.Dealloc(copy))
        op.set_operands(
            host_copies.as_type(copies[buffers[at]], value.type) if at in buffers else value
            for at, value in enumerate(op.operands)
        )
