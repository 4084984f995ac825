"""The built-in passes, each loaded on first use. `__init__.pyi` lists them for type checkers."""

from pyopt.passes import table

__all__ = sorted(table.BY_CLASS_NAME)


def __getattr__(name: str) -> type:
    if name not in table.BY_CLASS_NAME:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return table.load(table.BY_CLASS_NAME[name])


def __dir__() -> list[str]:
    return __all__
