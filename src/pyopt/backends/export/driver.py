"""The steps from a module to the files of an export."""

from __future__ import annotations

import os
import re
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

from pyopt import ir
from pyopt.analysis.module_aliases import ModuleAliases
from pyopt.backends.building import hide_definitions
from pyopt.backends.export import weights
from pyopt.backends.export.buffers import allocate_results, move_off_stack
from pyopt.backends.export.c_source import Description, write_sources
from pyopt.backends.export.closing import close_over
from pyopt.backends.export.entry import flatten
from pyopt.backends.export.failures import return_failures
from pyopt.backends.export.interface import WORKSPACE_ALIGNMENT, Array, check_signature
from pyopt.backends.export.stack import fix_frames, stack_bytes
from pyopt.backends.export.weights import Weight
from pyopt.backends.inlining import limit_inlining
from pyopt.backends.machine_code import generate
from pyopt.backends.processors import processor_for
from pyopt.backends.protection import protect_arguments
from pyopt.dialects import func, llvm, memref
from pyopt.lowering.cpu.fusion import LinalgTileAndFuse
from pyopt.lowering.cpu.outlining import OutlineDeepLoops, OutlineKernels
from pyopt.lowering.runtime_checks import generate_runtime_verification
from pyopt.manager import Pass, PassManager
from pyopt.memory.buffers.results import BufferResultsToOutParams
from pyopt.memory.planning.arenas import Plan, element_width, plan_memory
from pyopt.memory.planning.requests import SearchBudget
from pyopt.passes.pipelines.bufferize import lower_front_ends
from pyopt.passes.pipelines.cpu import CPUPipeline
from pyopt.passes.pipelines.llvm import passes_from_buffers, passes_to_buffers
from pyopt.passes.pipelines.planning import Planning
from pyopt.runtime import safetensors
from pyopt.runtime.calling import entry_function
from pyopt.target import record_target


class Export(NamedTuple):
    files: dict[str, bytes]
    """The header, the object and the C sources, by name."""
    new_weights: bytes | None
    """What to store in the file of weights, if that did not exist."""
    description: Description


def export(
    module: ir.Op,
    name: str,
    *,
    entry: str | None = None,
    target: str | None = None,
    cpu: str | None = None,
    weights: str | os.PathLike[str] | None = None,
    embed_weights: bool = False,
    capacity: int = 0,
    time_limit: float | None = None,
    checked: bool = True,
) -> Export:
    """Compiles a function of `module`, which is left as it is. The keywords are the flags of `pyopt-export`."""
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) or name == "main":
        raise ir.Error(
            f"the name of an export must be a C identifier that starts with a letter and is not main: {name!r}"
        )
    ir.verify(module)
    program = module.clone()
    function = _entry(program, entry)
    check_signature(function)
    processor = processor_for(module, target, cpu)
    record_target(program, processor.target)
    close_over(function)
    arguments, results, bound, new_weights = _interface(function, Path(weights) if weights else None, embed_weights)
    lower_front_ends(program)
    if checked:
        generate_runtime_verification(program)

    planning, is_dynamic = Planning(capacity=capacity, time_limit=time_limit), _has_dynamic_buffers(program)
    if capacity and is_dynamic:
        raise function.error("has buffers of dynamic size, so its workspace cannot be held to a capacity")
    passes = CPUPipeline(parallel=False).passes_on_buffers(program)
    if is_dynamic:  # the sizes of a callee's buffers could not be followed
        passes = [each for each in passes if not isinstance(each, OutlineKernels | OutlineDeepLoops)]
    unfused = [each for each in passes if not isinstance(each, LinalgTileAndFuse)]
    plan = partial(_plan, function.sym_name, capacity or None)
    program, _ = planning.fit(program, partial(plan, unfused), partial(plan, passes))
    function = _entry(program, function.sym_name)
    flat = flatten(function, arguments, results)
    _refuse_heap(program)

    has_state = any(not each.constant for each in program.walk(memref.Global))
    run, failures = _lower(program, name, {"run_on_file" if bound else "run": function, **flat.queries})
    code, frames = generate(program, processor, "object")
    given = [array for array in arguments if array]
    description = Description(
        name, str(processor), given, results, flat, bound, failures, stack_bytes(run, frames), has_state
    )
    return Export({**write_sources(description), f"{name}.o": code}, new_weights, description)


def _entry(module: ir.Op, name: str | None) -> func.Func:
    function = entry_function(module, name)
    if not isinstance(function, func.Func):
        raise function.error("cannot be exported: the LLVM dialect hides the buffers that need a place")
    if function.parent_op is not module:
        raise function.error("cannot be exported from a nested module")
    return function


