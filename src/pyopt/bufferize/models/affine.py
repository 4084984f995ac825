"""Models for the `affine` dialect."""

from __future__ import annotations

from pyopt.bufferize.models._control import ChoiceModel, CountedLoopModel, YieldModel
from pyopt.bufferize.one_shot.interface import MODELS
from pyopt.dialects import affine

MODELS.register(affine.If)(ChoiceModel)
MODELS.register(affine.Yield)(YieldModel)
MODELS.register(affine.For)(CountedLoopModel)
