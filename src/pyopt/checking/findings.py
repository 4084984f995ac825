"""The two ways in which a check does not succeed, and the files that repeat a failure."""

from __future__ import annotations

import os
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from pyopt import ir, plugins
from pyopt.checking.cases import Case
from pyopt.runtime.numbers import Array


class UncheckedError(ir.Error):
    """The check could not be made, so nothing is known."""


class MismatchError(ir.Error):
    """The later program gives another answer than the earlier, or has a fault that the earlier has not."""

    entry = ""
    case = Case(())
    """The function and the case that show it."""
    passes: Sequence[str] = ()
    """The name of the pass to blame. There are several if the IR between them could not be run."""
    reproducer: Reproducer | None = None

    @property
    def arguments(self) -> Sequence[Array]:
        return self.case.arguments

    def save(self, directory: str | os.PathLike[str] | None = None) -> Self:
        """Write the reproducer, by default to a new temporary directory, and say so in a note."""
        if self.reproducer is not None:
            try:
                command = self.reproducer.save(directory or tempfile.mkdtemp(prefix="pyopt-check-"))
                self.note(f"to reproduce: {command}")
            except OSError as error:
                self.note(f"the reproducer could not be saved: {error}")
        return self


@contextmanager
def saving_reproducer() -> Iterator[None]:
    try:
        yield
    except MismatchError as error:
        raise error.save() from None


class Reproducer(NamedTuple):
    """`module` goes wrong on `case` when `pyopt` is given `flags`, or is compared with `other`."""

    module: ir.Op
    case: Case
    flags: Sequence[str]
    other: ir.Op | None = None

    def save(self, directory: str | os.PathLike[str]) -> str:
        """Write `before.mlir`, `inputs.npz` and `command.sh`, and return the command."""
        folder = Path(directory).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        before, after, inputs = folder / "before.mlir", folder / "after.mlir", folder / "inputs.npz"
        words = ["pyopt", str(before), *self.flags, f"--inputs={inputs}"]
        words += [f"--load={path}" for path in plugins.loaded_files()]
        modules = {before: self.module}
        if self.other is not None:
            modules[after] = self.other
            words.append(f"--check-against={after}")
        for path, module in modules.items():
            path.write_text(f"{module}\n", "utf-8", "surrogateescape")
        if any(isinstance(op, ir.Unregistered) for module in modules.values() for op in module.walk()):
            words.append("--allow-unregistered-dialect")
        with inputs.open("wb") as file:
            self.case.write(file)
        command = shlex.join(words)
        (folder / "command.sh").write_text(f"{command}\n", "utf-8", "surrogateescape")
        return command
