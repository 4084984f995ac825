"""The base of attributes, types and affine expressions: immutable values whose equality is identity."""

from __future__ import annotations

from collections.abc import MutableMapping
from typing import Any, ClassVar, Self, dataclass_transform
from weakref import WeakValueDictionary


@dataclass_transform(eq_default=False, frozen_default=True)
class Interned:
    """Declare fields as for a dataclass. Equal fields give the same object.

    A class made with `weak=True` lets go of unused instances, which suits those that hold much data.
    """

    _fields: ClassVar[tuple[str, ...]] = ()
    _instances: ClassVar[MutableMapping[tuple[Any, ...], Any]]

    def __init_subclass__(cls, weak: bool = False) -> None:
        own = [name for name, hint in cls.__annotations__.items() if "ClassVar" not in str(hint)]
        cls._fields = tuple(dict.fromkeys([*cls._fields, *own]))
        cls._instances = WeakValueDictionary() if weak else {}
        setattr(cls, "__match_args__", cls._fields)  # noqa: B010 (type checkers forbid the plain assignment)

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        if keywords:
            return cls._intern(arguments, keywords)
        try:
            return cls._instances[arguments]  # type: ignore[no-any-return]
        except (KeyError, TypeError):  # TypeError: a list stands for a tuple
            return cls._intern(arguments, keywords)

    @classmethod
    def _intern(cls, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Self:
        arguments = tuple(map(_frozen, arguments))
        rest = cls._fields[len(arguments) :]
        missing = any(name not in keywords and not hasattr(cls, name) for name in rest)
        if missing or len(arguments) > len(cls._fields) or keywords.keys() - rest:
            raise TypeError(f"{cls.__name__} takes ({', '.join(cls._fields)})")
        others = (_frozen(keywords[name]) if name in keywords else getattr(cls, name) for name in rest)
        fields = cls._canonical(*arguments, *others)
        fresh = object.__new__(cls)
        fresh.__dict__.update(zip(cls._fields, fields, strict=True))
        instance: Self = cls._instances.setdefault(fields, fresh)
        if not keywords:
            cls._instances[arguments] = instance
        return instance

    @classmethod
    def _canonical(cls, *fields: Any) -> tuple[Any, ...]:
        """Check the fields, and choose one among the ways to say the same thing."""
        return fields

    def replace(self, **changes: Any) -> Self:
        """This value with some fields changed."""
        return type(self)(*[changes.pop(name, getattr(self, name)) for name in self._fields], **changes)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable; use replace({name}=...)")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, name) for name in self._fields)


def _frozen(value: object) -> object:
    return tuple(value) if isinstance(value, list) else value
