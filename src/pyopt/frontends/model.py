"""What the front ends give, whatever the framework."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

from pyopt import backends, ir
from pyopt.dialects import func
from pyopt.ir.builtin.locations import as_attribute
from pyopt.runtime.calling import NAME, entry_function
from pyopt.runtime.numbers import Array
from pyopt.syntax import parse

if TYPE_CHECKING:
    from pyopt.backends.native import NativeFunction
    from pyopt.backends.native.profiles import Profile

_FOLDER = os.path.dirname(__file__)


class ImportedModel(NamedTuple):
    """`@main` takes the weights, in this order, and then the inputs. Each argument has its name as `pyopt.name`."""

    module: ir.Op
    weights: dict[str, Array]


def read_model(text: str, names: Sequence[str], weights: dict[str, Array]) -> ImportedModel:
    """Parses an exporter's text, names the arguments, and puts each op at the user's line of Python."""
    module = parse(text)
    function = entry_function(module)
    pairs = zip(function.argument_attributes(), names, strict=True)
    function.set_argument_attributes([{**attributes, NAME: ir.StringAttr(name)} for attributes, name in pairs])
    callers: dict[str, ir.Location] = {}
    # An op in a framework's library has no line, and takes that of what holds or calls it.
    for op in list(module.walk())[1:]:
        outer = (
            callers.get(op.sym_name)
            if isinstance(op, func.Func)
            else op.block.parent_op and op.block.parent_op.location
        )
        op.location = _python_line(as_attribute(op.location)) or outer or op.location
        if isinstance(op, func.Call):
            callers.setdefault(op.callee, op.location)
    return ImportedModel(module, weights)


@cache
def _python_line(location: ir.Attribute) -> ir.FileLoc | None:
    """The innermost frame that is the user's own code, or else the innermost."""
    frames = [frame for frame in _frames(location) if not frame.file.startswith("<")]
    return min(frames, key=lambda frame: "site-packages" in frame.file or frame.file.startswith(_FOLDER), default=None)


def _frames(location: ir.Attribute) -> list[ir.FileLoc]:
    match location:
        case ir.FileLoc():
            return [location]
        case ir.NameLoc(_, child):
            return _frames(child)
        case ir.CallSiteLoc(callee, caller):
            return _frames(callee) + _frames(caller)
        case ir.FusedLoc(parts):
            return [frame for part in parts for frame in _frames(part)]
    return []


class CompiledModel:
    """Call it as the model is called. `native` is the function on arrays behind it, which can be saved."""

    def __init__(
        self,
        model: ImportedModel,
        arguments_for: Callable[..., list[Array]],
        results_for: Callable[..., Any],
        **options: Any,
    ) -> None:
        """In `options`, a position counts the arrays among the inputs."""
        first = len(model.weights)
        constants = {first + at: array for at, array in (options.pop("constants", None) or {}).items()}
        donated = [first + at for at in options.pop("donate", ())]
        self._bound = {at - first for at in constants}
        self.native: NativeFunction = backends.compile(
            model.module, constants=dict(enumerate(model.weights.values())) | constants, donate=donated, **options
        )
        self._arguments_for, self._results_for = arguments_for, results_for

    def _arguments(self, inputs: Sequence[Any]) -> list[Array]:
        return [array for at, array in enumerate(self._arguments_for(inputs)) if at not in self._bound]

    def __call__(self, *inputs: Any) -> Any:
        results = self.native(*self._arguments(inputs))
        return self._results_for(inputs, [results] if len(self.native.signature.results) == 1 else list(results or ()))

    def profile(self, *inputs: Any) -> Profile:
        return self.native.profile(*self._arguments(inputs))

    def save(self, path: str | os.PathLike[str]) -> None:
        """`pyopt.load` gives the function back, on arrays, and needs no framework."""
        self.native.save(path)
