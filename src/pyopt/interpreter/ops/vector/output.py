"""Printing."""

from __future__ import annotations

from typing import Any

import numpy as np

from pyopt import ir
from pyopt.dialects import vector
from pyopt.interpreter import Machine, evaluates
from pyopt.interpreter.values.poison import as_shaped, defined
from pyopt.runtime.numbers import Integer, unsigned
from pyopt.runtime.printing import PUNCTUATION, vector_text


@evaluates(vector.Print)
def _print(machine: Machine, op: vector.Print, source: Any) -> None:
    if op.string_literal is not None:
        machine.output.write(op.string_literal.encode(errors="surrogateescape").decode(errors="replace"))
        return
    text = ""
    if op.source is not None:
        type, scalar = op.source.type, ir.element_of(op.source.type)
        array = defined(as_shaped(source, type))
        if isinstance(scalar, Integer) and (scalar is ir.INDEX or scalar.width == 1):
            array = np.asarray(unsigned(array, scalar))
        lanes = array.tolist()
        text = vector_text([lanes] if isinstance(type, ir.VectorType) and not type.rank else lanes)
    machine.output.write(text + PUNCTUATION[op.punctuation])
