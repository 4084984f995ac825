"""The unit in which flags are added to `pyopt`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, ClassVar

from pyopt.cli.flags import CommandFlag
from pyopt.ir import Op, Source
from pyopt.manager import PassManager


class Feature:
    """Some flags and their effect. `pyopt` makes one of each class in its `_FEATURES` for every run.

    So that start-up stays quick, a feature imports what it needs only when one of its flags is given.
    """

    flags: ClassVar[Sequence[CommandFlag]] = ()

    def __init__(self, given: Mapping[str, Any], manager: PassManager) -> None:
        """`given` has the values of all the command's flags. An `Error` raised here counts as wrong usage."""

    def parsing(self, part: Source) -> AbstractContextManager[object]:
        """Surrounds the reading of the file, or of one part of a split file."""
        return nullcontext()

    def transforming(self, module: Op) -> AbstractContextManager[object]:
        """Surrounds all the passes. An `Error` raised here fails the part."""
        return nullcontext()

    def printing(self, module: Op) -> AbstractContextManager[object]:
        return nullcontext()

    def finish(self) -> int:
        """Called after the last part. Returns an exit status, which a failed part overrides."""
        return 0
