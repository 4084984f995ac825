"""`--check-each` and `--check-against`."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import click

from pyopt.cli.failures import UNCHECKED
from pyopt.cli.flags import CommandFlag
from pyopt.ir import Error, Op, emit
from pyopt.manager import PassManager
from pyopt.syntax import parse_file

_flag = partial(CommandFlag, section="Checking behaviour")
_SETTINGS = ("entry", "inputs", "seed", "rtol", "max_steps")
CHECK_FLAGS = (
    _flag("--check-each", is_flag=True, help="Run the program after each pass; name the first that changes it."),
    _flag("--check-against", metavar="OTHER.mlir", help="Run the input and OTHER, of any level, and compare."),
    _flag("--entry", metavar="NAME", help="The function to run. By default main, or the only public one."),
    _flag("--inputs", metavar="FILE.npz", help="Read the arguments arg0, arg1, ... from here."),
    _flag("--seed", metavar="N", type=click.IntRange(min=0), help="The seed for the arguments that are made up."),
    _flag("--rtol", metavar="X", type=float, help="How far floats may differ. By default 1e-3 for f32."),
    _flag("--max-steps", metavar="N", type=click.IntRange(min=1), help="Give up on a run after this many ops."),
)


class Checks:
    """The checks that the flags ask for. The checker and numpy are imported only if there are any."""

    def __init__(self, given: Mapping[str, Any], manager: PassManager) -> None:
        self._given, self._manager = given, manager
        self._settings = {name: given[name] for name in _SETTINGS if given[name] is not None}
        self.wanted = given["check_each"] or given["check_against"] is not None
        self.status = 0
        if self._settings and not self.wanted:
            raise Error(f"--{next(iter(self._settings)).replace('_', '-')} needs --check-each or --check-against")
        if not 0 <= self._settings.get("rtol", 0) < math.inf:
            raise Error(f"--rtol takes a finite number that is not negative, not {given['rtol']}")

    @contextmanager
    def checking(self, module: Op) -> Iterator[None]:
        """Surrounds all the passes."""
        from pyopt.checking import Checker, MismatchError, Options, check_against

        path, unregistered = self._given["check_against"], self._given["allow_unregistered_dialect"]
        other = None if path is None else parse_file(path, allow_unregistered=unregistered)
        settings: dict[str, Any] = self._settings | {"inputs": self._read_inputs(module, other or module)}
        if other is not None:
            with self._noting_unchecked():
                check_against(module, other, **settings)
        watching = Checker(Options(**settings)).watching(self._manager, module)
        try:
            with self._noting_unchecked(), watching if self._given["check_each"] else nullcontext():
                yield
        except MismatchError as error:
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

    def _read_inputs(self, module: Op, other: Op) -> list[Any] | None:
        from pyopt.checking.against import shared_signature
        from pyopt.cli.arrays import gather_arguments
        from pyopt.runtime.calling import entry_function

        entry, archive = self._given["entry"], self._given["inputs"]
        if archive is None:
            return None
        function, signature = entry_function(module, entry), shared_signature(module, other, entry)
        return gather_arguments(function, signature, archive, (), self._given["seed"] or 0)
