"""Tables that fill on first need: op classes by name, and the behaviour that other layers attach to ops."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

from pyopt import lazy
from pyopt.ir.late import resolve

if TYPE_CHECKING:
    from pyopt.ir.builtin.base import Attribute
    from pyopt.ir.graph.operation import Op

T = TypeVar("T")
_F = TypeVar("_F")

_BUILT_IN = "pyopt.dialects"
_DIALECT_MODULES: dict[str, str] = {}

OP_CLASSES: dict[str, type[Op]] = {}
"""The ops of the dialects loaded so far."""

AttributeChecks: TypeAlias = dict[str, Callable[["Op", str, "Attribute"], None]]
"""By an attribute's name, or else by its dialect. A check is given the op, the name and the attribute."""
ATTRIBUTE_CHECKS: AttributeChecks = {}
"""For the discardable attributes of any op."""
ARGUMENT_CHECKS: AttributeChecks = {}
"""For the attributes of a function's arguments."""


def dialect_of(name: str) -> str:
    """`arith` for `arith.addi`, `#arith.fastmath` or `!arith.x`."""
    return name.lstrip("#!").partition(".")[0]


def register_dialect(dialect: str, module: str) -> None:
    """Have a module imported when an op, a type or an attribute of the dialect is first met."""
    if _dialect_modules().setdefault(dialect, module) != module:
        raise ValueError(f"the dialect '{dialect}' is already defined by {_DIALECT_MODULES[dialect]}")


def _dialect_modules() -> dict[str, str]:
    lazy.load(_BUILT_IN)  # which registers its dialects, as a plugin does
    return _DIALECT_MODULES


def is_built_in_dialect(dialect: str) -> bool:
    return _dialect_modules().get(dialect, "").startswith(_BUILT_IN)


def _import_dialect(dialect: str) -> bool:
    """Whether the dialect is registered."""
    module = _DIALECT_MODULES.get(dialect) or _dialect_modules().get(dialect)
    if module is None:
        return False
    if module.startswith(_BUILT_IN):
        lazy.load(module)
    else:
        resolve("pyopt.plugins:load_module")(module)
    return True


def load_dialect(dialect: str) -> bool:
    """Whether the dialect is known: it is registered, or a plugin has defined an op of it."""
    return _import_dialect(dialect) or any(dialect_of(name) == dialect for name in list(OP_CLASSES))


def check_attributes(op: Op, attributes: Mapping[str, Attribute], checks: AttributeChecks) -> None:
    for key, attribute in attributes.items():
        dialect = dialect_of(key)
        if "." in key and _import_dialect(dialect) and (check := checks.get(key) or checks.get(dialect)):
            check(op, key, attribute)


def refuse_attribute(op: Op, key: str, attribute: Attribute) -> None:
    """The check for a dialect that has no attributes but those with checks of their own."""
    raise op.error(f"has the attribute '{key}', which the dialect '{dialect_of(key)}' does not define for this place")


def find_op_class(name: str) -> type[Op] | None:
    _import_dialect(dialect_of(name))
    return OP_CLASSES.get(name)


def all_op_classes() -> list[type[Op]]:
    for dialect in list(_dialect_modules()):
        _import_dialect(dialect)
    return [OP_CLASSES[name] for name in sorted(OP_CLASSES)]


def check_op_key(key: object) -> None:
    """Raise a TypeError unless a key of a table or a pattern is an op's class or name."""
    if not isinstance(key, str) and not (isinstance(key, type) and hasattr(key, "traits")):
        advice = "; a decorator needs the op in parentheses" if callable(key) else ""
        raise TypeError(f"expected an op's class or name, not {getattr(key, '__name__', repr(key))}{advice}")


def per_class(function: Callable[[type[Op]], T]) -> Callable[[type[Op]], T]:
    """`functools.cache` for a function of an op class, which type checkers do not see as hashable."""
    return cache(function)  # type: ignore[return-value]


def load_part(package: str, dialect: str) -> None:
    """Import the module that a package has for a built-in dialect, if it has one."""
    if module := _module_name(package, dialect):
        lazy.load(module)


@cache
def _module_name(package: str, dialect: str) -> str | None:
    name = f"{package}.{dialect}"
    return name if is_built_in_dialect(dialect) and find_spec(name) else None


class Registry(Generic[T]):
    """Behaviour attached to ops from outside, such as how to fold or evaluate them.

    A key is an op class, a base class shared by a family of ops, or an op's name (which also serves for ops that
    exist only in generic form). The most specific key wins, and a later entry replaces an earlier one. The built-in
    entries for a dialect live in the module `package.dialect`, which is imported on first need.
    """

    def __init__(self, package: str, check: Callable[[type[Op] | str, T], None] | None = None) -> None:
        """`check` is given each key and entry that is added, and raises a TypeError if they will not do."""
        self._package = package
        self._check = check
        self._entries: dict[type | str, T] = {}
        self._resolved: dict[type, T | None] = {}

    def add(self, key: type[Op] | str, entry: T) -> None:
        check_op_key(key)
        if self._check:
            self._check(key, entry)
        self._load_builtins(key if isinstance(key, str) else key.name)  # so that they cannot replace this entry
        self._entries[key] = entry
        self._resolved.clear()

    def register(self, *keys: type[Op] | str) -> Callable[[_F], _F]:
        """Decorates the entry for `keys`. A class is entered as an instance of itself."""
        for key in keys:
            check_op_key(key)

        def enter(entry: Any) -> Any:
            for key in keys:
                self.add(key, entry() if isinstance(entry, type) else entry)
            return entry

        return enter

    def get(self, op_class: type[Op]) -> T | None:
        try:
            return self._resolved[op_class]
        except KeyError:
            self._load_builtins(op_class.name)
            keys = (op_class.name, *op_class.__mro__)
            found = next((self._entries[key] for key in keys if key in self._entries), None)
            return self._resolved.setdefault(op_class, found)

    def _load_builtins(self, op_name: str) -> None:
        load_part(self._package, dialect_of(op_name))


def op_name(op: str | type[Op]) -> str:
    """The name of an op, given that or its class."""
    if isinstance(op, str):
        return op
    if not isinstance(op, type) or not vars(op).get("name"):
        raise TypeError(f"expected the name of an op, or a class that defines one, not {op!r}")
    return op.name
