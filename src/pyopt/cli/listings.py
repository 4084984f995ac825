"""What `pyopt` says about its passes and dialects."""

from __future__ import annotations

import inspect

import click

from pyopt import plugins
from pyopt.ir import all_op_classes
from pyopt.ir.registry import dialect_of
from pyopt.manager import Pass, Pipeline, all_passes
from pyopt.manager.options import describe, to_text


def list_passes(formatter: click.HelpFormatter) -> None:
    """Writes a line for each pass, and one for each of its options."""
    classes = sorted(set(all_passes().values()), key=lambda pass_class: pass_class.name)
    for title, pipelines in (("Passes", False), ("Pipelines", True)):
        rows = []
        for pass_class in classes:
            if issubclass(pass_class, Pipeline) == pipelines:
                rows.append((f"--{pass_class.name}", " ".join(_text(pass_class).partition("\n\n")[0].split())))
                rows += [(f"    {option}", text) for option, text in _option_rows(pass_class)]
        _write_section(formatter, title, rows)


def describe_pass(formatter: click.HelpFormatter, pass_class: type[Pass]) -> None:
    names = [f"--{name}" for name, named in all_passes().items() if named is pass_class]
    with formatter.section(", ".join(names)):
        formatter.write("".join(f"  {line}".rstrip() + "\n" for line in _text(pass_class).splitlines()))
    _write_section(formatter, f'Options, as in --{pass_class.name}="a=1 b"', _option_rows(pass_class))


def list_dialects(formatter: click.HelpFormatter) -> None:
    plugins.load_installed()
    names = sorted({dialect_of(op_class.name) for op_class in all_op_classes()})
    formatter.write(f"Available Dialects: {','.join(names)}\n")


def _text(pass_class: type[Pass]) -> str:
    return inspect.cleandoc(pass_class.__doc__ or "")


def _option_rows(pass_class: type[Pass]) -> list[tuple[str, str]]:
    types = pass_class.option_types()
    return [
        (
            f"{option.name}=<{describe(types[field])}>",
            option.help + ("" if option.default in (None, (), "") else f" [default: {to_text(option.default)}]"),
        )
        for field, option in pass_class.options.items()
    ]


def _write_section(formatter: click.HelpFormatter, title: str, rows: list[tuple[str, str]]) -> None:
    if rows:
        with formatter.section(title):
            formatter.write_dl(rows, col_max=28)
