"""The flags of `pyopt` that say how IR is printed, and those that show what the passes do."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import click

from pyopt.cli.flags import CommandFlag
from pyopt.ir import Error, Op, Position, Source, emit
from pyopt.manager import Instrumentation, Pass, PassManager, Pipeline, PrintIR, find_pass
from pyopt.streams import open_output
from pyopt.syntax import PrintOptions

_print = partial(CommandFlag, section="Printing")
_watch = partial(CommandFlag, section="Watching passes, on standard error")
_switch = partial(_watch, is_flag=True)

PRINT_FLAGS = (
    _print("--mlir-print-op-generic", is_flag=True, help="Print every op in generic form."),
    _print("--mlir-print-debuginfo", is_flag=True, help="Print locations."),
    _print("--mlir-print-local-scope", is_flag=True, help="Print no aliases and no resources."),
    _print(
        "--mlir-elide-elementsattrs-if-larger",
        type=click.IntRange(0),
        metavar="N",
        help="Leave out constants of more than N elements.",
    ),
)
WATCH_FLAGS = (
    _watch("--mlir-print-ir-before", metavar="PASS,...", multiple=True, help="Print the IR before these passes."),
    _watch("--mlir-print-ir-after", metavar="PASS,...", multiple=True, help="Print the IR after these passes."),
    _switch("--mlir-print-ir-before-all", help="Print the IR before each pass."),
    _switch("--mlir-print-ir-after-all", help="Print the IR after each pass."),
    _switch("--mlir-print-ir-after-change", help="Print after a pass only if it changed the IR."),
    _switch("--mlir-print-ir-after-failure", help="Print after a pass only if it failed."),
    _switch("--dump-pass-pipeline", help="Print the pipeline as text."),
    _switch("--explain-copies", help="Say why each buffer and copy is made."),
    _switch("--mlir-timing", help="Report the time that each pass took."),
    _switch("--mlir-pass-statistics", help="Report what each pass counted."),
    _watch("--debug-only", type=click.Choice(["greedy-rewriter"]), help="Log each rewrite."),
)


def print_options(given: Mapping[str, Any]) -> PrintOptions:
    return PrintOptions(
        generic=given["mlir_print_op_generic"],
        debug_info=given["mlir_print_debuginfo"],
        local_scope=given["mlir_print_local_scope"],
        elide_elements_above=given["mlir_elide_elementsattrs_if_larger"],
    )


def ir_printers(given: Mapping[str, Any]) -> Iterator[Instrumentation]:
    """Yields the instrumentation that the `--mlir-print-ir-...` flags ask for, if any."""
    before, after = _chosen(given, "mlir_print_ir_before"), _chosen(given, "mlir_print_ir_after")
    changed, failed = given["mlir_print_ir_after_change"], given["mlir_print_ir_after_failure"]
    if changed or failed:
        after = after or [Pass]
    if before or after:
        options = print_options(given)
        yield PrintIR(before=before, after=after, only_changes=changed, only_failures=failed, options=options)


def _chosen(given: Mapping[str, Any], flag: str) -> list[type[Pass]]:
    chosen = [find_pass(name.strip()) for names in given[flag] for name in names.split(",")]
    for pass_class in chosen:
        if issubclass(pass_class, Pipeline):
            raise Error(f"'{pass_class.name}' is a pipeline; name one of its passes, which --mlir-timing lists")
    return [Pass] if given[f"{flag}_all"] else chosen


# Each of these surrounds all the passes, and imports what it needs only then, so that start-up stays quick.


@contextmanager
def explaining_copies() -> Iterator[None]:
    from pyopt.bufferize import explain_copies

    with explain_copies() as explanations:
        yield
    for each in sorted(explanations, key=lambda e: e.location.offset if isinstance(e.location, Position) else -1):
        emit(each.diagnostic)


@contextmanager
def reporting(source: Source, module: Op, manager: PassManager, path: str, times: Any = None) -> Iterator[None]:
    from pyopt.report import recording, render

    with recording(module, manager) as record:
        yield
    with open_output(path) as file:
        file.write(render(source, record, times).encode(errors="replace"))


@contextmanager
def logging_to_stderr(name: str) -> Iterator[None]:
    import logging

    logger, handler = logging.getLogger(name), logging.StreamHandler(sys.stderr)
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        logger.setLevel(level)
        logger.removeHandler(handler)
