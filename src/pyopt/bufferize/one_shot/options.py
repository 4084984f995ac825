"""The settings of One-Shot Bufferize. The pass `OneShotBufferize` describes each one."""

from __future__ import annotations

from typing import Literal, NamedTuple, TypeAlias

LayoutPolicy: TypeAlias = Literal["infer-layout-map", "identity-layout-map", "fully-dynamic-layout-map"]
Heuristic: TypeAlias = Literal["bottom-up", "top-down", "bottom-up-from-terminators", "fuzzer"]


class BufferizationOptions(NamedTuple):
    allow_return_allocs: bool = True
    allow_return_allocs_from_loops: bool = False
    allow_unknown_ops: bool = False
    analysis_fuzzer_seed: int = 0
    analysis_heuristic: Heuristic = "bottom-up"
    buffer_alignment: int = 64
    bufferize_function_boundaries: bool = False
    check_parallel_regions: bool = True
    copy_before_write: bool = False
    dialect_filter: tuple[str, ...] = ()
    dump_alias_sets: bool = False
    function_boundary_type_conversion: LayoutPolicy = "infer-layout-map"
    must_infer_memory_space: bool = False
    no_analysis_func_filter: tuple[str, ...] = ()
    precise_analysis: bool = False
    print_conflicts: bool = False
    test_analysis_only: bool = False
    unknown_type_conversion: LayoutPolicy = "fully-dynamic-layout-map"
    use_encoding_for_memory_space: bool = False

    @staticmethod
    def of(settings: object) -> BufferizationOptions:
        """From a pass that has a field for each."""
        return BufferizationOptions(*(getattr(settings, name) for name in BufferizationOptions._fields))
