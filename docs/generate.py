"""Writes the parts of the manual that come from the code: `make docs`."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
from itertools import groupby
from pathlib import Path
from types import ModuleType

from pyopt import ir, passes
from pyopt.dialects import NAMES as BUILTIN_DIALECTS
from pyopt.ir.registry import dialect_of
from pyopt.manager import Pass, Pipeline, all_passes
from pyopt.manager.options import describe, to_text

PUBLIC_MODULES = (
    "pyopt",
    "pyopt.ir",
    "pyopt.ir.constraints",
    "pyopt.ir.kinds",
    "pyopt.ir.traits",
    "pyopt.syntax",
    "pyopt.analysis",
    "pyopt.rewrite",
    "pyopt.rewrite.emit",
    "pyopt.manager",
    "pyopt.transforms",
    "pyopt.transforms.linalg",
    "pyopt.bufferize",
    "pyopt.lowering",
    "pyopt.lowering.llvm",
    "pyopt.interpreter",
    "pyopt.backends",
    "pyopt.backends.export",
    "pyopt.schedules",
    "pyopt.frontends",
    "pyopt.checking",
    "pyopt.report",
    "pyopt.testing",
    "pyopt.plugins",
)
"""Besides `pyopt.passes` and the dialects, which have pages of their own."""

_DOCS = Path(__file__).parent
_NOTICE = "<!-- `make docs` writes all that follows, from the code. -->\n"


def pages() -> dict[Path, str]:
    """What each page should hold. The text before its notice is written by hand."""
    parts = {"passes.md": _passes(), "ops.md": _ops(), "api.md": _public_names()}
    return {Path(passes.__file__).with_suffix(".pyi"): _stub()} | {
        _DOCS / name: (_DOCS / name).read_text("utf-8").partition(_NOTICE)[0] + "\n".join([_NOTICE, *paragraphs])
        for name, paragraphs in parts.items()
    }


def _stub() -> str:
    """What `pyopt.passes` holds, for type checkers, which cannot follow its table."""
    classes = sorted((getattr(passes, name) for name in passes.__all__), key=lambda each: each.__module__)
    imports = [f"from {each.__module__} import {each.__name__} as {each.__name__}\n" for each in classes]
    return "".join(["# `make docs` writes this file, from table.py.\n", *imports])


def _passes() -> Iterator[str]:
    classes = sorted((getattr(passes, name) for name in passes.__all__), key=lambda pass_class: pass_class.name)
    for title, pipelines in (("Pipelines", True), ("Single passes", False)):
        yield f"## {title}\n"
        for pass_class in classes:
            if issubclass(pass_class, Pipeline) == pipelines:
                yield from _pass(pass_class)


def _pass(pass_class: type[Pass]) -> Iterator[str]:
    aliases = [f"--{name}" for name, named in all_passes().items() if named is pass_class and name != named.name]
    yield f"### `--{pass_class.name}`\n"
    yield f"`{pass_class.__name__}`{f', also {_codes(aliases)}' if aliases else ''}. {_prose(pass_class)}\n"
    types = pass_class.option_types()
    rows = [
        (f"`{option.name}`", f"`{describe(types[field])}`", _default(option.default), option.help.removesuffix("."))
        for field, option in pass_class.options.items()
    ]
    if rows:
        yield _table(("Option", "Takes", "Default", "Meaning"), rows)


def _default(value: object) -> str:
    return "" if value in (None, (), "") else f"`{to_text(value)}`"


def _ops() -> Iterator[str]:
    for dialect, classes in groupby(ir.all_op_classes(), lambda op_class: dialect_of(op_class.name)):
        if dialect in BUILTIN_DIALECTS:
            module = import_module(f"pyopt.dialects.{dialect}")
            names = {id(getattr(module, name)): name for name in exports(module)}
            rows = [(f"`{op.name}`", _constructors(op, names.pop(id(op))), _summary(op)) for op in classes]
            yield f"## `{dialect}`\n"
            yield _table(("Op", "Made by", "Notes"), rows)
            if names:
                yield f"The module also has {_codes(names.values())}.\n"


def exports(module: ModuleType) -> list[str]:
    """A dialect with no `__all__` exports its ops."""
    ops = (name for name, value in vars(module).items() if isinstance(value, type) and value in ir.all_op_classes())
    return getattr(module, "__all__", None) or list(ops)


def _constructors(op_class: type[ir.Op], name: str) -> str:
    """The class itself, and each method that makes one."""
    takes_fields = "values" in inspect.signature(op_class).parameters
    calls = [f"{name}({', '.join(op_class.schema.fields) if takes_fields else _parameters(op_class)})"]
    for method, member in vars(op_class).items():
        if isinstance(member, classmethod | staticmethod) and not method.startswith("_"):
            calls.append(f"{name}.{method}({_parameters(getattr(op_class, method))})")
    return _codes(calls)


def _parameters(function: Callable[..., object]) -> str:
    parameters = inspect.signature(function).parameters.values()
    return ", ".join(parameter.name for parameter in parameters if parameter.kind != parameter.VAR_KEYWORD)


def _public_names() -> Iterator[str]:
    rows = [(f"`{name}`", _codes(import_module(name).__all__)) for name in PUBLIC_MODULES]
    yield _table(("Module", "Names"), rows)


def _prose(thing: type) -> str:
    """Its own docstring. Markdown would take the `<...>` of a type for a tag, unless it is within backticks."""
    pieces = inspect.cleandoc(thing.__doc__ or "").split("`")
    return "`".join(piece if at % 2 else piece.replace("<", r"\<") for at, piece in enumerate(pieces))


def _summary(thing: type) -> str:
    return " ".join(_prose(thing).partition("\n\n")[0].split()).removesuffix(".")


def _codes(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    first, *rest = ["| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |\n" for row in (header, *rows)]
    return "".join([first, "|---" * len(header) + "|\n", *rest])


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
