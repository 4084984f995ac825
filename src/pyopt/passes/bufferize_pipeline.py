"""The pipeline from tensors to buffers."""

from __future__ import annotations

from collections.abc import Sequence

from pyopt.ir import Op
from pyopt.manager import Pass, Pipeline
from pyopt.passes.bufferization import OneShotBufferize
from pyopt.passes.buffers import BufferDeallocationPipeline, ConvertBufferizationToMemRef
from pyopt.passes.cleanup import CSE, Canonicalize
from pyopt.passes.lowering import ConvertElementwiseToLinalg
from pyopt.passes.signatures import RecordSignatures

__all__ = ["BufferizePipeline"]


class BufferizePipeline(Pipeline, name="bufferize-pipeline"):
    """Turn tensors into buffers that are all freed, with identity layouts in function types."""

    def passes(self, op: Op) -> Sequence[Pass]:
        return [
            RecordSignatures(),
            ConvertElementwiseToLinalg(),
            OneShotBufferize(
                bufferize_function_boundaries=True,
                allow_return_allocs_from_loops=True,
                function_boundary_type_conversion="identity-layout-map",
            ),
            Canonicalize(),
            CSE(),
            Canonicalize(),
            BufferDeallocationPipeline(),
            ConvertBufferizationToMemRef(),
        ]
