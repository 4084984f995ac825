"""From a function at any level to machine code for this process."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, TypeAlias

from pyopt import ir
from pyopt.backends import host
from pyopt.backends.native.artifact import Artifact, BuildRequest, Frame
from pyopt.backends.native.call_memory import CACHE_LINE
from pyopt.backends.native.checks import insert_checks
from pyopt.backends.native.elements import TYPES
from pyopt.backends.native.passing import ByDescriptor, ByValue, passing_for
from pyopt.backends.native.program import NativeProgram
from pyopt.backends.protection import protect_arguments
from pyopt.dialects import llvm, memref
from pyopt.lowering.llvm.functions.convention import function_type
from pyopt.manager import PassManager
from pyopt.memory.planning.arenas import plan_memory
from pyopt.memory.planning.requests import SearchBudget
from pyopt.passes.pipelines.cpu import CPUPipeline
from pyopt.passes.pipelines.llvm import passes_from_buffers, passes_to_buffers
from pyopt.runtime.calling import entry_function
from pyopt.runtime.mutation import mutable_positions

_LAST_STEP = "convert-to-llvm{full}"
"""All that the checks need in a module that came in the LLVM dialect."""


class Settings(NamedTuple):
    pipeline: str | None
    threads: int
    checked: bool


Step: TypeAlias = Callable[[ir.Op], object]


def _default_passes(module: ir.Op, threads: int, before: Sequence[Step], after: Sequence[Step]) -> list[Step]:
    """`--cpu-pipeline`, with the temporaries of a program on tensors in one arena, which the engine keeps."""
    pipeline = CPUPipeline(parallel=threads > 1)
    on_buffers = PassManager(pipeline.passes_on_buffers(module))
    planning = (
        []
        if _has_own_heap(module)
        else [partial(plan_memory, budget=SearchBudget(0), alignment=CACHE_LINE, as_argument=False)]
    )
    first, last = (
        PassManager([*pipeline.passes_on_tensors(module), *passes_to_buffers(module)]),
        PassManager(passes_from_buffers()),
    )
    return [first.run, *before, on_buffers.run, *planning, *after, last.run]


def _has_own_heap(module: ir.Op) -> bool:
    return any(isinstance(op, memref.Alloc | memref.Realloc | memref.Dealloc) for op in module.walk())


def build(
    request: BuildRequest, settings: Settings, before: Sequence[Step] = (), after: Sequence[Step] = ()
) -> Artifact:
    """`before` and `after` run around the passes on buffers."""
    source, signature = request.function, request.signature
    name, location, module = source.sym_name, source.location, source.outermost()
    inputs, results = _passings(source, signature)
    mutable, unwritten = mutable_positions(source, signature), protect_arguments(source)
    pipeline = _LAST_STEP if is_lowered(module) else settings.pipeline
    steps = [PassManager.parse(pipeline).run] if pipeline else _default_passes(module, settings.threads, before, after)
    faults = insert_checks(module, source) if settings.checked else []
    function = _lowered(module, name, steps)
    lowered = ir.FunctionType(*(tuple(passing.type for passing in each) for each in (inputs, results)))
    if function.function_type is not (wanted := function_type(TYPES, lowered, function.function_type.variadic)):
        raise function.error(f"has the type {function.function_type}, but {signature} lowers to {wanted}")

    spans = [range(*ends) for ends in pairwise(accumulate((passing.parameters for passing in inputs), initial=0))]
    program = NativeProgram(
        function, settings.threads, faults, [parameter for at in unwritten for parameter in spans[at]]
    )
    code = host.optimized(program.module)
    read_only = list(map(_is_read_only, code.get_function(program.function.sym_name).arguments))
    written = [
        at
        for at, (passing, span) in enumerate(zip(inputs, spans, strict=True))
        if isinstance(passing, ByDescriptor)
        and at not in unwritten
        and not passing.is_read_only(read_only[span.start : span.stop])
    ]
    return Artifact(
        name=name,
        location=location,
        seen=request.seen,
        signature=signature,
        bound=request.bound,
        donated=request.donated,
        returned=request.returned,
        code=host.machine().emit_object(code),
        entry=program.entry,
        imports=[each.name for each in code.functions if each.is_declaration],
        constants=program.constants,
        frame=_frame(program.frame, spans, results),
        alignment=program.alignment,
        written=written,
        mutable=mutable,
        failures=program.failures,
        calls_c=program.calls_c,
        has_state=program.has_state,
        keeps_pointers=program.keeps_pointers,
    )


def _passings(function: ir.FunctionLike, signature: ir.FunctionType) -> list[list[ByValue | ByDescriptor]]:
    try:
        return [list(map(passing_for, types)) for types in (signature.inputs, signature.results)]
    except ir.Error as error:
        is_bare = isinstance(function, llvm.Func) and signature is function.signature
        advice = "; a function that another tool has lowered needs its signature from before" if is_bare else ""
        raise ir.Error(error.message + advice, function.location) from None


def _frame(frame: llvm.StructType, spans: Sequence[range], results: Sequence[ByValue | ByDescriptor]) -> Frame:
    offsets = llvm.member_offsets(frame)
    within = llvm.member_offsets(llvm.StructType(tuple(TYPES(passing.type) for passing in results)))
    alignment = max(llvm.alignment_of(frame), CACHE_LINE)
    return Frame(
        llvm.size_of(frame), alignment, [offsets[span.start] for span in spans], [offsets[-1] + each for each in within]
    )


def is_lowered(module: ir.Op) -> bool:
    return all(op.name.startswith("llvm.") or op.name == "builtin.module" for op in module.walk())


def _lowered(module: ir.Op, name: str, steps: Sequence[Step]) -> llvm.Func:
    """The function of that name, once the module has only the LLVM dialect."""
    if not is_lowered(module):
        entry_function(module, name).properties.pop("sym_visibility", None)  # passes may change or drop what is private
        for step in steps:
            step(module)
    function = entry_function(module, name)
    if not isinstance(function, llvm.Func):
        raise function.error("cannot be compiled for this machine")
    return function


def _is_read_only(argument: Any) -> bool:
    """Whether LLVM has proved that nothing is stored through an argument."""
    return any(word in (b"readonly", b"readnone") for word in argument.attributes)
