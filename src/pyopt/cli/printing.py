"""The flags of `pyopt` that say how IR is printed."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import click

from pyopt.cli.flags import CommandFlag
from pyopt.syntax import PrintOptions

_flag = partial(CommandFlag, section="Printing")

PRINT_FLAGS = (
    _flag("--mlir-print-op-generic", is_flag=True, help="Print every op in generic form."),
    _flag("--mlir-print-debuginfo", is_flag=True, help="Print locations."),
    _flag("--mlir-print-local-scope", is_flag=True, help="Print no aliases and no resources."),
    _flag(
        "--mlir-elide-elementsattrs-if-larger",
        type=click.IntRange(0),
        metavar="N",
        help="Leave out constants of more than N elements.",
    ),
)


def print_options(given: Mapping[str, Any]) -> PrintOptions:
    return PrintOptions(
        generic=given["mlir_print_op_generic"],
        debug_info=given["mlir_print_debuginfo"],
        local_scope=given["mlir_print_local_scope"],
        elide_elements_above=given["mlir_elide_elementsattrs_if_larger"],
    )
