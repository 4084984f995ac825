"""The built-in passes. Each is a thin class with typed options, and imports its implementation only when it runs."""

import pkgutil
from importlib import import_module

__all__: list[str] = []

for _module in pkgutil.iter_modules(__path__):
    _loaded = import_module(f"{__name__}.{_module.name}")
    globals().update({name: getattr(_loaded, name) for name in _loaded.__all__})
    __all__ += _loaded.__all__
