"""`--check-each`, `--check-against`, and their proving counterparts."""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import click

from pyopt.cli.failures import UNCHECKED
from pyopt.cli.flags import CommandFlag
from pyopt.ir import Diagnostic, Error, Op, emit
from pyopt.manager import PassManager
from pyopt.syntax.parsing.files import parse_source, read_file

_flag = partial(CommandFlag, section="Checking behaviour")
_SETTINGS = ("entry", "inputs", "seed", "trials", "rtol", "max_steps", "time_limit")
_MODES = ("check_each", "check_against", "prove_each", "prove_against")
CHECK_FLAGS = (
    _flag("--check-each", is_flag=True, help="Run the program after each pass; name the first that changes it."),
    _flag("--check-against", metavar="OTHER.mlir", help="Run the input and OTHER, of any level, and compare."),
    _flag("--prove-each", is_flag=True, help="As --check-each, for all inputs within bounds."),
    _flag("--prove-against", metavar="OTHER.mlir", help="As --check-against, for all inputs within bounds."),
    _flag("--entry", metavar="NAME", help="The function to run. By default every public one."),
    _flag(
        "--inputs", metavar="FILE", help="Read arguments from an .npz (arg0, arg1, ...) or by name from .safetensors."
    ),
    _flag("--seed", metavar="N", type=click.IntRange(min=0), help="The seed for the arguments that are made up."),
    _flag("--trials", metavar="N", type=click.IntRange(min=1), help="How many lists of arguments to make up."),
    _flag("--rtol", metavar="X", type=float, help="How far floats may differ. By default as far as rounding explains."),
    _flag("--max-steps", metavar="N", type=click.IntRange(min=1), help="Give up on a run after this many ops."),
    _flag("--time-limit", metavar="SECONDS", type=click.FloatRange(0, 1e6), help="Give up on a proof; by default 60."),
)


class Checks:
    """The checks that the flags ask for. The checker and numpy are imported only if there are any."""

    def __init__(self, given: Mapping[str, Any], manager: PassManager) -> None:
        self._given, self._manager = given, manager
        self._settings = {name: given[name] for name in _SETTINGS if given[name] is not None}
        self.wanted = any(given[mode] not in (None, False) for mode in _MODES)
        self.status = 0
        if self._settings and not self.wanted:
            raise Error(f"--{next(iter(self._settings)).replace('_', '-')} needs --check-each or --check-against")
        if not 0 <= self._settings.get("rtol", 0) < math.inf:
            raise Error(f"--rtol takes a finite number that is not negative, not {given['rtol']}")

    @contextmanager
    def checking(self, module: Op) -> Iterator[None]:
        """Surrounds all the passes."""
        from pyopt import checking

        given, others = self._given, {}
        for mode in ("check_against", "prove_against"):
            with self._noting_unchecked():
                others.update({} if given[mode] is None else {mode: self._read_other(given[mode])})
        settings: dict[str, Any] = self._settings | {"inputs": self._read_inputs(module, [*others.values(), module][0])}
        for mode, other in others.items():
            with self._noting_unchecked():
                found = getattr(checking, mode)(module, other, **settings)
                _say(found if mode == "check_against" else f"proved {found}")
        if not (given["check_each"] or given["prove_each"]):
            yield
            return
        checker = (checking.Prover if given["prove_each"] else checking.Checker)(checking.Options(**settings))
        try:
            with self._noting_unchecked():
                with checker.watching(self._manager, module):
                    yield
                _say(f"each pass proved {checker.bounds}" if isinstance(checker, checking.Prover) else checker.summary)
        except checking.MismatchError as error:
            raise error.save() from None

    @contextmanager
    def _noting_unchecked(self) -> Iterator[None]:
        """Turns a check that cannot be made into a warning. Nothing is known to be wrong, so the IR is printed."""
        from pyopt.checking import UncheckedError

        try:
            yield
        except UncheckedError as error:
            emit(error.diagnostic._replace(severity="warning"))
            self.status = UNCHECKED

    def _read_other(self, path: str) -> Op:
        """A file that is there, but that pyopt cannot read, is no evidence of a difference."""
        from pyopt.checking import UncheckedError
        from pyopt.runtime.refusals import restated

        source = read_file(path)
        try:
            return parse_source(source, allow_unregistered=self._given["allow_unregistered_dialect"])
        except Error as error:
            raise restated(UncheckedError, error, "could not compare the programs: ") from None

    def _read_inputs(self, module: Op, other: Op) -> Any:
        from zipfile import ZipFile

        from pyopt.checking.against import shared_signature
        from pyopt.checking.cases import Case
        from pyopt.cli.arrays import gather_arguments, read_stored, reading
        from pyopt.runtime.calling import entry_function

        entry, archive = self._given["entry"], self._given["inputs"]
        if archive is None:
            return None
        function, signature = entry_function(module, entry), shared_signature(module, other, entry)
        stored = read_stored(archive, function, signature)
        case = Case(gather_arguments(function, signature, stored, (), self._given["seed"] or 0))
        if stored.are_weights:
            return case
        with reading(archive, ".npz") as file, ZipFile(file) as members:
            return case.with_setting_of(members)


def _say(summary: object) -> None:
    """It passes by any handler of diagnostics, so that a test need not expect it."""
    print(Diagnostic("remark", str(summary)).render(sys.stderr.isatty()), file=sys.stderr)
