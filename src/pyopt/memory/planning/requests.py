"""What a planner is given: the buffers to place, and the time that it may take."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from pyopt.analysis.liveness import LiveRange

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

_Numbers = TypeVar("_Numbers", int, "NDArray[np.int64]")


@dataclass(frozen=True)
class Request(LiveRange):
    alignment: int


def extent(requests: Sequence[Request], offsets: Sequence[int]) -> int:
    return max(offset + request.size for request, offset in zip(requests, offsets, strict=True))


def round_up(number: _Numbers, multiple: _Numbers) -> _Numbers:
    return (number + multiple - 1) // multiple * multiple


class OutOfTimeError(Exception):
    pass


class SearchBudget:
    """Deterministic time: steps are charged what they cost on a reference machine, so all machines stop alike."""

    def __init__(self, seconds: float, whole: SearchBudget | None = None) -> None:
        self.seconds, self._whole = seconds, whole

    def spend(self, seconds: float) -> None:
        self.seconds -= seconds
        if self._whole:
            self._whole.spend(seconds)
        if self.seconds < 0:
            raise OutOfTimeError

    def half(self) -> SearchBudget:
        """A budget for one attempt of several. What it does not spend is left for the others."""
        return SearchBudget(self.seconds / 2, self)
