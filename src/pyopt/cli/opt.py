"""`pyopt`: parse, run passes, print."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from functools import partial
from itertools import pairwise
from typing import Any, BinaryIO

import click

from pyopt.cli import listings
from pyopt.cli.checks import Checks
from pyopt.cli.command import Command, run_as_process
from pyopt.cli.debugging import DebugLog, Dumps, Profile
from pyopt.cli.explaining import ExplainCopies, Report
from pyopt.cli.failures import BUG, FAULT, report_failure
from pyopt.cli.feature import Feature
from pyopt.cli.flags import COMMON_PARAMETERS, FILES, OUTPUT_FLAG, CommandFlag
from pyopt.cli.overwriting import MLIR, File, check_outputs
from pyopt.cli.printing import PRINT_FLAGS, print_options
from pyopt.cli.streams import open_output, read_input
from pyopt.ir import Diagnostic, Error, Source, emit, handling_diagnostics
from pyopt.ir.diagnostics import did_you_mean
from pyopt.manager import PassManager, find_pass
from pyopt.manager.base import is_pass, pass_names, renaming
from pyopt.manager.pipeline_text import make_pass
from pyopt.syntax.parsing.files import parse_source
from pyopt.syntax.printing.printer import generic_if_invalid, print_chunks

_FEATURES: tuple[type[Feature], ...] = (Checks, Dumps, ExplainCopies, Report, Profile, DebugLog)

_SEPARATOR = "// -----"
_PIPELINE = "pass-pipeline"

_files = partial(CommandFlag, section=FILES)
_passes = partial(CommandFlag, section="Passes")
_PARAMETERS = (
    OUTPUT_FLAG,
    _files("--split-input-file", is_flag=True, help=f"Treat each part between '{_SEPARATOR}' lines as a file."),
    _files("--verify-diagnostics", is_flag=True, help="Check diagnostics against 'expected-error' comments."),
    _passes("--step", "steps", multiple=True, hidden=True),
    _passes(f"--{_PIPELINE}", metavar="TEXT", help="Run passes given as 'builtin.module(func.func(cse))'."),
    _passes("--verify-each/--no-verify-each", default=True, help="Verify after each pass, which is the default."),
    _passes("--list-passes", is_flag=True, help="List the passes and their options."),
    _passes("--show-dialects", is_flag=True, help="List the dialects."),
    _passes("--mlir-disable-threading", is_flag=True, hidden=True),  # there are no threads
    *PRINT_FLAGS,
    *(flag for feature in _FEATURES for flag in feature.flags),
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
    inputs = [File("--check-against", given["check_against"], MLIR), File("--inputs", given["inputs"], "arguments")]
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
    """The end of a message about a word that is an option of a pass in `steps`, or nothing."""
    for name in filter(is_pass, (step.partition("=")[0] for step in steps)):
        if any(option.name == word.partition("=")[0] for option in find_pass(name).options.values()):
            return f"; for the option of a pass, write --{name}={word}"
    return ""


class _FailedError(Exception):
    """Keeps the output file from being replaced."""


class _Run:
    def __init__(self, given: Mapping[str, Any]) -> None:
        self._given = given
        self._manager = _make_manager(given["steps"], given["verify_each"])
        self._features = [feature(given, self._manager) for feature in _FEATURES]

    def process(self, source: Source) -> int:
        status = 0
        process_part = self._check_part if self._given["verify_diagnostics"] else self._process_part
        with suppress(_FailedError), open_output(self._given["output_path"]) as output:
            for number, part in enumerate(_split(source) if self._given["split_input_file"] else [source]):
                output.write(f"{_SEPARATOR}\n".encode() if number else b"")
                status = max(status, process_part(part, output))
            closing = max([feature.finish() for feature in self._features])
            if status := status or closing:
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
            with self._surrounded(lambda feature: feature.parsing(part)):
                module = parse_source(part, allow_unregistered=self._given["allow_unregistered_dialect"])
            with self._surrounded(lambda feature: feature.transforming(module)):
                self._manager.run(module)
            with self._surrounded(lambda feature: feature.printing(module)):
                options = print_options(self._given)
                chunks = print_chunks(
                    module, options if self._manager.verify_each else generic_if_invalid(module, options)
                )
        except Exception as failure:
            return report_failure(failure)
        output.writelines(chunk.encode(errors="surrogateescape") for chunk in chunks)
        output.write(b"\n")
        return 0

    def _surrounded(self, hook: Callable[[Feature], AbstractContextManager[object]]) -> ExitStack:
        with ExitStack() as stack:
            for feature in self._features:
                stack.enter_context(hook(feature))
            return stack.pop_all()


def _split(source: Source) -> Iterator[Source]:
    """A separator stays, as a comment, at the top of the part that it opens."""
    line = source.first_line
    starts = [separator.start() for separator in re.finditer(rf"{_SEPARATOR}(?!-)", source.text)]
    for start, end in pairwise([0, *starts, None]):
        text = source.text[start:end]
        yield Source(text, source.name, line)
        line += text.count("\n")


def main() -> None:
    run_as_process(command)
