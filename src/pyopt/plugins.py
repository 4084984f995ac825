"""Loads plugins: Python modules that define ops, passes or their parts when they are imported."""

from __future__ import annotations

import os
import sys
from functools import cache

from pyopt import lazy
from pyopt.ir import UNKNOWN, Error, FileLoc, Location

__all__ = ["load_file", "load_installed"]

_GROUP = "pyopt.plugins"
_FILES: list[str] = []


@cache
def load_installed() -> None:
    """Import the entry points of the group `pyopt.plugins`.

    Listing them takes longer than reading most files, so call this only when a name is unknown, or to list names.
    """
    from importlib.metadata import entry_points

    for entry in sorted(entry_points(group=_GROUP), key=lambda entry: entry.name):
        try:
            entry.load()
        except Exception as failure:
            place = _failing_place(failure, entry.module.partition(".")[0])
            raise Error(f"the plugin '{entry.name}' failed to load: {_summary(failure)}", place) from failure


def load_module(name: str) -> None:
    """Import the module of a dialect that a plugin has registered."""
    try:
        lazy.load(name)
    except Exception as failure:
        place = _failing_place(failure, name.partition(".")[0])
        raise Error(f"the plugin '{name}' failed to load: {_summary(failure)}", place) from failure


def load_file(path: str | os.PathLike[str]) -> None:
    """Import a Python file, or the folder of a package, once however often it is named."""
    from importlib.machinery import SourceFileLoader
    from importlib.util import module_from_spec, spec_from_loader

    path = os.path.realpath(os.path.join(path, "__init__.py") if os.path.isdir(path) else path)
    if path in _FILES:
        return
    name = f"pyopt_plugin_{os.fsencode(path).hex()}"  # files in different folders may share a name
    loader = SourceFileLoader(name, path)
    spec = spec_from_loader(name, loader)
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    try:
        loader.exec_module(module)
    except Exception as failure:
        del sys.modules[name]
        error = Error(f"the plugin failed to load: {_summary(failure)}", _failing_place(failure, name))
        if isinstance(failure, ImportError) and "relative import" in str(failure):
            error.note("it is part of a package, so load its folder")
        raise error from failure
    _FILES.append(path)


def loaded_files() -> list[str]:
    """The paths that `load_file` has imported."""
    return list(_FILES)


def _failing_place(failure: Exception, package: str) -> Location:
    """The last line of the plugin's own that ran, or else that of its syntax error."""
    from traceback import walk_tb

    for frame, line in reversed(list(walk_tb(failure.__traceback__))):
        if frame.f_globals.get("__name__", "").partition(".")[0] == package:
            return FileLoc(frame.f_code.co_filename, line, 1)
    if isinstance(failure, SyntaxError) and failure.filename and failure.lineno:
        return FileLoc(failure.filename, failure.lineno, 1)
    return UNKNOWN


def _summary(failure: Exception) -> str:
    return failure.message if isinstance(failure, Error) else f"{type(failure).__name__}: {failure}"
