"""Models for the `memref` dialect, where only a scope can yield tensors."""

from __future__ import annotations

from pyopt.bufferize.models._control import ChoiceModel, YieldModel
from pyopt.bufferize.one_shot.interface import MODELS
from pyopt.dialects import memref

MODELS.register(memref.AllocaScope)(ChoiceModel)
MODELS.register(memref.AllocaScopeReturn)(YieldModel)
