"""The settings of One-Shot Bufferize."""

from __future__ import annotations

from typing import Literal, TypeAlias

from pyopt.manager import Pass, option

LayoutPolicy: TypeAlias = Literal["infer-layout-map", "identity-layout-map", "fully-dynamic-layout-map"]
Heuristic: TypeAlias = Literal["bottom-up", "top-down", "bottom-up-from-terminators", "fuzzer"]


class BufferizationOptions(Pass):
    allow_return_allocs: bool = option(default=True, help="Let a function return a buffer that it allocated.")
    allow_return_allocs_from_loops: bool = option(default=False, help="Let a loop yield another buffer than it got.")
    allow_unknown_ops: bool = option(default=False, help="Leave tensor ops that have no model as they are.")
    analysis_fuzzer_seed: int = option(default=0, help="If not 0, decide in a random order with this seed.")
    analysis_heuristic: Heuristic = option(default="bottom-up", help="The order in which operands are decided.")
    buffer_alignment: int = option(default=64, help="The alignment of new buffers in bytes; 0 for none.")
    bufferize_function_boundaries: bool = option(default=False, help="Also change function types and calls.")
    check_parallel_regions: bool = option(default=True, help="Give each parallel iteration its own temporaries.")
    copy_before_write: bool = option(default=False, help="Copy on every write.")
    dialect_filter: tuple[str, ...] = option(default=(), help="Bufferize only the ops of these dialects.")
    dump_alias_sets: bool = option(default=False, help="With test-analysis-only, show each tensor's alias set.")
    function_boundary_type_conversion: LayoutPolicy = option(
        default="infer-layout-map", help="Layouts in function types."
    )
    must_infer_memory_space: bool = option(default=False, help="Never assume the default memory space.")
    no_analysis_func_filter: tuple[str, ...] = option(default=(), help="Copy on every write in these functions.")
    precise_analysis: bool = option(default=False, help="Prove more writes harmless than MLIR does.")
    print_conflicts: bool = option(default=False, help="With test-analysis-only, mark the ops of each conflict.")
    test_analysis_only: bool = option(default=False, help="Only write the decisions into the IR as attributes.")
    unknown_type_conversion: LayoutPolicy = option(default="fully-dynamic-layout-map", help="Layouts from unknown ops.")
    use_encoding_for_memory_space: bool = option(default=False, help="Take a tensor's encoding as its memory space.")
