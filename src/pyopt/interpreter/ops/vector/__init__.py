"""The `vector` dialect. A vector is an array of its shape."""

from pyopt.interpreter.ops.vector import arithmetic, elements, irregular, masks, memory, output  # noqa: F401 (they register)
