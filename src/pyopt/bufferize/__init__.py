"""From tensors to buffers: One-Shot Bufferize, the interface through which it sees ops, and the reasons for copies."""

from pyopt.bufferize.explain.explanations import Explanation, Reason, explain_copies
from pyopt.bufferize.one_shot.buffer_types import BufferTypes
from pyopt.bufferize.one_shot.context import Context
from pyopt.bufferize.one_shot.destination import DestinationModel
from pyopt.bufferize.one_shot.interface import MODELS, Access, Model
from pyopt.bufferize.one_shot.rewriter import BufferRewriter

__all__ = [
    "MODELS",
    "Access",
    "BufferRewriter",
    "BufferTypes",
    "Context",
    "DestinationModel",
    "Explanation",
    "Model",
    "Reason",
    "explain_copies",
]
