"""`pyopt`: parse, run passes, print."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from functools import partial
from itertools import pairwise
from typing import Any, BinaryIO

import click

from pyopt.cli import listings, watching
from pyopt.cli.checks import CHECK_FLAGS, Checks
from pyopt.cli.command import Command, run_as_process
from pyopt.cli.failures import BUG, FAULT, report_failure
from pyopt.cli.flags import COMMON_PARAMETERS, FILES, OUTPUT_FLAG, CommandFlag
from pyopt.cli.overwriting import MLIR, File, check_outputs
from pyopt.ir import Diagnostic, Error, Op, Source, emit, handling_diagnostics
from pyopt.ir.diagnostics import did_you_mean
from pyopt.manager import PassManager, Statistics, Timing, find_pass
from pyopt.manager.base import is_pass, pass_names, renaming
from pyopt.manager.pipeline_text import make_pass
from pyopt.streams import open_output, read_input
from pyopt.syntax.parsing.files import parse_source
from pyopt.syntax.printing.printer import generic_if_invalid, print_chunks

_SEPARATOR = "// -----"
_PIPELINE = "pass-pipeline"

_files = partial(CommandFlag, section=FILES)
_passes = partial(CommandFlag, section="Passes")
_PARAMETERS = (
    OUTPUT_FLAG,
    _files("--split-input-file", is_flag=True, help=f"Treat each part between '{_SEPARATOR}' lines as a file."),
    _files("--verify-diagnostics", is_flag=True, help="Check diagnostics against 'expected-error' comments."),
    _files("--report", metavar="FILE.html", help="Also write a page on the run."),
    _passes("--step", "steps", multiple=True, hidden=True),
    _passes(f"--{_PIPELINE}", metavar="TEXT", help="Run passes given as 'builtin.module(func.func(cse))'."),
    _passes("--verify-each/--no-verify-each", default=True, help="Verify after each pass, which is the default."),
    _passes("--list-passes", is_flag=True, help="List the passes and their options."),
    _passes("--show-dialects", is_flag=True, help="List the dialects."),
    _passes("--mlir-disable-threading", is_flag=True, hidden=True),  # there are no threads
    *watching.PRINT_FLAGS,
    *CHECK_FLAGS,
    *watching.WATCH_FLAGS,
    *COMMON_PARAMETERS,
    CommandFlag("-h", "--help", is_flag=True, help="Show this, or with a pass, help for that pass."),
)


class _OptCommand(Command):
    """Any flag that is not an option names a pass. Passes and pipelines become `--step`, to keep their order."""

    def respell_unknown(self, argument: str, known: list[str]) -> list[str]:
        return ["--step", argument.lstrip("-")]

    def advise(self, word: str) -> str:
        return super().advise(word) or _as_pass_option(word, click.get_current_context().params["steps"])

    def respell(self, ctx: click.Context, arguments: Iterator[str]) -> Iterator[str]:
        respelled = super().respell(ctx, arguments)
        for argument in respelled:
            text = next(respelled, None) if argument == f"--{_PIPELINE}" else None
            yield argument if text is None else f"--step={_PIPELINE}={text}"


@click.command(
    "pyopt", cls=_OptCommand, params=[*_PARAMETERS], add_help_option=False, options_metavar="[FLAG|--PASS]..."
)
def command(**given: Any) -> int:
    """Read MLIR from FILE or standard input, run passes in the order given, and print the result.

    \b
    pyopt model.mlir --canonicalize --one-shot-bufferize="bufferize-function-boundaries"
    pyopt model.mlir --lower-to-llvm-pipeline -o lowered.mlir
    pyopt --one-shot-bufferize --help
    """
    try:
        if given["help"] or given["list_passes"] or given["show_dialects"]:
            click.echo(_listing(given), nl=False)
            return 0
        run = _Run(given)
    except Error as error:
        raise click.UsageError(error.message) from None
    _check_files(given)
    return run.process(read_input(given["input_path"]))


def _check_files(given: Mapping[str, Any]) -> None:
    printed = MLIR
    if given["verify_diagnostics"]:
        printed = "MLIR without the parts that fail"
    elif given["mlir_elide_elementsattrs_if_larger"] is not None:
        printed = "MLIR without its large constants"
    inputs = [File(f"--{mode}-against", given[f"{mode}_against"], MLIR) for mode in ("check", "prove")]
    inputs.append(File("--inputs", given["inputs"], "arguments"))
    outputs = [File("the output", given["output_path"], printed), File("--report", given["report"], "a page of HTML")]
    check_outputs(given["input_path"], inputs, outputs)


def _listing(given: Mapping[str, Any]) -> str:
    context = click.get_current_context()
    formatter = context.make_formatter()
    named = [name for step in given["steps"] if (name := step.partition("=")[0]) != _PIPELINE]
    if given["list_passes"]:
        listings.list_passes(formatter)
    elif given["show_dialects"]:
        listings.list_dialects(formatter)
    elif named or (given["input_path"] != "-" and is_pass(given["input_path"])):
        for name in named or [given["input_path"]]:
            listings.describe_pass(formatter, find_pass(name))
    else:
        command.format_help(context, formatter)
    return formatter.getvalue()


def _make_manager(steps: list[str], verify_each: bool) -> PassManager:
    manager = PassManager(on="builtin.module", verify_each=verify_each)
    for step in steps:
        name, _, text = step.partition("=")
        if name == _PIPELINE:
            manager.passes += PassManager.parse(text).passes
        elif is_pass(name):
            manager.passes.append(make_pass(name, text))
        else:
            known = [*(flag for option in command.params for flag in option.opts), *(f"--{n}" for n in pass_names())]
            advice = renaming(name, as_flag=True) or _as_pass_option(step, steps) or did_you_mean(f"--{name}", known)
            raise Error(f"there is no flag or pass '--{name}'{advice or '; --list-passes lists the passes'}")
    return manager


def _as_pass_option(word: str, steps: Sequence[str]) -> str:
    """Returns advice to end a message, if the word is an option of a pass in `steps`."""
    for name in filter(is_pass, (step.partition("=")[0] for step in steps)):
        if any(option.name == word.partition("=")[0] for option in find_pass(name).options.values()):
            return f"; for the option of a pass, write --{name}={word}"
    return ""


class _FailedError(Exception):
    """Keeps the output file from being replaced."""


class _Run:
    def __init__(self, given: Mapping[str, Any]) -> None:
        """Sets up the passes and their watchers. An `Error` raised here counts as wrong usage."""
        self._given = given
        self._manager = manager = _make_manager(given["steps"], given["verify_each"])
        self._checks = Checks(given, manager)
        if given["explain_copies"] and not manager.passes:
            raise Error("--explain-copies needs a pass to explain, such as --one-shot-bufferize")
        if given["report"] and given["split_input_file"]:
            raise Error("--report is for one program, so it cannot go with --split-input-file")
        if given["dump_pass_pipeline"]:
            print(manager, file=sys.stderr)
        self._timing = Timing() if given["mlir_timing"] else None
        statistics = Statistics() if given["mlir_pass_statistics"] else None
        self._profilers = [profiler for profiler in (statistics, self._timing) if profiler]
        manager.instrumentation += [*watching.ir_printers(given), *self._profilers]

    def process(self, source: Source) -> int:
        status = 0
        process_part = self._check_part if self._given["verify_diagnostics"] else self._process_part
        with suppress(_FailedError), open_output(self._given["output_path"]) as output:
            for number, part in enumerate(_split(source) if self._given["split_input_file"] else [source]):
                output.write(f"{_SEPARATOR}\n".encode() if number else b"")
                status = max(status, process_part(part, output))
            for profiler in self._profilers:
                print(profiler.report(), file=sys.stderr)
            if status := status or self._checks.status:
                raise _FailedError
        return status

    def _check_part(self, part: Source, output: BinaryIO) -> int:
        from pyopt.cli.expectations import mismatches

        diagnostics: list[Diagnostic] = []
        with handling_diagnostics(diagnostics.append):
            status = self._process_part(part, output)
        faults = list(mismatches(part, diagnostics))
        for fault in faults:
            emit(fault)
        return BUG if status == BUG else FAULT if faults else 0

    def _process_part(self, part: Source, output: BinaryIO) -> int:
        try:
            with self._timed("Parser"):
                module = parse_source(part, allow_unregistered=self._given["allow_unregistered_dialect"])
            self._run_passes(part, module)
            with self._timed("Output"):
                options = watching.print_options(self._given)
                if not self._manager.verify_each:
                    options = generic_if_invalid(module, options)
                chunks = print_chunks(module, options)
        except Exception as failure:
            return report_failure(failure)
        output.writelines(chunk.encode(errors="surrogateescape") for chunk in chunks)
        output.write(b"\n")
        return 0

    def _run_passes(self, part: Source, module: Op) -> None:
        with ExitStack() as watchers:
            if self._checks.wanted:
                watchers.enter_context(self._checks.checking(module))
            if self._given["explain_copies"]:
                watchers.enter_context(watching.explaining_copies())
            if path := self._given["report"]:
                watchers.enter_context(watching.reporting(part, module, self._manager, path))
            if log := self._given["debug_only"]:
                watchers.enter_context(watching.logging_to_stderr(f"pyopt.{log}"))
            self._manager.run(module)

    def _timed(self, name: str) -> AbstractContextManager[object]:
        return self._timing.measure(name) if self._timing else nullcontext()


def _split(source: Source) -> Iterator[Source]:
    """Yields the parts of a file. A separator stays, as a comment, at the top of the part that it opens."""
    line = source.first_line
    starts = [separator.start() for separator in re.finditer(rf"{_SEPARATOR}(?!-)", source.text)]
    for start, end in pairwise([0, *starts, None]):
        text = source.text[start:end]
        yield Source(text, source.name, line)
        line += text.count("\n")


def main() -> None:
    run_as_process(command)
