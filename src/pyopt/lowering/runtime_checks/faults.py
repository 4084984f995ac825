"""What a failed check says. The words are the interpreter's, and so are the numbers once the program has given them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from pyopt import ir
from pyopt.ir import DimSize, LinearForm, Value


class Fault:
    """`words` has a `{}` for each subject: a linear form, a list of them, or anything that prints.

    It keeps no part of the IR alive, since a compiled function holds its faults.
    """

    def __init__(
        self, words: str, subjects: Sequence[object], unknowns: Sequence[Value | DimSize], location: ir.Location
    ) -> None:
        self.location = location
        self._words = words
        self._unknowns = ir.Block([ir.INDEX] * len(unknowns)).arguments
        stand_ins = dict(zip(unknowns, map(LinearForm.of, self._unknowns), strict=True))
        self._subjects = [_substituted(subject, stand_ins) for subject in subjects]

    @property
    def arity(self) -> int:
        """How many numbers `message` takes."""
        return len(self._unknowns)

    def message(self, numbers: Sequence[int] | None = None) -> str:
        """The words, with `?` for what depends on numbers that are not given."""
        known = dict(zip(self._unknowns, map(LinearForm, numbers or ()), strict=False))
        return self._words.format(*(_spelled(_substituted(subject, known)) for subject in self._subjects))


def _substituted(subject: object, replacements: Mapping[Any, LinearForm]) -> object:
    if isinstance(subject, list):
        return [_substituted(each, replacements) for each in subject]
    if isinstance(subject, LinearForm):
        return subject.substitute(lambda leaf: replacements.get(leaf, LinearForm.of(leaf)))
    return subject


def _spelled(subject: object) -> str:
    if isinstance(subject, list):
        return f"[{', '.join(map(_spelled, subject))}]"
    if isinstance(subject, LinearForm):
        return "?" if subject.number is None else str(subject.number)
    return str(subject)
