"""The passes that lower the dialects which frameworks export."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import ClassVar

from pyopt import ir
from pyopt.ir import Op
from pyopt.ir.registry import dialect_of
from pyopt.lowering.frontends.driver import legalize
from pyopt.manager import Pass, Pipeline, option


class StablehloLegalizeToLinalg(Pass, name="stablehlo-legalize-to-linalg"):
    """Lower `stablehlo` and `chlo` to `linalg`, `tensor` and `scf`, and drop the shardings of `sdy`."""

    def run(self, op: Op) -> None:
        legalize(op, lambda each: dialect_of(each.name) in ("chlo", "sdy", "stablehlo"))
        for each in op.walk():
            _drop_shardings(each)
            if dialect_of(each.name) == "stablehlo":
                raise each.error("cannot be lowered: a tuple or a token must stay within its function and its loop")


def _drop_shardings(op: Op) -> None:
    def kept(attributes: Mapping[str, ir.Attribute]) -> dict[str, ir.Attribute]:
        return {key: value for key, value in attributes.items() if dialect_of(key) != "sdy"}

    if kept(op.attributes) != op.attributes:
        op.attributes = kept(op.attributes)
    if isinstance(op, ir.FunctionLike):
        op.set_argument_attributes(list(map(kept, op.argument_attributes())))
        op.set_result_attributes(list(map(kept, op.result_attributes())))


class TMTensorToLoops(Pass, name="tm-tensor-to-loops"):
    """Lower torch-mlir's `tm_tensor` to `linalg` and to loops on tensors."""

    def run(self, op: Op) -> None:
        legalize(op, lambda each: dialect_of(each.name) == "tm_tensor")


class _TosaStep(Pass):
    """MLIR divides the ops of `tosa` among several passes."""

    stems: ClassVar[tuple[str, ...]] = ()

    def takes(self, stem: str) -> bool:
        return stem in self.stems

    def run(self, op: Op) -> None:
        legalize(op, lambda each: dialect_of(each.name) == "tosa" and self.takes(each.name.removeprefix("tosa.")))


class TosaToArith(_TosaStep, name="tosa-to-arith"):
    """Lower the constants of `tosa`."""

    include_apply_rescale: bool = option(default=False, help="Lower tosa.apply_scale too.")
    stems = "const", "apply_scale"

    def takes(self, stem: str) -> bool:
        return stem == "const" or (stem == "apply_scale" and self.include_apply_rescale)


class TosaToLinalgNamed(_TosaStep, name="tosa-to-linalg-named"):
    """Lower the products, convolutions, poolings and transposes of `tosa`."""

    stems = (
        "avg_pool2d",
        "conv2d",
        "conv3d",
        "depthwise_conv2d",
        "matmul",
        "max_pool2d",
        "transpose",
        "transpose_conv2d",
    )


class TosaToMLProgram(_TosaStep, name="tosa-to-mlprogram"):
    """Lower the variables of `tosa`."""

    stems = "variable", "variable_read", "variable_write"


class TosaToSCF(_TosaStep, name="tosa-to-scf"):
    """Lower the control flow and the scatters of `tosa`."""

    stems = "cond_if", "scatter", "while_loop"


class TosaToTensor(_TosaStep, name="tosa-to-tensor"):
    """Lower the ops of `tosa` that `tensor` has too."""

    stems = "concat", "pad", "reshape", "slice"


_OTHER_STEPS = TosaToMLProgram, TosaToArith, TosaToSCF, TosaToTensor, TosaToLinalgNamed


class TosaToLinalg(_TosaStep, name="tosa-to-linalg"):
    """Lower the ops of `tosa` that no other pass does: elementwise ops, reductions, gathers, resizes and transforms."""

    def takes(self, stem: str) -> bool:
        return not any(stem in step.stems for step in _OTHER_STEPS)


class TosaToLinalgPipeline(Pipeline, name="tosa-to-linalg-pipeline"):
    """Lower all of `tosa`."""

    def passes(self, op: Op) -> Sequence[Pass]:
        steps = (step(include_apply_rescale=True) if step is TosaToArith else step() for step in _OTHER_STEPS)
        return [*steps, TosaToLinalg()]
