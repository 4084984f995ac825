"""From tensors to buffers: One-Shot Bufferize, the interface through which it sees ops, and the reasons for copies."""

from pyopt.bufferize.buffer_types import BufferTypes
from pyopt.bufferize.context import Context
from pyopt.bufferize.destination import DestinationModel
from pyopt.bufferize.explanations import Explanation, Reason, explain_copies
from pyopt.bufferize.interface import MODELS, Access, Model
from pyopt.bufferize.rewriter import BufferRewriter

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
