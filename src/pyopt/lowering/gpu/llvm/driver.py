"""Lowers each `gpu.module` to the LLVM dialect and that of a vendor. The host's code stays as it is."""

from __future__ import annotations

from math import prod
from typing import ClassVar, Literal

from pyopt import ir
from pyopt.analysis import AliasAnalysis, get_analysis
from pyopt.dialects import arith, cf, func, gpu, llvm, memref, vector
from pyopt.ir import Op, Value
from pyopt.ir.traits import Terminator
from pyopt.lowering.gpu.buffers.kernel_buffers import is_buffer
from pyopt.lowering.gpu.devices import check_limits, find_device, is_shared
from pyopt.lowering.gpu.llvm.math import expand_functions
from pyopt.lowering.gpu.llvm.vendors import VENDORS, Dialect
from pyopt.lowering.gpu.options import ForChip
from pyopt.lowering.llvm import LLVMRewriter, LLVMTypeConverter, lower_to_llvm
from pyopt.lowering.llvm.descriptors import Descriptor, dense_strides
from pyopt.lowering.loops.affine import lower_affine
from pyopt.lowering.loops.linalg_to_loops import convert_linalg_to_loops
from pyopt.lowering.loops.scf_to_cf import convert_scf_to_cf
from pyopt.lowering.vector.transfers import lower_transfers
from pyopt.rewrite import Patterns
from pyopt.rewrite.emit import emit

_SPACES = {gpu.GLOBAL_SPACE: 1, gpu.WORKGROUP_SPACE: 3, gpu.PRIVATE_SPACE: 5}
_SHARED, _PRIVATE = llvm.PointerType(3), llvm.PointerType(5)
_ALIGNMENT = 16
_DYNAMIC_SHARED = "__dynamic_shared"

_PATTERNS = Patterns()


class _ConvertKernels(ForChip):
    vendor: ClassVar[Literal["nvptx", "amdgpu"]]

    def run(self, op: ir.Op) -> None:
        device, vendor = find_device(self.vendor, self.chip), VENDORS[self.vendor]
        modules = [module for module in op.walk(gpu.Module) if _may_target(module, vendor)]
        for module in modules:
            _lower_module(module, vendor)
            module.targets = module.targets or (vendor.target.for_chip(device.chip),)
        symbols = ir.SymbolTables()
        for launch in op.walk(gpu.LaunchFunc):
            if isinstance(kernel := symbols.lookup(launch, launch.kernel), llvm.Func) and kernel.parent_op in modules:
                check_limits(launch, kernel, device, symbols)


class ConvertGPUToNVVM(_ConvertKernels, name="convert-gpu-to-nvvm"):
    """Lower each gpu.module to the LLVM and NVVM dialects, and check its launches against the chip's limits."""

    vendor = "nvptx"


class ConvertGPUToROCDL(_ConvertKernels, name="convert-gpu-to-rocdl"):
    """Lower each gpu.module to the LLVM and ROCDL dialects, and check its launches against the chip's limits."""

    vendor = "amdgpu"


class _DeviceTypes(LLVMTypeConverter):
    def address_space(self, space: ir.Attribute | None) -> int | None:
        return _SPACES[space] if space in _SPACES else super().address_space(space)


def _may_target(module: gpu.Module, vendor: Dialect) -> bool:
    return not module.targets or any(isinstance(target, vendor.target) for target in module.targets)


def _lower_module(module: gpu.Module, vendor: Dialect) -> None:
    for op in module.walk(vector.Print):
        raise op.error("is in a kernel, which cannot print")
    for kernel in module.walk(gpu.Func):
        _make_plain(kernel, vendor)
    for function in module.walk(func.Func):
        _hoist_allocations(function)
    convert_linalg_to_loops(module, "scf")
    lower_affine(module)
    lower_transfers(module)
    expand_functions(module)
    convert_scf_to_cf(module)
    patterns = _PATTERNS + vendor.patterns
    declared = {function.sym_name for function in module.walk(ir.FunctionLike)}
    lower_to_llvm(module, patterns=patterns, types=_DeviceTypes(), full=True, legal=[vendor.name, gpu.Module])
    for call in module.walk(llvm.Call):
        if call.callee and call.callee not in declared:
            raise ir.Error(f"this needs @{call.callee} of the host's library, which no kernel can call", call.location)


