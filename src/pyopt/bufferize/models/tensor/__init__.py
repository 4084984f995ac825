"""Models for the `tensor` dialect."""

from pyopt.bufferize.models.tensor import creation, updates, views  # noqa: F401 (they register)
