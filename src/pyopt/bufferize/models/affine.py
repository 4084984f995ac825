"""Models for the `affine` dialect."""

from __future__ import annotations

from pyopt.bufferize.models._control import ChoiceModel, CountedLoopModel, YieldModel
from pyopt.bufferize.one_shot.interface import MODELS
from pyopt.dialects import affine

MODELS.register(affine.If)(ChoiceModel)
MODELS.register(affine.Yield)(YieldModel)


@MODELS.register(affine.For)
class _For(CountedLoopModel):
    def surely_runs(self, op: affine.For) -> bool:
        lower, upper = op.lower.constant, op.upper.constant
        return lower is not None and upper is not None and lower < upper
