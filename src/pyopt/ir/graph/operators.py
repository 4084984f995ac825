"""Python's operators on values. They emit at the insertion point, which `with builder:` sets."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, overload

from pyopt.ir.diagnostics import MisuseError
from pyopt.ir.late import resolve

if TYPE_CHECKING:
    from pyopt.ir.graph.builder import Builder
    from pyopt.ir.graph.values import Value


ENTERED: ContextVar[tuple[Builder, Any] | None] = ContextVar("builders", default=None)
"""The builders whose `with` statements are running, as a linked list from the innermost."""


def current_builder() -> Builder:
    """The builder of the innermost `with builder:`. In a pattern, that is its rewriter."""
    entered = ENTERED.get()
    if entered is None:
        raise MisuseError("there is no insertion point; build within `with builder:`")
    return entered[0]


def _operator(symbol: str) -> tuple[Callable[[Any, Value | float], Value], Callable[[Any, float], Value]]:
    """The method for an operator, and the reflected one."""

    def method(value: Any, other: Any) -> Any:
        return current_builder().compute(symbol, value, other)

    def reflected(value: Any, other: Any) -> Any:
        return current_builder().compute(symbol, other, value)

    return method, reflected


class Operators:
    """Each operator means what it does on Python's numbers, in the width of the type. A number stands for a constant.

    Comparisons are left out: `==` must tell values apart, and `max(size, 1)` must fail rather than take one at random.
    """

    __slots__ = ()
    __array_ufunc__ = None  # so that `array + value` comes here, and not to numpy
    __iter__ = None  # or subscripts would make every value an endless sequence

    __add__, __radd__ = _operator("+")
    __sub__, __rsub__ = _operator("-")
    __truediv__, __rtruediv__ = _operator("/")
    __floordiv__, __rfloordiv__ = _operator("//")
    __mod__, __rmod__ = _operator("%")
    __and__, __rand__ = _operator("&")
    __or__, __ror__ = _operator("|")
    __xor__, __rxor__ = _operator("^")
    __lshift__, __rlshift__ = _operator("<<")
    __rshift__, __rrshift__ = _operator(">>")

    @overload
    def __mul__(self, other: int) -> Value | int: ...
    @overload
    def __mul__(self, other: Value | float) -> Value: ...
    def __mul__(self: Any, other: Value | float) -> Any:
        """An index times 0 is the int 0, so that an offset or a size stays static."""
        return current_builder().compute("*", self, other)

    __rmul__ = __mul__

    def __getitem__(self, subscripts: Any) -> Value:
        """An element of a tensor, a memref or a vector."""
        return resolve("pyopt.rewrite.emit.subscripts:read")(self, subscripts)  # type: ignore[no-any-return]

    def __setitem__(self, subscripts: Any, element: Value | float) -> None:
        resolve("pyopt.rewrite.emit.subscripts:write")(self, subscripts, element)

    def __neg__(self: Any) -> Value:
        return current_builder().compute("neg", self)  # type: ignore[no-any-return]

    def __invert__(self: Any) -> Value:
        return current_builder().compute("^", self, -1)  # type: ignore[no-any-return]
