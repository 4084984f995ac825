"""All that one run is given, and how that is stored."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import BinaryIO, NamedTuple
from zipfile import ZipFile

import numpy as np

from pyopt import ir
from pyopt.interpreter.engine.harness import Placement
from pyopt.runtime.archives import read_array, write_archive
from pyopt.runtime.numbers import Array

_SETTING, _VERSION = "pyopt.case", 1
_ARGUMENTS_SHOWN, _ELEMENTS_SHOWN = 8, 4


class Case(NamedTuple):
    arguments: Sequence[Array]
    placements: Mapping[int, Placement] = {}
    """For the memref arguments that overlap, or are not dense."""
    globals: Mapping[str, Array] = {}
    """What these hold at the start, in place of their initial values."""
    seed: int = 0
    """It decides what external functions return."""

    @property
    def has_overlaps(self) -> bool:
        return any(placement.allocation != at for at, placement in self.placements.items())

    def notes(self) -> list[str]:
        shown = ", ".join(map(_shown, self.arguments))
        notes = [f"with the arguments ({shown})"] if 0 < len(self.arguments) <= _ARGUMENTS_SHOWN else []
        for at, (allocation, shift, gap) in self.placements.items():
            if allocation != at:
                notes.append(f"argument {at} overlaps argument {allocation}, from element {shift} on")
            if gap:
                notes.append(f"argument {at} has gaps between its elements")
        return notes + [f"the global @{name} starts as {_shown(array)}" for name, array in self.globals.items()]

    def write(self, file: BinaryIO) -> None:
        """Stores `arg0`, `arg1` and so on. The rest goes under names of its own, which other readers pass over."""
        others: dict[str, Array] = {}
        if self.placements or self.globals or self.seed:
            setting = {
                "version": _VERSION,
                "placements": self.placements,
                "globals": list(self.globals),
                "seed": self.seed,
            }
            others = {f"{_SETTING}.global{at}": array for at, array in enumerate(self.globals.values())}
            others[_SETTING] = np.array(json.dumps(setting))
        write_archive(file, "arg", self.arguments, others)

    def with_setting_of(self, archive: ZipFile) -> Case:
        if f"{_SETTING}.npy" not in archive.namelist():
            return self
        setting = json.loads(read_array(archive.read(f"{_SETTING}.npy")).item())
        if setting["version"] != _VERSION:
            raise ir.Error(f"'{archive.filename}' is in format {setting['version']}, which a later pyopt wrote")
        arrays = [read_array(archive.read(f"{_SETTING}.global{at}.npy")) for at in range(len(setting["globals"]))]
        placements = {int(at): Placement(*numbers) for at, numbers in setting["placements"].items()}
        return Case(self.arguments, placements, dict(zip(setting["globals"], arrays, strict=True)), setting["seed"])


def _shown(array: Array) -> str:
    if array.ndim > 1 or array.size > _ELEMENTS_SHOWN:
        return f"shape {list(array.shape)}"
    numbers = ", ".join(str(number).lower() for number in array.flat)
    return f"[{numbers}]" if array.ndim else numbers
