"""The flags of `pyopt` that show what the passes do."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

import click

from pyopt.cli.feature import Feature
from pyopt.cli.flags import WATCHING, CommandFlag
from pyopt.cli.printing import print_options
from pyopt.ir import Error, Op, Source
from pyopt.manager import Pass, PassManager, Pipeline, PrintIR, Statistics, Timing, find_pass

_flag = partial(CommandFlag, section=WATCHING)
_switch = partial(_flag, is_flag=True)


class Dumps(Feature):
    flags = (
        _flag("--mlir-print-ir-before", metavar="PASS,...", multiple=True, help="Print the IR before these passes."),
        _flag("--mlir-print-ir-after", metavar="PASS,...", multiple=True, help="Print the IR after these passes."),
        _switch("--mlir-print-ir-before-all", help="Print the IR before each pass."),
        _switch("--mlir-print-ir-after-all", help="Print the IR after each pass."),
        _switch("--mlir-print-ir-after-change", help="Print after a pass only if it changed the IR."),
        _switch("--mlir-print-ir-after-failure", help="Print after a pass only if it failed."),
        _switch("--dump-pass-pipeline", help="Print the pipeline as text."),
    )

    def __init__(self, given: Mapping[str, Any], manager: PassManager) -> None:
        if given["dump_pass_pipeline"]:
            print(manager, file=sys.stderr)
        before, after = _chosen(given, "mlir_print_ir_before"), _chosen(given, "mlir_print_ir_after")
        changed, failed = given["mlir_print_ir_after_change"], given["mlir_print_ir_after_failure"]
        if changed or failed:
            after = after or [Pass]
        if before or after:
            options = print_options(given)
            manager.instrumentation.append(
                PrintIR(before=before, after=after, only_changes=changed, only_failures=failed, options=options)
            )


def _chosen(given: Mapping[str, Any], flag: str) -> list[type[Pass]]:
    chosen = [find_pass(name.strip()) for names in given[flag] for name in names.split(",")]
    for pass_class in chosen:
        if issubclass(pass_class, Pipeline):
            raise Error(f"'{pass_class.name}' is a pipeline; name one of its passes, which --mlir-timing lists")
    return [Pass] if given[f"{flag}_all"] else chosen


class Profile(Feature):
    flags = (
        _switch("--mlir-timing", help="Report the time that each pass took."),
        _switch("--mlir-pass-statistics", help="Report what each pass counted."),
    )

    def __init__(self, given: Mapping[str, Any], manager: PassManager) -> None:
        self._timing = Timing() if given["mlir_timing"] else None
        statistics = Statistics() if given["mlir_pass_statistics"] else None
        self._instruments = [instrument for instrument in (statistics, self._timing) if instrument]
        manager.instrumentation += self._instruments

    def parsing(self, part: Source) -> AbstractContextManager[object]:
        return self._timing.measure("Parser") if self._timing else nullcontext()

    def printing(self, module: Op) -> AbstractContextManager[object]:
        return self._timing.measure("Output") if self._timing else nullcontext()

    def finish(self) -> int:
        for instrument in self._instruments:
            print(instrument.report(), file=sys.stderr)
        return 0


class DebugLog(Feature):
    flags = (_flag("--debug-only", type=click.Choice(["greedy-rewriter"]), help="Log each rewrite."),)

    def __init__(self, given: Mapping[str, Any], manager: PassManager) -> None:
        self._log: str | None = given["debug_only"]

    def transforming(self, module: Op) -> AbstractContextManager[object]:
        return _logging_to_stderr(f"pyopt.{self._log}") if self._log else nullcontext()


@contextmanager
def _logging_to_stderr(name: str) -> Iterator[None]:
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