def _make_plain(op: gpu.Func, vendor: Dialect) -> None:
    """Leaves a `func.func` that allocates its attributions, and whose attributes say what a kernel needs."""
    entry = op.body.entry
    builder = ir.Builder(entry, entry.first, op.location)
    spaces = dict.fromkeys(op.workgroup_attributions, gpu.WORKGROUP_SPACE)
    for buffer in reversed(entry.arguments[op.first_attribution :]):
        assert isinstance(buffer.type, ir.MemRefType)
        if buffer.type.dynamic_dims:
            raise op.error(f"needs a static shape for each attribution, unlike {buffer.type}")
        made = builder.emit(memref.Alloc((), buffer.type.replace(space=spaces.get(buffer, gpu.PRIVATE_SPACE))))
        buffer.replace_uses(
            made if made.type is buffer.type else builder.emit(memref.MemorySpaceCast(made, buffer.type))
        )
        entry.erase_argument(buffer.index)
    for end in op.walk(gpu.Return):
        ir.Builder.before(end).insert(func.Return(end.values))
        end.erase()
    if op.known_block_size:
        for size in op.walk(gpu.BlockDim):
            known = arith.Constant.of(op.known_block_size["xyz".index(size.dimension)], ir.INDEX)
            size.replace_with([ir.Builder.before(size).emit(known)])
    plain = ir.Builder.before(op).insert(func.Func(op.sym_name, op.function_type, ir.Region().take_blocks(op.body)))
    plain.set_argument_attributes(op.argument_attributes())
    plain.attributes.update(op.attributes)
    if op.kernel:
        plain.attributes.update({"gpu.kernel": ir.UNIT, f"{vendor.name}.kernel": ir.UNIT})
        if op.known_block_size:
            plain.attributes.update(vendor.block_size_attributes(op.known_block_size))
    op.erase()


def _hoist_allocations(function: func.Func) -> None:
    """A device has no heap: each allocation gets one fixed place, which serves every time that it runs."""
    aliases = get_analysis(AliasAnalysis, function)
    for end in (op for op in function.walk() if Terminator in op.traits):
        for made in (root.op for value in filter(is_buffer, end.operands) for root in aliases.origins(value)):
            if not isinstance(made, memref.AllocLike) or made.block.region is not end.block.region:
                continue
            if isinstance(end, func.Return) or made.block is not function.body.entry:
                raise made.error("is in a kernel, so its buffer cannot be carried out of its block")
    for op in function.walk(memref.Dealloc):
        op.erase()
    for allocation in function.walk(memref.AllocLike):
        if allocation.operands or allocation.result.type.layout is not None:
            raise allocation.error(
                f"is in a kernel, so it needs a static shape and no layout: {allocation.result.type}"
            )
        if allocation is not function.body.entry.first:
            allocation.move_to(function.body.entry, function.body.entry.first)


def _replace_buffer(op: Op, rewriter: LLVMRewriter, pointer: Value) -> bool:
    (type,) = op.result_types
    assert isinstance(type, ir.MemRefType)
    pointer = rewriter.in_space(pointer, rewriter.types.pointer_type(type))
    sizes = [size or 0 for size in type.shape]
    return rewriter.replace_memref(op, Descriptor(pointer, pointer, 0, sizes, dense_strides(rewriter, sizes)))


@_PATTERNS.on(memref.Alloc, memref.Alloca, benefit=2)
def _allocate(op: memref.AllocLike, rewriter: LLVMRewriter) -> bool:
    type = op.result.type
    count, element = prod(type.static_shape), rewriter.types(type.element)
    alignment = max(op.alignment or 1, _ALIGNMENT)
    if not is_shared(type):
        slot = llvm.Alloca(rewriter.value(count), element, _PRIVATE, alignment=alignment)
        return _replace_buffer(op, rewriter, emit(slot))
    array = llvm.ArrayType(count, element)
    variable = llvm.Global("__shared", array, None, "internal", alignment=alignment, address_space=_SHARED.space)
    variable.location = op.location
    name = rewriter.symbol_table.insert(variable, at_start=True)
    return _replace_buffer(op, rewriter, emit(llvm.AddressOf(name, _SHARED)))


@_PATTERNS.on(gpu.DynamicSharedMemory)
def _dynamic_shared_memory(op: gpu.DynamicSharedMemory, rewriter: LLVMRewriter) -> bool:
    """An external array of no length is what the launch gives a size. Only views of it have a size of their own."""
    if rewriter.symbol_table.get(_DYNAMIC_SHARED) is None:
        array = llvm.ArrayType(0, ir.I8)
        variable = llvm.Global(_DYNAMIC_SHARED, array, alignment=_ALIGNMENT, address_space=_SHARED.space)
        variable.location = op.location
        rewriter.symbol_table.insert(variable, at_start=True)
    return _replace_buffer(op, rewriter, emit(llvm.AddressOf(_DYNAMIC_SHARED, _SHARED)))


@_PATTERNS.on(gpu.GlobalId)
def _global_id(op: gpu.GlobalId, rewriter: LLVMRewriter) -> bool:
    block, size, thread = (emit(kind(op.dimension)) for kind in (gpu.BlockId, gpu.BlockDim, gpu.ThreadId))
    return rewriter.replace(op, arith.AddI(emit(arith.MulI(block, size)), thread))


@_PATTERNS.on(cf.Assert, benefit=2)
def _assert(op: cf.Assert, rewriter: LLVMRewriter) -> bool:
    """A kernel cannot print, so it just stops."""
    failing = rewriter.unless(rewriter.converted(op.condition))
    failing.insert(llvm.Trap())
    failing.insert(llvm.Unreachable())
    return rewriter.erase(op)