def _interface(
    function: func.Func, path: Path | None, embed: bool
) -> tuple[list[Array | None], list[Array], list[Weight], bytes | None]:
    """Returns the arguments, with None for each weight, the results, the weights, and the contents of a new file."""
    bound, new_file = _bind_weights(function, path, embed) if path else ({}, None)
    names = [f"argument{position}" for position in range(len(function.signature.inputs))]
    if embed:
        weights.embed(function, bound)
        names, bound = [name for position, name in enumerate(names) if position not in bound], {}
    unwritten = protect_arguments(function)
    arguments = [
        None if at in bound else Array(name, type, isinstance(type, ir.ShapedType) and at not in unwritten)
        for at, (name, type) in enumerate(zip(names, function.signature.inputs, strict=True))
    ]
    results = [Array(f"result{at}", type, True) for at, type in enumerate(function.signature.results)]
    return arguments, results, [bound[at] for at in sorted(bound)], new_file


def _bind_weights(function: func.Func, path: Path, embed: bool) -> tuple[dict[int, Weight], bytes | None]:
    try:
        tensors, new_file = safetensors.read(path.read_bytes(), str(path)), None
    except OSError as error:
        if embed or not isinstance(error, FileNotFoundError) or not (tensors := weights.constants_of(function)):
            raise ir.Error(f"cannot read '{path}': {error.strerror}") from None
        new_file = safetensors.write(tensors)
    bound = weights.named_arguments(function, tensors)
    if not embed:
        bound |= weights.lift_constants(function, tensors)
    if not bound:
        raise function.error(
            f"has no argument with the name, and no constant with the contents, of a tensor in '{path}'"
        )
    weights.protect(function, bound)
    return bound, new_file


def _has_dynamic_buffers(module: ir.Op) -> bool:
    types = {type for op in module.walk() if op.name.endswith(("alloc", "alloca", "empty")) for type in op.result_types}
    types.update(type for op in module.walk() for type in op.result_types if isinstance(type, ir.TensorType))
    types.update(type for function in module.walk(func.Func) for type in function.signature.inputs)
    return any(isinstance(type, ir.ShapedType) and type.dynamic_dims for type in types)


def _plan(name: str, capacity: int | None, passes: list[Pass], module: ir.Op, budget: SearchBudget) -> list[Plan]:
    """Lowers to loops over buffers, and gives the static temporaries a place in an argument."""
    out_parameters = BufferResultsToOutParams(hoist_static_allocs=True)
    PassManager([*passes_to_buffers(module), out_parameters, *passes]).run(module)
    move_off_stack(module)
    allocate_results(_entry(module, name), ModuleAliases(module))
    for alloc in module.walk(memref.Alloc):
        if alloc.result.type.space is not None or (alloc.alignment or 0) > WORKSPACE_ALIGNMENT:
            raise alloc.error(
                f"cannot be exported: the workspace is plain memory, aligned to {WORKSPACE_ALIGNMENT} bytes"
            )
    return plan_memory(module, budget, capacity=capacity, as_argument=True, closed=True)


def _refuse_heap(module: ir.Op) -> None:
    for op in module.walk():
        if isinstance(op, memref.Alloc) and not element_width(op):
            raise op.error(f"cannot be exported: the workspace holds dense arrays of numbers, unlike {op.result.type}")
        if isinstance(op, memref.Alloc | memref.Realloc):
            raise op.error(
                "cannot be exported: it needs a heap, since no one place serves all the buffers that it makes"
            )
    for free in module.walk(memref.Dealloc):
        raise free.error("cannot be exported: it frees what the caller owns")


def _lower(module: ir.Op, name: str, exported: dict[str, func.Func]) -> tuple[llvm.Func, list[str]]:
    """Returns the first exported function in the LLVM dialect, and the messages of its checks."""
    old_names = {suffix: each.sym_name for suffix, each in exported.items()}
    PassManager(passes_from_buffers()).run(module)
    symbols = ir.SymbolTable(module)
    lowered = {suffix: cast(llvm.Func, symbols.get(old)) for suffix, old in old_names.items()}
    run = next(iter(lowered.values()))
    failures = return_failures(run)
    for op in module.walk(llvm.Call):
        if op.callee in ("malloc", "aligned_alloc", "free"):
            raise ir.Error("this cannot be exported: it needs a heap", op.location)
    fix_frames(module)
    limit_inlining(module)
    hide_definitions(module)
    for suffix, each in lowered.items():
        each.sym_name, each.linkage = f"{name}_{suffix}", "external"
    return run, failures
