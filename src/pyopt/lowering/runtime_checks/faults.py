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

    def to_data(self) -> list[Any]:
        """Lists and strings, and the location last. A form is a factor for each number, then its constant."""

        def data(subject: object) -> Any:
            if isinstance(subject, LinearForm) and subject.coefficients.keys() <= set(self._unknowns):
                return {"form": [*(subject.coefficients.get(each, 0) for each in self._unknowns), subject.constant]}
            return list(map(data, subject)) if isinstance(subject, list) else _spelled(subject)

        return [self._words, data(self._subjects), self.arity, self.location]

    @staticmethod
    def from_data(words: str, subjects: list[Any], arity: int, location: Any) -> Fault:
        unknowns = ir.Block([ir.INDEX] * arity).arguments

        def subject(data: Any) -> Any:
            if isinstance(data, dict):
                terms = (LinearForm.of(each) * factor for each, factor in zip(unknowns, data["form"], strict=False))
                return sum(terms, LinearForm(data["form"][-1]))
            return list(map(subject, data)) if isinstance(data, list) else data

        return Fault(words, subject(subjects), unknowns, location)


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
